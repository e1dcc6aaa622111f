package guard

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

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

// Protect keeps the essential units out of swap for as long as any area asks for it.
func Protect(area string, more []string) error {
	units := slices.Clone(alwaysEssential)
	for _, unit := range more {
		units = append(units, systemd.MainName(unit))
	}
	return updateEssentials(func(record *essentials) error {
		record.Areas = with(record.Areas, area)
		if record.InForce && slices.Equal(record.Units, units) {
			return nil
		}
		if err := record.write(units); err != nil {
			return err
		}
		// A reload would leave PID 1's oldest pages outside init.scope, and losing one of them is a panic.
		if err := Run(exec.Command("/bin/systemctl", "daemon-reexec")); err != nil {
			return err
		}
		// The second answer comes only after systemd has had a turn to set the limits.
		for range 2 {
			if _, err := systemd.Stopping(); err != nil {
				return err
			}
		}
		if record.InForce = cgroup.Host.NeverSwaps("/init.scope"); !record.InForce {
			return fault.New(fault.Failed, "PID 1 cannot be kept out of swap, so a lost target would panic this host").
				WithFix("boot with cgroup v2 and its memory controller, as Debian does by default")
		}
		return nil
	})
}

// Unprotect puts the units back once no area is left.
func Unprotect(area string) error {
	return updateEssentials(func(record *essentials) error {
		if record.Areas = without(record.Areas, area); len(record.Areas) > 0 || len(record.Units) == 0 {
			return nil
		}
		if err := record.write(nil); err != nil {
			return err
		}
		return systemd.Reload()
	})
}

// write replaces the drop-ins.
func (e *essentials) write(units []string) error {
	for _, unit := range e.Units {
		if slices.Contains(units, unit) {
			continue
		}
		if err := os.Remove(dropIn(unit)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_ = os.Remove(filepath.Dir(dropIn(unit))) // stays if it has other drop-ins
	}
	e.Units, e.InForce = units, false
	if err := runstate.Client.Save(essentialRecord, e); err != nil {
		return err
	}
	sections := map[string]string{".service": "[Service]", ".scope": "[Scope]", ".slice": "[Slice]"}
	for _, unit := range units {
		if err := os.MkdirAll(filepath.Dir(dropIn(unit)), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(dropIn(unit), []byte(sections[path.Ext(unit)]+"\nMemorySwapMax=0\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(other string) bool { return other == item })
}

func with(list []string, item string) []string { return append(without(list, item), item) }
