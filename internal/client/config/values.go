package config

import (
	"path"
	"regexp"
	"strings"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/fault"
)

// In the patterns, these would cost each process most of a MiB.
const longestUnit, longestGroup = 201, 1000

var (
	unitPattern  = regexp.MustCompile(`^[A-Za-z0-9*?[][A-Za-z0-9:_.@\\*?[\]!^-]*$`)
	groupPattern = regexp.MustCompile(`^[A-Za-z0-9:_.@/\\*?[\]!^-]+$`)
)

// parseSelector reads what names cgroups: a unit, a cgroup's path, or a glob of either.
func parseSelector(text string) (string, error) {
	parse := parseUnit
	if text = strings.TrimSpace(text); path.IsAbs(text) {
		parse = parseGroup
	}
	selector, err := parse(text)
	if err == nil && !cgroup.ValidSelector(selector) {
		return "", fault.Input("%.80q has a [...] that is empty, or is not closed", text).WithFix(`write it like "job-[0-9].service"`)
	}
	return selector, err
}

// parseUnit takes a bare name for a service, and leaves a glob as it is, as systemctl does.
func parseUnit(text string) (string, error) {
	unit := strings.TrimRight(text, ".")
	if unitPattern.MatchString(unit) && len(unit) <= longestUnit {
		switch kind := strings.ToLower(path.Ext(unit)); kind {
		case ".service", ".scope", ".slice":
			return strings.TrimSuffix(unit, path.Ext(unit)) + kind, nil
		case ".socket", ".target", ".timer", ".mount", ".path", ".device", ".swap", ".automount":
		default:
			if cgroup.IsGlob(unit) {
				return unit, nil
			}
			return unit + ".service", nil
		}
	}
	return "", fault.Input("%.80q is not a service, scope or slice", text).WithFix(`write it like "slurmd.service" or "docker-*.scope", or a cgroup like "/lxc/101"`)
}

// parseGroup also takes the path with the mount point before it.
func parseGroup(text string) (string, error) {
	group := path.Clean(strings.TrimPrefix(path.Clean(text)+"/", "/sys/fs/cgroup/"))
	if group = path.Join("/", group); group == "/" || !groupPattern.MatchString(group) || len(group) > longestGroup || strings.Contains(text+"/", "/../") {
		return "", fault.Input("%.80q is not the path of a cgroup below the root", text).WithFix(`write it like "/lxc/101"`)
	}
	return group, nil
}
