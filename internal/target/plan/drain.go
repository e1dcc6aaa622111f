package plan

import (
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
)

// Drain names the clients that are asked to leave, and that get no new disk.
type Drain struct {
	// With All, which covers clients that are added later, Names lists the exceptions.
	All   bool     `json:"all"`
	Names []string `json:"names"`
}

// Has reports whether a client is drained.
func (d Drain) Has(name string) bool { return d.All != slices.Contains(d.Names, name) }

// Empty reports whether none is.
func (d Drain) Empty() bool { return !d.All && len(d.Names) == 0 }

// Set returns the drain with some clients in it or out of it. No names means all.
func (d Drain) Set(names []string, drained bool) Drain {
	if len(names) == 0 {
		return Drain{All: drained}
	}
	d.Names = slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return slices.Contains(names, name) })
	if drained != d.All {
		d.Names = append(d.Names, names...)
	}
	return d
}

// Equal reports whether both drain the same clients.
func (d Drain) Equal(other Drain) bool {
	return d.All == other.All && slices.Equal(slices.Sorted(slices.Values(d.Names)), slices.Sorted(slices.Values(other.Names)))
}

// ErrDrained says why a client has no disk.
func ErrDrained(name string) *fault.Error {
	return fault.New(fault.Drained, "%s is drained, and has no disk", name).WithFix("run `ramswap-target resume %s`, or reboot", name)
}

// ToAsk lists the drained disks whose bit is yet to be set. That harms nobody, so it needs no lock on the disks.
func (d Drain) ToAsk(disks []lio.Disk) []lio.Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(disk lio.Disk) bool { return !d.Has(disk.Name) || disk.Closing })
}

// Steps free the drained disks, but for those whose client has been asked and is still there. They need no config.
func (d Drain) Steps(disks []lio.Disk) (steps []Step) {
	for _, disk := range disks {
		if d.Has(disk.Name) && (!disk.Closing || !disk.InUse()) {
			steps = append(steps, Step{Action: Free, Client: disk.Name, Size: disk.Size})
		}
	}
	return steps
}

// SilentAfter is well over the 2 s between a client's heartbeats.
const SilentAfter = 15 * time.Second

// WhyStaying explains a drained disk that is still in use.
func WhyStaying(disk lio.Disk, silence time.Duration) *fault.Error {
	const orForce = "or run `ramswap-target drain --force %s`, which kills the programs that have pages here"
	switch {
	case silence >= SilentAfter:
		return fault.New(fault.ClientSilent, "%s has pages here, and has been silent for %s", disk.Name, silence.Round(time.Second)).
			WithFix("bring it or its cable back; "+orForce, disk.Name)
	case disk.Staying == scsi.Copying:
		return fault.New(fault.CopyFilling, "%s has the only whole copy of its mirror here, and is making another", disk.Name).
			WithFix("wait, and it leaves by itself; `ramswap-client status` there shows how far it is")
	case disk.Staying == scsi.OnlyCopy:
		return fault.New(fault.OnlyCopy, "%s stays, because this is the only whole copy of its mirror, and its pages do not fit in its own memory", disk.Name).
			WithFix("bring back the mirror's other target, or stop programs there, and it leaves by itself; "+orForce, disk.Name)
	case disk.Staying == scsi.NoRoom:
		return fault.New(fault.PagesDoNotFit, "%s stays, because its pages do not fit in its own memory", disk.Name).
			WithFix("stop programs there, and it leaves by itself; "+orForce, disk.Name)
	}
	return fault.New(fault.DiskInUse, "%s is asked to leave, and has not yet", disk.Name).
		WithFix("`ramswap-client status` there shows how far it is")
}
