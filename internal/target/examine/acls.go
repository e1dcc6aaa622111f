package examine

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// ACLs finds those that are named by a client's GID. A login's ID starts with its initiator_ext instead.
func (t Target) ACLs(acls []lio.ACL) doctor.Check {
	return doctor.Check{What: "the ACLs", Look: func(found *doctor.Findings) error {
		for _, acl := range acls {
			if uint64(acl.ID.Extension)>>48 != address.DefaultPrefix>>48 || acl.Connected || t.declares(acl.ID) {
				continue
			}
			client, _ := t.clientOn(acl.ID.Port)
			right := address.InitiatorID{Extension: client.Extension, Port: acl.ID.Port}
			err := fault.New(fault.ACLMismatch, "the ACL %s on port %s starts with the fe80 of a GID, and port %s logs in as %s", acl.ID, acl.Port, acl.ID.Port, right)
			if acl.Ours {
				err.Fix = fmt.Sprintf("unless a host has pages by that ACL, remove it with `find %[1]s -type l -delete; rmdir %[1]s/lun_* %[1]s`; "+
					"then declare that client if it is not, and run `ramswap-target apply`", shellescape.Quote(string(acl.Dir)))
			} else {
				err.Fix = "run `targetcli /srpt/" + shellescape.Quote(targetcliName(acl.Dir.Sub("../../..").Name())) + "/acls create " +
					targetcliName(right.String()) + "`, or let `ramswap-target import` take that export over"
			}
			severity := report.Error
			// In our TPG it also keeps apply from finishing.
			if !acl.Ours && slices.ContainsFunc(acls, func(other lio.ACL) bool { return other.ID == right && other.Dir.Sub("..") == acl.Dir.Sub("..") }) {
				severity, err.Fix = report.Info, report.NoFix
				err.Reason += ", which has an ACL too"
			}
			finding := report.NoteOf(client.Name, err).Found(severity)
			finding.Client, finding.Target, finding.ACL = acl.ID.Port.String(), acl.Port.String(), right.String()
			*found = append(*found, finding)
		}
		return nil
	}}
}

func targetcliName(configfsName string) string { return "ib." + strings.TrimPrefix(configfsName, "0x") }
