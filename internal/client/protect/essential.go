package protect

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
)

// alwaysEssential keep the host alive, let an admin in, or bring the link back.
var alwaysEssential = []string{
	"init.scope", "systemd-journald.service", "systemd-udevd.service", "systemd-logind.service",
	"dbus.service", "dbus-broker.service", "ssh.service", "ssh@.service", "sshd@.service", "getty@.service", "serial-getty@.service",
	"systemd-networkd.service", "systemd-resolved.service", "NetworkManager.service", "networking.service", "ifup@.service",
	"opensm.service", "opensm@.service", "ramswap-target.service",
}

// daemons feed a watchdog, answer a cluster, or bring back a link or a disk. Each has only seconds to do it in.
var daemons = []string{
	"watchdog-mux.service", "sbd.service", "sbd_remote.service", "watchdog.service", "wd_keepalive.service",
	"wdmd.service", "sanlock.service", "bmc-watchdog.service",
	"corosync.service", "corosync-qdevice.service", "corosync-qnetd.service", "dlm.service", "lvmlockd.service",
	"pve-cluster.service", "pve-ha-lrm.service", "pve-ha-crm.service",
	"opensmd.service", "opafm.service", "ibacm.service", "ovs-vswitchd.service", "ovsdb-server.service", "frr.service",
	"multipathd.service", "iscsid.service",
	"keepalived.service", "etcd.service", "ceph-mon@.service", "kubelet.service", "munge.service", "sssd.service",
	"chrony.service", "lxcfs.service", "systemd-oomd.service",
}

// launchers are daemons that may run others' programs in their own cgroup, where a bar on swap could get those killed.
var launchers = []string{"pacemaker.service", "pacemaker_remote.service", "slurmd.service"}

var builtIn = slices.Concat(alwaysEssential, daemons, launchers)

const (
	essentialRecord = "_essential.json"
	essentialLock   = "_essential.lock"
)

// essentials is shared by all areas.
type essentials struct {
	Areas []string `json:"areas"`
	// Units may have a drop-in, which systemd has read if InForce is set.
	Units   []string `json:"units"`
	InForce bool     `json:"in_force"`
	// Reexecuted is set once PID 1 has been started anew, which is needed once in a boot.
	Reexecuted bool `json:"reexecuted,omitempty"`
	// Named has the config's units and cgroup paths. It is nil in a record of version 0.2.0, which has them in Units.
	Named []string `json:"named"`
	// Only, Never and Compress are the config's. OwnZswap has the host's settings while they are replaced.
	Only     []string          `json:"only,omitempty"`
	Never    []string          `json:"never,omitempty"`
	Compress bool              `json:"compress,omitempty"`
	OwnZswap map[string]string `json:"own_zswap,omitempty"`
	// Found has the groups that are essential for what is in them: a feeder, or a named path.
	Found []cgroup.Group `json:"found"`
}

// Spared returns the test for the groups that must keep running. With an error, it still knows all but the config's.
func (g *Guard) Spared() (func(cgroup.Group) bool, error) {
	var record essentials
	err := g.state.Load(essentialRecord, &record)
	if found := g.found.Load(); found != nil {
		record.Found = append(record.Found, *found...)
	}
	names := slices.Concat(builtIn, record.Units, record.Named)
	return func(group cgroup.Group) bool {
		switch path.Ext(group.Unit()) {
		case ".swap", ".mount": // systemd's own swapoff and umount, which a shutdown waits for
			return true
		}
		return slices.ContainsFunc(group.Lineage(), func(above cgroup.Group) bool {
			return above.Unit() == realtime.Slice || among(names, above) || slices.Contains(record.Found, above)
		})
	}, err
}

func (g *Guard) dropIn(unit string) string {
	return g.root.Sub("run/systemd/system", unit+".d").Path("zz-ramswap.conf")
}

func (g *Guard) updateEssentials(update func(*essentials) error) error {
	unlock, err := g.state.Lock(essentialLock)
	if err != nil {
		return err
	}
	defer unlock()
	var record essentials
	if err := g.state.Load(essentialRecord, &record); err != nil {
		return err
	}
	if err := update(&record); err != nil {
		return err
	}
	return g.state.Save(essentialRecord, record)
}

// Protect keeps the essential units and a hibernation image out of swap for as long as any area asks for it.
func (g *Guard) Protect(rules Rules) error {
	named, only, never := g.MainNames(rules.Essential), g.MainNames(rules.Only), g.MainNames(rules.Never)
	defer g.wakeShield()
	return g.updateEssentials(func(record *essentials) error {
		record.Areas, record.Named, record.Only, record.Never = with(record.Areas, g.area), named, only, never
		if err := g.barHibernation(); err != nil {
			return err
		}
		if err := g.enforce(record); err != nil {
			return err
		}
		record.Compress = rules.Compress
		if err := g.setZswap(record); err != nil {
			return fault.New(fault.Failed, "compress cannot be applied: %v", err).WithFix("take it out of the config, or boot a kernel that has zswap")
		}
		return nil
	})
}

// MainNames replaces each alias with the name that its unit's cgroup has.
func (g *Guard) MainNames(selectors []string) []string {
	names := []string{}
	for _, name := range selectors {
		if takesDropIn(name) {
			name = g.manager.MainName(name)
		}
		names = append(names, name)
	}
	return names
}

// enforce bars swap for the units that should have none.
func (g *Guard) enforce(e *essentials) error {
	if e.Named == nil {
		e.Named = slices.DeleteFunc(append([]string{}, e.Units...), func(unit string) bool { return slices.Contains(alwaysEssential, unit) })
	}
	units := g.unlimitedBuiltIns()
	for _, name := range e.Named {
		if takesDropIn(name) {
			units = with(units, name)
		}
	}
	if e.InForce && slices.Equal(e.Units, units) {
		return nil
	}
	before, reread := e.Units, g.manager.Reload
	if !e.InForce && !e.Reexecuted {
		// A reload would leave PID 1's oldest pages outside init.scope, and losing one of them is a panic.
		reread = g.manager.Reexecute
	}
	if err := g.writeDropIns(e, units); err != nil {
		return err
	}
	if err := reread(); err != nil {
		return err
	}
	if err := g.applyLimits(before, units); err != nil {
		return fault.New(fault.Failed, "the essential units cannot be kept out of swap: %v", err).
			WithFix("boot with cgroup v2 and its memory controller, as Debian does by default")
	}
	e.InForce, e.Reexecuted = true, true
	return nil
}

// unlimitedBuiltIns leaves out the units that have a memory limit, as with no swap they would be killed at it.
func (g *Guard) unlimitedBuiltIns() []string {
	limited := g.cgroups.Units(func(unit cgroup.Group) bool { return among(builtIn, unit) && g.cgroups.Limited(unit) })
	installed := systemd.Installed(string(g.root))
	return slices.DeleteFunc(slices.Concat(alwaysEssential, daemons), func(unit string) bool {
		if slices.ContainsFunc(limited, func(g cgroup.Group) bool { return among([]string{unit}, g) }) {
			return true
		}
		if !installed[unit] || !slices.Contains(daemons, unit) {
			return false
		}
		limit, err := g.manager.Limit(unit, "Service", "MemoryMax") // a template has none to ask for
		return err == nil && limit != math.MaxUint64
	})
}

// applyLimits gives the running units their limits, which systemd 257 leaves until they next start.
// Those that were essential before and are so no longer get their own limits back.
func (g *Guard) applyLimits(before, now []string) error {
	for _, group := range g.cgroups.Units(func(g cgroup.Group) bool { return among(before, g) || among(now, g) }) {
		var limit uint64
		var err error
		if !among(now, group) {
			limit, err = g.manager.Limit(group.Unit(), kinds[path.Ext(group.Unit())], "MemorySwapMax")
		}
		if err == nil {
			err = g.cgroups.LimitSwap(group, limit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var kinds = map[string]string{".service": "Service", ".scope": "Scope", ".slice": "Slice"}

func among(selectors []string, group cgroup.Group) bool {
	return slices.ContainsFunc(selectors, group.Matches)
}

// EssentialInSwap lists the protected units that have pages in swap all the same.
func EssentialInSwap(host area.Host) ([]string, error) {
	var record essentials
	tree := host.Cgroups()
	err := host.State().Load(essentialRecord, &record)
	return cgroup.UnitNames(tree.Units(func(g cgroup.Group) bool { return among(record.Units, g) && tree.HasSwapped(g, host.Proc()) })), err
}

// Unprotect puts the units back once no area is left.
func (g *Guard) Unprotect() error {
	return g.updateEssentials(func(record *essentials) error {
		if record.Areas = without(record.Areas, g.area); len(record.Areas) > 0 {
			return nil
		}
		record.Found, record.Compress = nil, false
		if err := errors.Join(g.allowHibernation(), g.setZswap(record), g.lowerShield()); err != nil || len(record.Units) == 0 {
			return err
		}
		// The record keeps the units until they have their own limits back, in case we are killed first.
		record.InForce = false
		if err := g.state.Save(essentialRecord, record); err != nil {
			return err
		}
		if err := errors.Join(g.removeDropIns(record.Units, nil), g.manager.Reload()); err != nil {
			return err
		}
		before := record.Units
		record.Units = nil
		return g.applyLimits(before, nil)
	})
}

func (g *Guard) removeDropIns(units, keep []string) error {
	for _, unit := range units {
		if slices.Contains(keep, unit) {
			continue
		}
		if err := os.Remove(g.dropIn(unit)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_ = os.Remove(filepath.Dir(g.dropIn(unit))) // stays if it has other drop-ins
	}
	return nil
}

func (g *Guard) writeDropIns(e *essentials, units []string) error {
	if err := g.removeDropIns(e.Units, units); err != nil {
		return err
	}
	e.Units, e.InForce = units, false
	if err := g.state.Save(essentialRecord, e); err != nil {
		return err
	}
	for _, unit := range units {
		if err := os.MkdirAll(filepath.Dir(g.dropIn(unit)), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(g.dropIn(unit), []byte("["+kinds[path.Ext(unit)]+"]\nMemorySwapMax=0\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(other string) bool { return other == item })
}

func with(list []string, item string) []string { return append(without(list, item), item) }
