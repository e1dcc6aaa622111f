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

// IdleSettings has an error for each unit, path or glob in the config that matches nothing on this host.
func IdleSettings(c config.Config, mayAskSystemd bool) []error {
	var offloaded []string
	for _, offload := range c.Offloads {
		offloaded = append(offloaded, offload.Units...)
	}
	if len(c.Essential)+len(c.Only)+len(c.Never)+len(offloaded) == 0 || !systemd.Running() {
		return nil
	}
	on := inventoryOf(systemd.Installed("/"), cgroup.Host.All(), func(unit string) bool { return mayAskSystemd && systemd.Loads(unit) })
	return slices.Concat(on.idle("essential", "protects", c.Essential), on.idle("only", "chooses", c.Only),
		on.idle("never", "bars", c.Never), on.idle("[[offload]]", "offloads", offloaded))
}

// inventory is what a host has that a selector can name.
type inventory struct {
	// units is false for a masked one.
	units  map[string]bool
	groups []cgroup.Group
	loads  func(unit string) bool
}

func inventoryOf(installed map[string]bool, groups []cgroup.Group, loads func(unit string) bool) inventory {
	units := maps.Clone(installed)
	for _, group := range groups {
		units[group.Unit()] = true
	}
	return inventory{units, groups, loads}
}

// matches goes by the names that cgroups have or will get, and so not by a unit that has none.
func (on inventory) matches(selector string) bool {
	for unit, usable := range on.units {
		if usable && !path.IsAbs(selector) && slices.Contains([]string{".service", ".slice"}, path.Ext(unit)) && cgroup.Group(unit).Matches(selector) {
			return true
		}
	}
	return slices.ContainsFunc(on.groups, func(g cgroup.Group) bool { return g.Matches(selector) })
}

func (on inventory) idle(key, verb string, selectors []string) []error {
	var idle []error
	for _, name := range selectors {
		usable, known := on.units[name]
		if !known {
			usable, known = on.units[systemd.Template(name)]
		}
		why := func(what, when string) *fault.Error {
			return fault.New(fault.NoEffect, "%s names %s, which %s, so it %s nothing%s", key, name, what, verb, when)
		}
		const later = "compare it with `systemd-cgls`; a cgroup that is made later counts from then on"
		switch {
		case usable || on.matches(name):
		case cgroup.IsGlob(name):
			idle = append(idle, why("matches no unit or cgroup of this host", " for now").WithFix(later))
		case path.IsAbs(name):
			idle = append(idle, why("is no cgroup of this host", " for now").WithFix(later))
		case known:
			idle = append(idle, why("is masked", "").WithFix("unmask it, or take it out of %s", key))
		case !strings.HasSuffix(name, ".slice") && on.loads(name): // systemd makes up any slice that it is asked about
		default:
			idle = append(idle, why("is no unit of this host", "").WithFix("correct the name or take it out, and run `ramswap-client apply`%s", suggest(name, on.units)))
		}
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
