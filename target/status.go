package target

import (
	"slices"

	"ramswap/internal/fault"
	"ramswap/internal/lio"
	"ramswap/internal/report"
	"ramswap/target/internal/plan"
)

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
}

// ClientReport is one client's disk. State is allocating, ready, in-use or pending.
type ClientReport struct {
	Name      string `json:"name"`
	State     string `json:"state"`
	SizeBytes int64  `json:"size_bytes"`
	Connected bool   `json:"connected"`
	Cause     string `json:"cause"`
	Reason    string `json:"reason"`
	Fix       string `json:"fix"`
}

// Status reads the kernel. It needs no root.
func Status() (Report, error) {
	_, c, badConfig := load()
	host, planned, err := survey(c, false)
	if err != nil {
		return Report{}, err
	}
	r := Report{Ports: []string{}, Clients: []ClientReport{}, Problems: []Note{}, LendableBytes: int64(planned.Budget.Lendable)}
	if badConfig != nil {
		// Show the disks as they are, since a plan for no config would free them all.
		planned = plan.Plan{Refusals: []Note{report.NoteOf("", badConfig)}}
	}
	r.Healthy = len(planned.Refusals) == 0
	if host.Service != 0 {
		r.ServiceGUID = host.Service.String()
	}
	active := false
	for _, port := range host.Ports {
		if host.Exports[port.GID.GUID].Enabled {
			r.Ports, active = append(r.Ports, port.GID.GUID.String()), active || port.Active()
		}
	}
	if len(planned.Ports) > 0 && len(r.Ports) > 0 && !active {
		r.Healthy, r.Problems = false, append(r.Problems, report.NoteOf("", planned.Ports[0].ErrDown()))
	}
	notes := slices.Concat(planned.Refusals, planned.Pending, planned.Warnings)
	for _, step := range planned.Steps {
		notes = append(notes, report.NoteOf(step.Client, fault.New(fault.NotApplied, "not done yet: %s", step).
			WithFix("run `ramswap-target apply`")))
		r.Healthy = false
	}
	var names []string
	for _, client := range c.Clients {
		names = append(names, client.Name)
	}
	for _, disk := range host.Disks {
		if r.LentBytes += int64(disk.Size); !slices.Contains(names, disk.Name) {
			names = append(names, disk.Name)
		}
	}
	for _, name := range names {
		r.Clients = append(r.Clients, describe(name, host, notes))
	}
	r.Problems = append(r.Problems, slices.DeleteFunc(notes, func(n Note) bool { return n.Name != "" })...)
	return r, nil
}

func describe(name string, host plan.Host, notes []Note) ClientReport {
	disk, exists := host.Disk(name)
	client := ClientReport{Name: name, State: "ready", SizeBytes: int64(disk.Size)}
	for port, export := range host.Exports {
		for id, mapped := range export.ACLs {
			client.Connected = client.Connected || mapped == name && lio.TPGOf(port).Connected(id)
		}
	}
	switch i := slices.IndexFunc(notes, func(n Note) bool { return n.Name == name }); {
	case exists && !disk.Ready():
		client.State = "allocating"
	case i >= 0:
		client.State, client.Cause, client.Reason, client.Fix = "pending", notes[i].Cause, notes[i].Reason, notes[i].Fix
	case disk.InUse():
		client.State = "in-use"
	}
	return client
}
