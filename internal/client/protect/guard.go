// Package protect keeps out of swap what a host cannot do without: its essential units, watchdog feeders and small
// services, the small files of /run, and a hibernation image.
package protect

import (
	"os/exec"
	"sync/atomic"

	"ramswap/internal/client/area"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

type serviceManager interface {
	MainName(unit string) string
	Limit(unit, kind, name string) (uint64, error)
	Reload() error
	Reexecute() error
}

type pid1 struct{}

func (pid1) MainName(unit string) string                   { return systemd.MainName(unit) }
func (pid1) Limit(unit, kind, name string) (uint64, error) { return systemd.Limit(unit, kind, name) }
func (pid1) Reload() error                                 { return systemd.Reload() }
func (pid1) Reexecute() error {
	return realtime.Run(exec.Command("/bin/systemctl", "daemon-reexec"))
}

// Guard is one swap's part in that. All swaps share one record.
type Guard struct {
	area    string
	root    sysfs.Dir
	proc    sysfs.Dir
	state   runstate.Dir
	cgroups cgroup.Tree
	manager serviceManager
	// stalled reports whether any swap is, when memory is dear and no page would come.
	stalled func() bool

	// found is the record's Found as this process last saw it, which is newer if the record could not be saved.
	found        atomic.Pointer[[]cgroup.Group]
	claimedCache atomic.Int64
	// alarm has the shield look now, and not at its next turn.
	alarm chan struct{}
}

// New changes nothing yet.
func New(host area.Host, swapName string, stalled func() bool) *Guard {
	return &Guard{
		area: swapName, root: host.Root, proc: host.Proc(), state: host.State(), cgroups: host.Cgroups(), manager: pid1{},
		stalled: stalled, alarm: make(chan struct{}, 1),
	}
}

// ClaimedCache is the page cache that memory.min keeps from reclaim. MemAvailable counts it, but it cannot be dropped.
func (g *Guard) ClaimedCache() size.Bytes { return size.Bytes(g.claimedCache.Load()) }

func (g *Guard) wakeShield() {
	select {
	case g.alarm <- struct{}{}:
	default:
	}
}
