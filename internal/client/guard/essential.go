package guard

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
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
	// Named has the config's units and cgroup paths. It is nil in a record of version 0.2.0, which has them in Units.
	Named []string `json:"named"`
	// Found has the groups that are essential for what is in them: a feeder, or a named path.
	Found []cgroup.Group `json:"found"`
}

// foundHere is Found as this process last saw it, which is newer than the record if that could not be saved.
var foundHere atomic.Pointer[[]cgroup.Group]

// spared returns the test for the groups that must keep running. With an error, it still knows all but the config's.
func spared(state runstate.Dir) (func(cgroup.Group) bool, error) {
	var record essentials
	err := state.Load(essentialRecord, &record)
	if found := foundHere.Load(); found != nil {
		record.Found = append(record.Found, *found...)
	}
	names := slices.Concat(builtIn, record.Units, record.Named)
	return func(group cgroup.Group) bool {
		switch path.Ext(group.Unit()) {
		case ".swap", ".mount": // systemd's own swapoff and umount, which a shutdown waits for
			return true
		}
		return slices.ContainsFunc(group.Lineage(), func(g cgroup.Group) bool {
			return g.Unit() == slice || among(names, g) || slices.Contains(record.Found, g)
		})
	}, err
}

func dropIn(unit string) string {
	return filepath.Join("/run/systemd/system", unit+".d", "zz-ramswap.conf")
}

func updateEssentials(update func(*essentials) error) error {
	unlock, err := runstate.Client.Lock(essentialLock)
	if err != nil {
		return err
	}
	defer unlock()
	var record essentials
	if err := runstate.Client.Load(essentialRecord, &record); err != nil {
		return err
	}
	if err := update(&record); err != nil {
		return err
	}
	return runstate.Client.Save(essentialRecord, record)
}

// Protect keeps the essential units and a hibernation image out of swap for as long as any area asks for it.
func Protect(area string, more []string) error {
	named := []string{}
	for _, name := range more {
		if !path.IsAbs(name) {
			name = systemd.MainName(name)
		}
		named = append(named, name)
	}
	defer wakeShield()
	return updateEssentials(func(record *essentials) error {
		record.Areas, record.Named = with(record.Areas, area), named
		if err := barHibernation(); err != nil {
			return err
		}
		return record.enforce()
	})
}

// enforce bars swap for the units that should have none.
func (e *essentials) enforce() error {
	if e.Named == nil {
		e.Named = slices.DeleteFunc(append([]string{}, e.Units...), func(unit string) bool { return slices.Contains(alwaysEssential, unit) })
	}
	units := unlimitedBuiltIns()
	for _, name := range e.Named {
		if !path.IsAbs(name) {
			units = with(units, name)
		}
	}
	if e.InForce && slices.Equal(e.Units, units) {
		return nil
	}
	before, reread := e.Units, systemd.Reload
	if !e.InForce {
		// A reload would leave PID 1's oldest pages outside init.scope, and losing one of them is a panic.
		reread = func() error { return Run(exec.Command("/bin/systemctl", "daemon-reexec")) }
	}
	if err := e.write(units); err != nil {
		return err
	}
	if err := reread(); err != nil {
		return err
	}
	if err := applyLimits(before, units); err != nil {
		return fault.New(fault.Failed, "the essential units cannot be kept out of swap: %v", err).
			WithFix("boot with cgroup v2 and its memory controller, as Debian does by default")
	}
	e.InForce = true
	return nil
}

// unlimitedBuiltIns leaves out the units that have a memory limit, as with no swap they would be killed at it.
func unlimitedBuiltIns() []string {
	limited := cgroup.Host.Units(func(g cgroup.Group) bool { return among(builtIn, g) && cgroup.Host.Limited(g) })
	installed := systemd.Installed("/")
	return slices.DeleteFunc(slices.Concat(alwaysEssential, daemons), func(unit string) bool {
		if slices.ContainsFunc(limited, func(g cgroup.Group) bool { return among([]string{unit}, g) }) {
			return true
		}
		if !installed[unit] || !slices.Contains(daemons, unit) {
			return false
		}
		limit, err := systemd.Limit(unit, "Service", "MemoryMax") // a template has none to ask for
		return err == nil && limit != math.MaxUint64
	})
}

// applyLimits gives the running units their limits, which systemd 257 leaves until they next start.
// Those that were essential before and are so no longer get their own limits back.
func applyLimits(before, now []string) error {
	for _, group := range cgroup.Host.Units(func(g cgroup.Group) bool { return among(before, g) || among(now, g) }) {
		var limit uint64
		var err error
		if !among(now, group) {
			limit, err = systemd.Limit(group.Unit(), kinds[path.Ext(group.Unit())], "MemorySwapMax")
		}
		if err == nil {
			err = cgroup.Host.LimitSwap(group, limit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var kinds = map[string]string{".service": "Service", ".scope": "Scope", ".slice": "Slice"}

// among reports whether a group's unit, its template or its path is in a list.
func among(names []string, group cgroup.Group) bool {
	unit := group.Unit()
	return slices.Contains(names, unit) || slices.Contains(names, string(group)) ||
		strings.Contains(unit, "@") && slices.Contains(names, systemd.Template(unit))
}

// EssentialInSwap lists the protected units that have pages in swap all the same.
func EssentialInSwap() ([]string, error) {
	var record essentials
	err := runstate.Client.Load(essentialRecord, &record)
	return cgroup.UnitNames(cgroup.Host.Units(func(g cgroup.Group) bool { return among(record.Units, g) && cgroup.Host.HasSwapped(g, "/proc") })), err
}

// Unprotect puts the units back once no area is left.
func Unprotect(area string) error {
	return updateEssentials(func(record *essentials) error {
		if record.Areas = without(record.Areas, area); len(record.Areas) > 0 {
			return nil
		}
		record.Found = nil
		if err := errors.Join(allowHibernation(), lowerShield()); err != nil || len(record.Units) == 0 {
			return err
		}
		// The record keeps the units until they have their own limits back, in case we are killed first.
		record.InForce = false
		if err := runstate.Client.Save(essentialRecord, record); err != nil {
			return err
		}
		if err := errors.Join(removeDropIns(record.Units, nil), systemd.Reload()); err != nil {
			return err
		}
		before := record.Units
		record.Units = nil
		return applyLimits(before, nil)
	})
}

func removeDropIns(units, keep []string) error {
	for _, unit := range units {
		if slices.Contains(keep, unit) {
			continue
		}
		if err := os.Remove(dropIn(unit)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_ = os.Remove(filepath.Dir(dropIn(unit))) // stays if it has other drop-ins
	}
	return nil
}

// write replaces the drop-ins.
func (e *essentials) write(units []string) error {
	if err := removeDropIns(e.Units, units); err != nil {
		return err
	}
	e.Units, e.InForce = units, false
	if err := runstate.Client.Save(essentialRecord, e); err != nil {
		return err
	}
	for _, unit := range units {
		if err := os.MkdirAll(filepath.Dir(dropIn(unit)), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(dropIn(unit), []byte("["+kinds[path.Ext(unit)]+"]\nMemorySwapMax=0\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(other string) bool { return other == item })
}

func with(list []string, item string) []string { return append(without(list, item), item) }
