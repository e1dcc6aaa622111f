package target

import (
	"slices"

	"ramswap/internal/fault"
	"ramswap/internal/report"
	"ramswap/target/internal/plan"
)

// Glance is the part of Status that suits a monitor. It asks no other process, and reads nothing that can wait
// on this host's own swap. It needs no root.
func Glance() (Report, error) {
	_, c, badConfig := load()
	host, planned, err := survey(c, plan.Force{})
	if err != nil {
		return Report{}, err
	}
	_, heard, err := hear(host.Disks)
	if err != nil {
		return Report{}, err
	}
	r := Report{Ports: []string{}, Clients: []ClientReport{}, LendableBytes: int64(planned.Budget.Lendable)}
	if host.Service != 0 {
		r.ServiceGUID = host.Service.String()
	}
	if badConfig != nil {
		planned = plan.Plan{Refusals: []Note{report.NoteOf("", badConfig)}}
	}
	var down []Note
	for _, port := range host.Ports {
		if !host.Exports[port.GID.GUID].Enabled {
			continue
		}
		r.Ports = append(r.Ports, port.GID.GUID.String())
		if err := port.CheckLink(); err != nil {
			down = append(down, report.NoteOf("", err))
		}
	}
	if len(planned.Ports) == 0 || len(down) < len(r.Ports) {
		down = nil
	}
	r.Healthy = len(down)+len(planned.Refusals)+len(planned.Steps) == 0
	notes := slices.Concat(down, planned.Refusals, planned.Pending, planned.Warnings)
	for _, step := range planned.Steps {
		notes = append(notes, report.NoteOf(step.Client, fault.New(fault.NotApplied, "not done yet: %s", step).
			WithFix("run `ramswap-target apply`")))
	}
	declared, names := c.Names(), c.Names()
	for _, disk := range host.Disks {
		if r.LentBytes += int64(disk.Size); !slices.Contains(names, disk.Name) {
			names = append(names, disk.Name)
		}
	}
	for _, name := range names {
		r.Clients = append(r.Clients, describe(name, slices.Contains(declared, name), host, heard[name], notes))
	}
	r.Problems = append([]Note{}, slices.DeleteFunc(notes, func(n Note) bool { return n.Name != "" })...)
	return r, nil
}
