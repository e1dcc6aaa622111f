package target

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/lender"
	"ramswap/internal/target/plan"
)

// longSilentAfter is when status names the silence of a client that nobody waits for.
const longSilentAfter = time.Minute

// Report is the target's state.
type Report struct {
	Healthy       bool           `json:"healthy"`
	ServiceGUID   string         `json:"service_guid"`
	Ports         []string       `json:"ports"`
	LendableBytes int64          `json:"lendable_bytes"`
	LentBytes     int64          `json:"lent_bytes"`
	Clients       []ClientReport `json:"clients"`
	// Problems are about the host, and not about one client.
	Problems []Note `json:"problems"`
	// RebootRefusals names each client for whose sake a reboot is refused now.
	RebootRefusals []Note `json:"reboot_refusals"`
	// Losses are those since this host booted, from the oldest.
	Losses []lender.Loss `json:"losses"`
}

// ClientReport is one client's disk. State is allocating, ready, in-use, pending or drained.
type ClientReport struct {
	Name      string `json:"name"`
	State     string `json:"state"`
	SizeBytes int64  `json:"size_bytes"`
	// UsedBytes is nil if the client does not say.
	UsedBytes *int64 `json:"used_bytes"`
	Connected bool   `json:"connected"`
	// LastHeard is nil until the client has used this disk. The counters are the disk's, in whole MiB.
	LastHeard    *time.Time `json:"last_heard"`
	ReadBytes    int64      `json:"read_bytes"`
	WrittenBytes int64      `json:"written_bytes"`
	Cause        string     `json:"cause"`
	Reason       string     `json:"reason"`
	Fix          string     `json:"fix"`
	// Resize is nil unless the size is changing under live swap.
	Resize *plan.Resize `json:"resize"`
}

// Status reads the kernel. It needs no root.
func Status() (Report, error) {
	_, c, badConfig := load()
	r, err := glance(c, badConfig)
	if err != nil {
		return r, err
	}
	if len(c.Clients) > 0 {
		if err := kmod.Check("ib_srpt"); err != nil {
			r.Healthy, r.Problems = false, slices.Insert(r.Problems, 0, report.NoteOf("", err))
		}
	}
	if err := lio.CheckReservationDir(); err != nil && len(r.Clients) > 0 {
		r.Healthy, r.Problems = false, slices.Insert(r.Problems, 0, report.NoteOf("", err))
	}
	return r, nil
}

// Glance is the part of Status that suits a monitor. It asks no other process, and reads nothing that can wait
// on this host's own swap.
func Glance() (Report, error) {
	_, c, badConfig := load()
	return glance(c, badConfig)
}

func glance(c config.Config, badConfig error) (Report, error) {
	host, planned, err := this.Plan(c, plan.Force{})
	if err != nil {
		return Report{}, err
	}
	_, heard := this.Hear(host.Disks)
	r := Report{Ports: []string{}, Clients: []ClientReport{}, Problems: []Note{}, LendableBytes: int64(planned.Budget.Lendable)}
	if r.Losses, err = this.Losses(); err != nil {
		return r, err
	}
	r.RebootRefusals = rebootRefusals(recordedPolicy(), host.Disks, heard)
	if blind := cmp.Or(badConfig, lio.CheckConfigfs()); blind != nil {
		// Show the disks as they are, since a plan would free them all, or make them all.
		planned = plan.Plan{Refusals: []Note{report.NoteOf("", blind)}}
	}
	r.Healthy = len(planned.Refusals) == 0
	if host.Service != 0 {
		r.ServiceGUID = host.Service.String()
	}
	var down []Note
	for _, port := range host.Ports {
		if host.Exports[host.ExportName(port).GUID].Enabled {
			r.Ports = append(r.Ports, port.GID.GUID.String())
			if err := port.CheckLink(); err != nil {
				down = append(down, report.NoteOf("", err))
			}
		}
	}
	if len(planned.Ports) > 0 && len(down) > 0 && len(down) == len(r.Ports) {
		r.Healthy, r.Problems = false, down
	}
	refusals, undone := this.Lacks(planned)
	notes := slices.Concat(refusals, planned.Pending, planned.Warnings, undone)
	r.Healthy = r.Healthy && len(undone) == 0
	names := c.Names()
	for _, disk := range host.Disks {
		if r.LentBytes += int64(disk.Size); !slices.Contains(names, disk.Name) {
			names = append(names, disk.Name)
		}
	}
	for _, name := range names {
		client := describe(name, slices.Contains(c.Names(), name), host, heard[name], notes)
		if resize, underWay := planned.Resizes[name]; underWay {
			client.Resize = &resize
		}
		r.Clients = append(r.Clients, client)
	}
	r.Problems = append(r.Problems, slices.DeleteFunc(notes, func(n Note) bool { return n.Name != "" })...)
	return r, nil
}

func describe(name string, declared bool, host plan.Host, heard lender.Hearing, notes []Note) ClientReport {
	disk, exists := host.Disk(name)
	client := ClientReport{Name: name, State: "ready", SizeBytes: int64(cmp.Or(disk.Current().Size(), disk.Size)), Connected: host.Connected(name)}
	if used, known := disk.Current().Used(); known {
		client.UsedBytes = (*int64)(&used)
	}
	if heard.Heard {
		at := heard.At.Time().Truncate(time.Second)
		client.LastHeard = &at
	}
	client.ReadBytes, client.WrittenBytes = int64(disk.Traffic.Read), int64(disk.Traffic.Written)
	var why Note
	silence, drained := time.Duration(this.Now()-heard.At), host.Drain.Has(name)
	switch i := slices.IndexFunc(notes, func(n Note) bool { return n.Name == name }); {
	case exists && !disk.Ready():
		client.State = "allocating"
	case drained && !exists:
		client.State, why = "drained", report.NoteOf(name, plan.ErrDrained(name))
	case drained && disk.InUse():
		client.State, why = "pending", report.NoteOf(name, plan.WhyStaying(disk, silence))
	case i >= 0:
		client.State, why = "pending", notes[i]
	case disk.InUse():
		client.State = "in-use"
	}
	if disk.InUse() && !drained && silence >= longSilentAfter {
		why = addSilence(why, name, declared, silence)
	}
	client.Cause, client.Reason, client.Fix = why.Cause, why.Reason, why.Fix
	return client
}

// addSilence gives the command that frees this client's disk, and harms no other.
func addSilence(why Note, name string, declared bool, silence time.Duration) Note {
	silent := fmt.Sprintf("has been silent for %s", silence.Round(time.Second))
	command := "`ramswap-target remove --force " + name + "`"
	switch {
	case why.Cause != string(fault.DiskInUse):
		why = Note{Cause: string(fault.ClientSilent), Reason: name + " has pages here"}
		command = fmt.Sprintf("`ramswap-target drain --force %[1]s`, then `ramswap-target resume %[1]s`", name)
	case declared:
		command = "`ramswap-target set --force " + name + "`"
	}
	why.Reason += ", and " + silent
	why.Fix = "bring it or its cable back; if its pages are of no more use, run " + command
	return why
}
