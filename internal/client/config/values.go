package config

import (
	"path"
	"regexp"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// In the patterns, these would cost each process most of a MiB.
const longestUnit, longestGroup = 201, 1000

var (
	unitPattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:_.@\\-]*$`)
	groupPattern = regexp.MustCompile(`^[A-Za-z0-9:_.@/\\-]+$`)
)

// parseUnit takes a bare name for a service, as systemctl does, and a cgroup's path for what is no unit.
func parseUnit(text string) (string, error) {
	if group := strings.TrimSpace(text); path.IsAbs(group) {
		return parseGroup(group)
	}
	unit := strings.TrimRight(strings.TrimSpace(text), ".")
	if unitPattern.MatchString(unit) && len(unit) <= longestUnit {
		switch kind := strings.ToLower(path.Ext(unit)); kind {
		case ".service", ".scope", ".slice":
			return strings.TrimSuffix(unit, path.Ext(unit)) + kind, nil
		case ".socket", ".target", ".timer", ".mount", ".path", ".device", ".swap", ".automount":
		default:
			return unit + ".service", nil
		}
	}
	return "", fault.Input("%.80q is not a service, scope or slice", text).WithFix(`write it like "slurmd.service", or a cgroup like "/lxc/101"`)
}

// parseGroup also takes the path with the mount point before it.
func parseGroup(text string) (string, error) {
	group := path.Clean(strings.TrimPrefix(path.Clean(text)+"/", "/sys/fs/cgroup/"))
	if group = path.Join("/", group); group == "/" || !groupPattern.MatchString(group) || len(group) > longestGroup || strings.Contains(text+"/", "/../") {
		return "", fault.Input("%.80q is not the path of a cgroup below the root", text).WithFix(`write it like "/lxc/101"`)
	}
	return group, nil
}
