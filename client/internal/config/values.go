package config

import (
	"path"
	"regexp"
	"strings"

	"ramswap/internal/fault"
)

var unitPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:_.@\\-]{0,200}$`)

// parseUnit takes a bare name for a service, as systemctl does.
func parseUnit(text string) (string, error) {
	unit := strings.TrimRight(strings.TrimSpace(text), ".")
	if unitPattern.MatchString(unit) {
		switch kind := strings.ToLower(path.Ext(unit)); kind {
		case ".service", ".scope", ".slice":
			return strings.TrimSuffix(unit, path.Ext(unit)) + kind, nil
		case ".socket", ".target", ".timer", ".mount", ".path", ".device", ".swap", ".automount":
		default:
			return unit + ".service", nil
		}
	}
	return "", fault.Input("%.80q is not a service, scope or slice", text).WithFix(`write it like "slurmd.service"`)
}
