package guard

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ramswap/internal/cgroup"
	"ramswap/internal/fault"
	"ramswap/internal/runstate"
	"ramswap/internal/systemd"
)

// alwaysEssential keep the host alive, let an admin in, or bring the link back.
var alwaysEssential = []string{
	"init.scope", "systemd-journald.service", "systemd-udevd.service", "systemd-logind.service",
	"dbus.service", "dbus-broker.service", "ssh.service", "ssh@.service", "sshd@.service", "getty@.service", "serial-getty@.service",
	"systemd-networkd.service", "systemd-resolved.service", "NetworkManager.service", "networking.service", "ifup@.service",
	"opensm.service", "opensm@.service", "ramswap-target.service",
}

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
	units := slices.Clone(alwaysEssential)
	for _, unit := range more {
		units = append(units, systemd.MainName(unit))
	}
	return updateEssentials(func(record *essentials) error {
		record.Areas = with(record.Areas, area)
		if err := barHibernation(); err != nil || record.InForce && slices.Equal(record.Units, units) {
			return err
		}
		before := record.Units
		if err := record.write(units); err != nil {
			return err
		}
		// A reload would leave PID 1's oldest pages outside init.scope, and losing one of them is a panic.
		if err := Run(exec.Command("/bin/systemctl", "daemon-reexec")); err != nil {
			return err
		}
		if err := applyLimits(before, units); err != nil {
			return fault.New(fault.Failed, "the essential units cannot be kept out of swap: %v", err).
				WithFix("boot with cgroup v2 and its memory controller, as Debian does by default")
		}
		record.InForce = true
		return nil
	})
}

// applyLimits gives the running units their limits, which systemd 257 leaves until they next start.
// Those that were essential before and are so no longer get their own limits back.
func applyLimits(before, now []string) error {
	for _, group := range cgroup.Host.Units(func(g cgroup.Group) bool { return among(before, g) || among(now, g) }) {
		var limit uint64
		var err error
		if !among(now, group) {
			limit, err = systemd.SwapLimit(group.Unit(), kinds[path.Ext(group.Unit())])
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

// among reports whether a group's unit, or its template, is in a list.
func among(units []string, group cgroup.Group) bool {
	unit := group.Unit()
	template, _, _ := strings.Cut(unit, "@")
	return slices.Contains(units, unit) || slices.Contains(units, template+"@"+path.Ext(unit))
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
		if err := allowHibernation(); err != nil || len(record.Units) == 0 {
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
