package main

import (
	"fmt"
	"strings"
	"time"

	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target"
)

const noClients = "no client is declared; `ramswap-target add` declares one"

func printMeaning(meaning target.Meaning) {
	rows := [][]string{{"CLIENT", "SIZE", "PORT", "ACL"}}
	for _, client := range meaning.Clients {
		rows = append(rows, []string{
			client.Name, size.Bytes(client.SizeBytes).String(), strings.Join(client.Ports, ","), strings.Join(client.ACLs, ","),
		})
	}
	if len(meaning.Clients) == 0 {
		rows = [][]string{{noClients}}
	}
	cli.Table(rows)
	cli.Line("%s may be lent, and %s is reserved", size.Bytes(meaning.LendableBytes), size.Bytes(meaning.ReserveBytes))
}

func printStatus(status target.Report) {
	rows := [][]string{{"CLIENT", "STATE", "SIZE", "SESSION", "HEARD", "READ", "WRITTEN", "USED"}}
	for _, client := range status.Clients {
		session := "none"
		if client.Connected {
			session = "connected"
		}
		rows = append(rows, []string{
			client.Name, client.State, size.Bytes(client.SizeBytes).String(), session,
			heard(client), size.Bytes(client.ReadBytes).String(), size.Bytes(client.WrittenBytes).String(), used(client),
		})
	}
	if len(status.Clients) > 0 {
		cli.Table(rows)
	}
	cli.Lines(statusNotes(status))
}

func used(client target.ClientReport) string {
	if client.UsedBytes == nil {
		return "-"
	}
	return size.Bytes(*client.UsedBytes).String()
}

func heard(client target.ClientReport) string {
	if client.LastHeard == nil {
		return "-"
	}
	return time.Since(*client.LastHeard).Truncate(time.Second).String() + " ago"
}

// statusNotes go below the table.
func statusNotes(status target.Report) (notes []string) {
	if len(status.Clients) == 0 {
		notes = append(notes, noClients)
	}
	if len(status.Ports) > 0 {
		notes = append(notes, fmt.Sprintf("lending %s of %s on %s",
			size.Bytes(status.LentBytes), size.Bytes(status.LendableBytes), strings.Join(status.Ports, ", ")))
	}
	for _, client := range status.Clients {
		notes = append(notes, cli.WhyLines(client.Name, client.Reason, client.Fix)...)
		if client.Resize != nil {
			notes = append(notes, fmt.Sprintf("%s: resizing %s", client.Name, client.Resize))
		}
	}
	for _, problem := range status.Problems {
		notes = append(notes, cli.WhyLines("", problem.Reason, problem.Fix)...)
	}
	for _, why := range status.RebootRefusals {
		notes = append(notes, cli.WhyLines("a reboot is refused", why.Reason, why.Fix)...)
	}
	for _, loss := range status.Losses {
		notes = append(notes, fmt.Sprintf("at %s, %s", loss.Time.Format(time.DateTime), loss.Reason))
	}
	return notes
}

func printDrain(result target.DrainReport) {
	for _, why := range result.Stayed {
		cli.Why(why.Name, why.Reason, why.Fix)
	}
	if !result.Changed {
		cli.Line("nothing to change: the drain was in force already")
	}
	cli.Line("%s of RAM came back", size.Bytes(result.FreedBytes))
}
