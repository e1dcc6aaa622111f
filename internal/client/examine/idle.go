package examine

import (
	"maps"
	"path"
	"slices"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// IdleSettings has an error for each entry of essential that matches nothing on this host.
func IdleSettings(c config.Config, mayAskSystemd bool) []error {
	if len(c.Essential) == 0 || !systemd.Running() {
		return nil
	}
	loads := func(unit string) bool { return mayAskSystemd && systemd.Loads(unit) }
	return idleEssentials(c.Essential, systemd.Installed("/"), cgroup.Host.All(), loads)
}

func idleEssentials(essential []string, installed map[string]bool, groups []cgroup.Group, loads func(unit string) bool) []error {
	units, paths := maps.Clone(installed), map[string]bool{}
	for _, group := range groups {
		units[group.Unit()], paths[string(group)] = true, true
	}
	var idle []error
	for _, name := range essential {
		usable, known := units[name]
		if !known {
			usable, known = units[systemd.Template(name)]
		}
		why := fault.New(fault.NoEffect, "essential names %s, which is no unit of this host, so it protects nothing", name)
		switch {
		case usable || paths[name]:
			continue
		case path.IsAbs(name):
			why.Reason = "essential names " + name + ", which is no cgroup of this host, so it protects nothing for now"
			why.Fix = "compare it with `systemd-cgls`; a cgroup that is made later is protected from then on"
		case known:
			why.Reason = "essential names " + name + ", which is masked, so it protects nothing"
			why.Fix = "unmask it, or take it out of essential"
		case !strings.HasSuffix(name, ".slice") && loads(name): // systemd makes up any slice that it is asked about
			continue
		default:
			why.Fix = "correct the name or take it out, and run `ramswap-client apply`" + suggest(name, units)
		}
		idle = append(idle, why)
	}
	return idle
}

// suggest asks about the nearest name of the same kind.
func suggest(typed string, names map[string]bool) string {
	alike := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return path.Ext(name) != path.Ext(typed) })
	if len(alike) == 0 {
		return ""
	}
	return "; did you mean " + conf.Nearest(typed, alike) + "?"
}
