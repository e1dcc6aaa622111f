package paste

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// ClientPorts returns the ports to declare for one client: all that `id` listed, or else the only one or all
// the active ones. Where that would be a guess, it lists them and asks.
func (l Listing) ClientPorts() ([]Port, error) {
	candidates := keep(l.Ports, func(p Port) bool { return p.Role != Target })
	readable := keep(candidates, func(p Port) bool { return p.Problem == nil })
	ask := func(why string) ([]Port, error) {
		return nil, fault.Input("%s: %s", why, list(candidates)).
			WithFix("which is the client's? Give it in place of the -, or several joined by commas; `ramswap-client id` there shows them").At(l.Path)
	}
	switch {
	case len(candidates) == 0:
		return nil, fault.Input("this shows only a target's ports: %s", list(l.Ports)).
			WithFix("`ramswap-client id` on the client shows its own").At(l.Path)
	case len(readable) == 0:
		return nil, candidates[0].Problem.At(l.Path)
	case ofSeveralHosts(readable):
		return ask("this shows the ports of several hosts")
	case len(keep(readable, func(p Port) bool { return p.fromID })) == len(candidates):
		return readable, nil
	}
	chosen := readable
	if len(readable) > 1 {
		chosen = keep(readable, func(p Port) bool { return p.State == Active || p.State == "" })
		if len(chosen) == 0 || len(keep(chosen, func(p Port) bool { return p.State == Active })) < len(chosen) {
			return ask("more than one port could be meant")
		}
	}
	rival := func(p Port) bool {
		if p.zero { // it cannot log in, but the user may be counting on it
			return p.State == Active && chosen[0].State != Active
		}
		return p.Problem != nil && p.State != Down
	}
	if slices.ContainsFunc(candidates, rival) {
		return ask("a port whose address cannot be read could be the one")
	}
	return chosen, nil
}

func keep(ports []Port, wanted func(Port) bool) []Port {
	return slices.DeleteFunc(slices.Clone(ports), func(p Port) bool { return !wanted(p) })
}

// ofSeveralHosts spots two labels, or two ports with one name.
func ofSeveralHosts(ports []Port) bool {
	seen := map[string]bool{}
	for _, p := range ports {
		if seen[p.place()] || p.host != ports[0].host {
			return true
		}
		seen[p.place()] = p.place() != ""
	}
	return false
}

func list(ports []Port) string {
	const longest = 32
	text := strings.Join(address.Strings(ports[:min(len(ports), longest)]), ", ")
	if len(ports) > longest {
		text += fmt.Sprintf(" and %d more", len(ports)-longest)
	}
	return text
}
