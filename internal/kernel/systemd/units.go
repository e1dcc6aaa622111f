package systemd

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Unit is a unit's state. The zero Unit is one that is not installed.
type Unit struct {
	Masked, Enabled, Active, Failed bool
}

// Look needs no root, and gives up on a PID 1 that does not answer.
func Look(names ...string) (map[string]Unit, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, "/bin/systemctl", append([]string{"show", "--property=LoadState,UnitFileState,ActiveState", "--"}, names...)...).Output()
	units := map[string]Unit{}
	for i, block := range strings.SplitN(string(output), "\n\n", len(names)) {
		has := func(property string) bool { return strings.Contains(block, property) }
		units[names[i]] = Unit{has("LoadState=masked"), has("UnitFileState=enabled"), has("ActiveState=active"), has("ActiveState=failed")}
	}
	return units, describe("asking systemd about its units", err)
}

// Loads reports whether PID 1 can load a unit. One that does not answer knows none.
func Loads(unit string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, "/bin/systemctl", "show", "--property=LoadState", "--", unit).Output()
	return strings.Contains(string(output), "LoadState=loaded")
}

// unitDirs has the directory that wins first.
var unitDirs = []string{
	"run/systemd/transient", "run/systemd/generator.early", "etc/systemd/system", "run/systemd/system", "run/systemd/generator",
	"usr/local/lib/systemd/system", "usr/lib/systemd/system", "lib/systemd/system", "run/systemd/generator.late",
}

// Installed has each unit and alias that has a file under root, and is false for a masked one. It does not ask PID 1.
func Installed(root string) map[string]bool {
	units := map[string]bool{}
	for _, dir := range unitDirs {
		entries, _ := os.ReadDir(filepath.Join(root, dir)) // most hosts lack some
		for _, entry := range entries {
			if _, seen := units[entry.Name()]; seen || entry.IsDir() {
				continue
			}
			var link string
			if entry.Type() == os.ModeSymlink {
				link, _ = os.Readlink(filepath.Join(root, dir, entry.Name()))
			}
			units[entry.Name()] = link != os.DevNull
		}
	}
	return units
}

// Template returns the template that a unit would be an instance of.
func Template(unit string) string {
	name, _, _ := strings.Cut(unit, "@")
	return name + "@" + filepath.Ext(unit)
}
