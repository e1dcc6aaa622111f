package srpdaemon

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/address"
)

// rule is one line of a rules file. A field that it does not name matches every target.
type rule struct {
	line     int
	allow    bool
	services map[string]address.GUID // id_ext, ioc_guid and service_id, which are equal on Linux
	port     *address.GID
	hasPKey  bool
}

type rules struct {
	list []rule
	// badLine is the first line that keeps srp_daemon from starting, or 0.
	badLine int
}

var (
	matchField  = regexp.MustCompile(`^(?:(id_ext|ioc_guid|service_id)=([[:xdigit:]]{0,16})|(dgid)=([[:xdigit:]]{0,32})|(pkey)=([[:xdigit:]]{0,9}))$`)
	tuningField = regexp.MustCompile(`^(?:allow_ext_sg|ch_count|cmd_sg_entries|comp_vector|max_cmd_per_lun|max_sect|queue_size|sg_tablesize|tl_retry_count)=\d{0,16}$`)
)

// parseRules follows srp_daemon's get_rules_file, but still reads a line whose only fault is its spacing.
func parseRules(text string) rules {
	var all rules
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		// It reads a long line in pieces, each as a line of its own, and looks for the newline that ends a rule.
		if all.badLine == 0 && line != "" && (line[0] != '#' && (len(line) >= piece || i == len(lines)-1) || !commentFits(line)) {
			all.badLine = i + 1
		}
		if line == "" || line[0] == '#' {
			continue
		}
		r, ok := parseRule(strings.TrimSpace(line))
		if r.line = i + 1; ok {
			all.list = append(all.list, r)
		}
		if all.badLine == 0 && (!ok || strings.Contains(line, "\r") || strings.TrimLeft(line, " \t") != line) {
			all.badLine = r.line
		}
	}
	return all
}

// piece is how much of a line srp_daemon reads at once.
const piece = 254

// commentFits reports whether each further piece of a line is a comment too.
func commentFits(line string) bool {
	for start := piece; start < len(line); start += piece {
		if line[start] != '#' {
			return false
		}
	}
	return true
}

func parseRule(line string) (rule, bool) {
	if line == "" || !strings.ContainsAny(line[:1], "aAdD") {
		return rule{}, false
	}
	r := rule{allow: strings.EqualFold(line[:1], "a"), services: map[string]address.GUID{}}
	for _, field := range strings.FieldsFunc(line[1:], func(c rune) bool { return strings.ContainsRune(", \t", c) }) {
		switch key, value, _ := strings.Cut(field, "="); {
		case r.allow && tuningField.MatchString(field):
		case !matchField.MatchString(field):
			return rule{}, false
		case value == "":
		case key == "pkey":
			r.hasPKey = true
		case key == "dgid":
			half := min(len(value), 16)
			r.port = &address.GID{Prefix: number(value[:half]), GUID: address.GUID(number(value[half:]))}
		default:
			r.services[key] = address.GUID(number(value))
		}
	}
	return r, true
}

func number(digits string) uint64 {
	value, _ := strconv.ParseUint(digits, 16, 64) // only "" fails, which srp_daemon takes for 0
	return value
}

func (r rule) fits(service address.GUID) bool {
	for _, named := range r.services {
		if named != service {
			return false
		}
	}
	return true
}

// allow reports whether srp_daemon may log in to any port of the target.
func (all rules) allow(t Target) bool {
	if len(t.Ports) == 0 {
		return all.allowPort(t.Service, nil)
	}
	return slices.ContainsFunc(t.Ports, func(port address.GID) bool { return all.allowPort(t.Service, &port) })
}

// allowPort takes nil for an unknown port. The first match wins, so only a sure match can deny.
func (all rules) allowPort(service address.GUID, port *address.GID) bool {
	for _, r := range all.list {
		switch {
		case !r.fits(service), r.port != nil && port != nil && *r.port != *port:
		case r.allow:
			return true
		case !r.hasPKey && (r.port == nil || port != nil):
			return false
		}
	}
	return true
}

// allowedElsewhere finds a rule that asks for the target's service on a port that is not known to be the target's.
func (all rules) allowedElsewhere(t Target) (rule, bool) {
	for _, r := range all.list {
		if r.allow && len(r.services) > 0 && r.fits(t.Service) && r.port != nil && !slices.Contains(t.Ports, *r.port) {
			return r, true
		}
	}
	return rule{}, false
}
