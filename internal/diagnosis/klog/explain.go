package klog

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Cause is the stable word for the case.
func (c Case) Cause() fault.Cause { return meanings[c.kind].cause }

// Explained is false for a failed login whose cause the log does not give.
func (c Case) Explained() bool { return c.kind != loginFailed }

// Refused reports whether the target has answered a login with a no.
func (c Case) Refused() bool {
	return slices.Contains([]kind{noACL, wrongService, requestTooLarge, portDisabled, targetResources, vagueRefusal, noListener}, c.kind)
}

// Unanswered is the case of a login that timed out with no line in the log.
func Unanswered() Case { return Case{kind: unreachable} }

// ID is the name of the ACL that admits the client. An unknown extension is taken for the default.
func (c Case) ID() address.InitiatorID {
	return address.InitiatorID{Extension: c.Extension, Port: c.Client}
}

// BySRPDaemon reports whether the extension is the target port's GUID, which older versions sent backwards.
func (c Case) BySRPDaemon() bool {
	port := uint64(c.Target.Port.GUID)
	return port != 0 && (uint64(c.Extension) == port || uint64(c.Extension) == bits.ReverseBytes64(port))
}

// FromItself spots a target that knocks on its own port. A card's ports follow its node GUID, the default service GUID.
func (c Case) FromItself() bool {
	if c.kind != portDisabled && c.kind != noACL || c.Client == 0 {
		return false
	}
	sameCard := c.Client-c.Service <= 2 && c.Target.Port.GUID-c.Service <= 2
	return c.Client == c.Service || c.Client == c.Target.Port.GUID || c.BySRPDaemon() && sameCard
}

// declareCommand is what the target's admin runs to lend memory to the client.
func (c Case) declareCommand() string {
	return fmt.Sprintf("ramswap-target add %s %s %s", cmp.Or(c.ClientName, "NAME"), cmp.Or(known(c.Client), "PORT"), cmp.Or(c.DiskSize, "SIZE"))
}

// Declare says how to admit the client. One that has a secret extension can keep it.
func (c Case) Declare() string {
	if c.Extension.MayBeSecret() && !c.BySRPDaemon() {
		return fmt.Sprintf("`%s --initiator-ext %s`", c.declareCommand(), c.Extension)
	}
	return c.declareAnew()
}

// declareAnew never has the extension, so it suits what others may read.
func (c Case) declareAnew() string {
	return fmt.Sprintf("`%s`, then give the client the output of `ramswap-target client-config %s`", c.declareCommand(), cmp.Or(c.ClientName, "NAME"))
}

func known(guid address.GUID) string {
	if guid == 0 {
		return ""
	}
	return guid.String()
}

func either(value, format, otherwise string) string {
	if value == "" || value == "0" || value == "0x0000" {
		return otherwise
	}
	return fmt.Sprintf(format, value)
}

// fill uses only values that were parsed as numbers, so nothing in a log can reach a command.
func (c Case) fill(text string) string {
	return strings.NewReplacer(
		"{client}", either(known(c.Client), "client port %s", "the client"),
		"{target}", either(c.Target.String(), "the target %s", "the target"),
		"{service}", either(known(c.Service), "%s", "the login's id_ext or ioc_guid"),
		"{partition}", either(c.PKey.String(), "partition %s", "the login's partition"),
		"{channels}", either(fmt.Sprint(c.channels), " of %s channels", ""),
		"{status}", either(fmt.Sprint(c.code), " (status %s)", ""),
		"{manager}", map[bool]string{true: "no subnet manager answered the query", false: "the fabric gave no path"}[c.code == timedOut],
		"{option}", either(c.option, ", because of its option %s", ", which lacks an option that it needs"),
		"{add}", c.declareAnew(),
	).Replace(text)
}

// Err gives the case's reason and fix.
func (c Case) Err() *fault.Error {
	m := meanings[c.kind]
	err := &fault.Error{Cause: m.cause, Reason: c.fill(m.reason), Fix: c.fill(m.fix)}
	switch {
	case c.FromItself():
		err.Reason = fmt.Sprintf("the target's own port %s knocks on its port %s and is refused, as srp_daemon makes it do; "+
			"this is about no client, and says nothing of the other ports", c.Client, c.Target)
		err.Fix = "on the target, run `ramswap-target doctor --fix`, which keeps srp_daemon away"
	case c.kind == portDisabled && c.portName != "":
		err.Reason = strings.Replace(err.Reason, "that port", "that port, "+c.portName+",", 1)
	case c.kind == noACL && c.ClientName != "":
		err.Reason = fmt.Sprintf("the target %s has no disk for port %s", c.Target, c.Client)
		if c.Extension == 0 {
			err.Reason += ", or wants the initiator_ext that `add` drew for it, which a login line from discovery lacks"
		}
		err.Fix += "; if it is declared already, `ramswap-target doctor` says why it is refused"
	case c.kind == noACL:
		c.explainACL(err)
	}
	return err
}

func (c Case) explainACL(err *fault.Error) {
	switch {
	case c.Client == 0:
		err.Reason += "; only the target's \"Received SRP_LOGIN_REQ\" line names it"
		err.Fix = askTarget + ", which lists the refused ports with their add commands"
		return
	case !c.HasExtension:
		err.Reason += fmt.Sprintf("; with no initiator_ext the ACL is %s, and the target's log has the exact ID", c.ID())
	case c.BySRPDaemon():
		err.Reason += fmt.Sprintf(", which logs in as %s; the first half comes from the target's port, as with srp_daemon -n", c.ID())
		err.Fix += ", and on the client `ramswap-client doctor --fix` to stop srp_daemon"
	default:
		err.Reason += fmt.Sprintf(", which logs in as %s", c.ID())
	}
	if uint64(c.Extension) != address.DefaultPrefix {
		err.Reason += ". An ACL that starts with the fe80 of a GID does not match"
	}
	if c.Target.Port.GUID != 0 {
		err.Fix += fmt.Sprintf("; by hand, `targetcli /srpt/ib.%s/acls create ib.%s`", c.Target.Port.Hex(), c.ID().String()[2:])
	}
}

// Finding gives the case with its evidence.
func (c Case) Finding() report.Finding {
	m := meanings[c.kind]
	f := report.Found(m.severity, c.Err())
	f.Client, f.Target, f.Possible, f.Evidence, f.Lines = known(c.Client), c.Target.String(), m.possible, c.evidence, c.lines
	if c.kind == noACL && c.Client != 0 {
		f.ACL = c.ID().String()
	}
	mended := c.Mended && c.kind > diskGone // lost pages stay lost
	if mended && c.AtTarget {
		f.Reason += ". A later login was accepted"
	} else if mended {
		f.Reason += ". A later login or reconnect worked"
	}
	if (mended || c.FromItself()) && f.Severity == report.Error {
		f.Severity = report.Warning
	}
	return f
}
