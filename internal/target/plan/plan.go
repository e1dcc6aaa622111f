// Package plan decides what the target must change. It touches nothing.
package plan

import (
	"net/netip"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
)

// Host is what was read from the kernel.
type Host struct {
	Memory   memory.Info
	PageSize size.Bytes
	Ports    []rdma.Port
	Disks    []lio.Disk
	Exports  map[address.GUID]lio.Export
	// ExportedAs gives the GUID that a port's directory was made under, which a new MAC does not change.
	// It is 0 for a port that can have none, since another port's directory has its GUID.
	ExportedAs map[rdma.Port]address.GUID
	// Disturbed marks the ports where a TPG has come or gone since we enabled them, and Replaced those whose
	// device is not the one that their directory was made for.
	Disturbed, Replaced map[address.GUID]bool
	Revivals            Revivals
	// Addresses are this host's IP addresses. They are read only if a port is shared.
	Addresses []netip.Addr
	// Copies are what lio.Copies lists.
	Copies          []string
	Drain           Drain
	Service, Pinned address.GUID
	Listener        int
	Attempts        Attempts
	Now             runstate.Moment
	// Nodes are the NUMA nodes.
	Nodes []memory.Node
	// ZFSCache is what ZFS could give back, beyond the memory that is available.
	ZFSCache size.Bytes
}

// ExportName is what Exports and the steps call a port.
func (h Host) ExportName(port rdma.Port) address.GID {
	name := port.GID
	if guid, known := h.ExportedAs[port]; known {
		name.GUID = guid
	}
	return name
}

func (h Host) portOf(export address.GUID) (rdma.Port, bool) {
	if i := slices.IndexFunc(h.Ports, func(port rdma.Port) bool { return h.ExportName(port).GUID == export }); i >= 0 {
		return h.Ports[i], true
	}
	return rdma.Port{}, false
}

// Disk returns a client's disk.
func (h Host) Disk(name string) (lio.Disk, bool) {
	if i := slices.IndexFunc(h.Disks, func(d lio.Disk) bool { return d.Name == name }); i >= 0 {
		return h.Disks[i], true
	}
	return lio.Disk{}, false
}

// Connected reports whether a client has a session on any path.
func (h Host) Connected(name string) bool {
	for _, export := range h.Exports {
		for id, mapped := range export.ACLs {
			if mapped == name && export.Connected[id] {
				return true
			}
		}
	}
	return false
}

// Plan is the way from a host's state to its config.
type Plan struct {
	Steps   []Step
	Pending []report.Note
	// Refusals are parts of the config that cannot be served. The steps serve the rest.
	Refusals []report.Note
	// Unfit names the clients that are refused for lack of memory.
	Unfit    []string
	Warnings []report.Note
	Budget   Budget
	// Ports are those that export once the steps are done.
	Ports []rdma.Port
	// Node is the NUMA node that new disks prefer, if any.
	Node *int
	// Resizes are by the client's name. Attempts is the record that the next plan is to be given.
	Resizes  map[string]Resize
	Attempts Attempts
	// Uneven names the disks that are to be cut anew once their clients have gone.
	Uneven []string
	// Overdrawn says why the sizes do not fit as they are written, if the reserve has cut them.
	// Gains says that a client is to get more than it has.
	Overdrawn error
	Gains     bool
}

// Partial reports whether another plan must follow this one's steps, as the memory that they free may be needed.
func (p Plan) Partial() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action == Discard || s.Action == Trim })
}

// Lacks lists what keeps the host from serving its config: the refusals, then the first step of each client's, and the host's own.
func (p Plan) Lacks() (refusals, undone []report.Note) {
	for _, note := range p.Refusals {
		if slices.Contains(p.Unfit, note.Name) {
			note.Cause = string(fault.NotEnoughMemory) // to a command it is bad input
		}
		refusals = append(refusals, note)
	}
	named := map[string]bool{}
	for _, step := range p.Steps {
		if _, resizing := p.Resizes[step.Client]; resizing && (step.Live || step.Action == Ask || step.Action == Reopen) || step.Action == Trim {
			continue // the client is served meanwhile
		}
		if step.Client == "" || !named[step.Client] {
			named[step.Client], undone = true, append(undone, report.NoteOf(step.Client, step.Lack()))
		}
	}
	return refusals, undone
}

type planner struct {
	Plan
	config config.Config
	host   Host
	force  Force
	// kept are the disks that stay, and creations the steps that allocate.
	kept      map[string]lio.Disk
	creations []Step
	// available is the free memory and taken the budget's, after the steps so far. returning is what clients are yet to give back.
	available, taken, returning size.Bytes
	// lanes is how many sessions each port of a client may have, and declared has the IDs that the config names.
	lanes    int
	declared map[address.InitiatorID]bool
}

// Force names the disks that are changed although they are in use: all of them, or one client's.
type Force struct {
	All    bool
	Client string
}

// Covers reports whether a client's pages may be lost.
func (f Force) Covers(client string) bool { return f.All || f.Client == client }

// Make plans.
func Make(c config.Config, host Host, force Force) Plan {
	p := &planner{config: c, host: host, force: force, kept: map[string]lio.Disk{}}
	p.Resizes, p.Attempts = map[string]Resize{}, Attempts{}
	p.Budget = NewBudget(c, host.Memory.Total, host.PageSize)
	p.planRevivals()
	p.choosePorts()
	p.countLanes()
	p.checkRivals()
	p.planService()
	p.planPlacement()
	p.planDisks()
	p.planExports()
	return p.Plan
}

func (p *planner) do(step Step) { p.Steps = append(p.Steps, step) }

func (p *planner) refuse(name string, err error) {
	p.Refusals = append(p.Refusals, report.NoteOf(name, err))
}

func (p *planner) warn(err error) { p.Warnings = append(p.Warnings, report.NoteOf("", err)) }

// waitForUse records a change that live swap stands in the way of.
func (p *planner) waitForUse(name, format string, args ...any) {
	p.Pending = append(p.Pending, report.NoteOf(name, fault.New(fault.DiskInUse, format, args...).
		WithFix("run `ramswap-client down` on the client, or drain and resume it here; or use --force, which kills the programs that have pages here")))
}

func (p *planner) busy(disk lio.Disk) bool { return disk.InUse() && !p.force.Covers(disk.Name) }

func (p *planner) anyBusy() bool { return slices.ContainsFunc(p.host.Disks, p.busy) }
