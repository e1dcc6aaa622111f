package systemd

import (
	"context"
	"os/exec"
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
