package discovery

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// mostLogins is far above what one target has, and keeps a list of choices short enough to read.
const mostLogins = 256

// Read returns the one target in a file.
func Read(file conf.File) (Target, error) {
	found := logins(string(file.Text))
	if len(found) == 0 {
		return Target{}, errNoLogin(string(file.Text)).At(file.Path)
	}
	if len(found) > mostLogins {
		return Target{}, fault.Input("there are %d login lines", len(found)).WithFix("keep those of one target").At(file.Path)
	}
	var targets []Target
	for _, l := range found {
		targets = merge(targets, l.target())
	}
	if !slices.ContainsFunc(targets, func(t Target) bool { return t.Unfit == nil }) {
		return Target{}, targets[0].Unfit.At(fmt.Sprintf("%s:%d", file.Path, targets[0].line))
	}
	if len(targets) == 1 {
		return targets[0], nil
	}
	var choices string
	for _, t := range targets {
		if t.Unfit != nil {
			choices += fmt.Sprintf("\n  not line %d: %s", t.line, t.Unfit.Reason)
		} else {
			choices += "\n  " + t.AddCommand()
		}
	}
	return Target{}, fault.Input("there are %d targets or partitions, and add takes one", len(targets)).WithFix("choose:%s", choices).At(file.Path)
}

func errNoLogin(text string) *fault.Error {
	err := fault.Input("there is no target in this text")
	switch {
	case strings.Contains(text, "Unsupported link layer"):
		return err.WithFix("RoCE has no discovery, so use `ramswap-target client-config`")
	case strings.Contains(text, "SM LID is 0"):
		return err.WithFix("on RoCE this discovery does not exist and opensm will not help, so use `ramswap-target client-config`; " +
			"on InfiniBand, `ramswap-client doctor` checks the subnet manager")
	case strings.Contains(text, "IO Unit Info"):
		return err.WithFix("run ibsrpdm with -c, or use `ramswap-client discover`")
	}
	return err.WithFix("use the output of `ramswap-target client-config`, or a line of `ibsrpdm -c`")
}

// Warnings says how ramswap's login will differ from the lines that were read, and what in them a target may refuse.
func (t Target) Warnings() []error {
	var warnings []error
	var unused, tuning []string
	for _, key := range t.Dropped {
		switch {
		case key == "src":
			warnings = append(warnings, fault.Input("left out src, as the route to the target chooses the source address").
				WithFix("if `ip route get` shows another, change the route"))
		case key == "io_class":
			warnings = append(warnings, fault.Input("left out io_class, as ramswap always logs in with 0100"))
		case slices.Contains(portKeys, key):
			unused = append(unused, key)
		default:
			tuning = append(tuning, key)
		}
	}
	if unused != nil {
		warnings = append(warnings, fault.Input("left out %s, which a login by IP address does not use", strings.Join(unused, ", ")))
	}
	if tuning != nil {
		warnings = append(warnings, fault.Input("left out %s, as ramswap tunes its own logins", strings.Join(tuning, ", ")).
			WithFix("to override a value, set its key in the stored [[target]]"))
	}
	if t.WrittenTo != nil {
		warnings = append(warnings, fault.Input("left out the local port %s, as ramswap tries each active one", strings.Join(t.WrittenTo, ", ")).
			WithFix("to keep to one, set local_port in the stored file"))
	}
	if slices.ContainsFunc(t.Ports, func(port address.GID) bool { return uint64(port.GUID) == uint64(t.Extension) }) {
		warnings = append(warnings, fault.Input("initiator_ext is the target's port, as `srp_daemon -n` makes it, and the ACL must begin with it").
			WithFix("unless the target declares this client with that initiator_ext, add the line again without it"))
	}
	return warnings
}
