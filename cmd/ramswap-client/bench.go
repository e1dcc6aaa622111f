package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/size"
)

func benchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bench [NAME]", Short: "Measure live swap without harming it, and name its likely limit", Args: cli.Takes(0, 1),
		Long: "Reads the swap's device directly, then pages some memory of its own out and in. It takes under a minute.",
	}
	return cli.Reporter(command, func(args []string) (client.Speeds, error) {
		return client.Bench(strings.Join(args, ""), client.Options{Progress: cli.Progress})
	}, printSpeeds)
}

func printSpeeds(speeds client.Speeds) {
	rate := func(bytes float64) string { return size.Bytes(bytes).String() + "/s" }
	micro := func(seconds float64) string { return fmt.Sprintf("%.0f µs", seconds*1e6) }
	for _, s := range speeds.Swaps {
		read := rate(s.ReadBytesPerSecond)
		if s.PortShare != nil {
			read += fmt.Sprintf(", %.0f%% of the port's rate", 100**s.PortShare)
		}
		rows := [][]string{{"  read", read}, {"  read of one page", micro(s.PageReadSecondsMedian)}}
		if s.WriteBytesPerSecond != nil {
			rows = append(rows, []string{"  write", rate(*s.WriteBytesPerSecond)},
				[]string{"  fault", fmt.Sprintf("median %s, p99 %s", micro(*s.FaultSecondsMedian), micro(*s.FaultSecondsP99))},
				[]string{"  sparse fault", fmt.Sprintf("median %s, p99 %s", micro(*s.SparseFaultSecondsMedian), micro(*s.SparseFaultSecondsP99))})
		}
		rows = append(rows, []string{"  cipher", describeCipher(s)})
		cli.Line("%s:", s.Name)
		cli.Table(append(rows, []string{"  likely limit", s.Limit.Kind + ": " + s.Limit.Reason}, []string{"  fix", s.Limit.Fix}))
		cli.Why(s.Name, s.Reason, s.Fix)
	}
}

func describeCipher(s client.Speed) string {
	if s.Cipher.Reason != "" {
		return "not measured: " + s.Cipher.Reason
	}
	encrypt, decrypt := *s.Cipher.EncryptPageSeconds, *s.Cipher.DecryptPageSeconds
	effect := "is %.0f%% of a read of one page"
	if !s.Cipher.InUse {
		effect = "would add %.0f%% to a read of one page"
	}
	return fmt.Sprintf("%.1f µs to write a page and %.1f µs to read one, which "+effect+"; one CPU encrypts %s/s",
		encrypt*1e6, decrypt*1e6, 100*decrypt/s.PageReadSecondsMedian, size.Bytes(float64(os.Getpagesize())/encrypt))
}
