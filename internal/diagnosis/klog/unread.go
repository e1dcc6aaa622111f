package klog

import "strings"

// A log is healthy only if no error in it has gone unread. These patterns find the lines that no rule knows.
var (
	// All that the SRP drivers log counts, as does a stack trace through them.
	fromSRP = lazy(`(?:^|[\]:;>"\d] ?)(?:ib_srp:|ib_srpt:?|scsi_transport_srp:) \S|\+0x\w+/0x\w+ \[(?:ib_srpt?|scsi_transport_srp|rdma_rxe)\]`)
	// The others log much that is routine, so only their errors count.
	fromBelow = lazy(`\b(?:infiniband \S+:|(?:mlx[45]|ib|rdma|iw|rxe)_\w+|(?:rxe\d*|hfi1|irdma|bnxt_re|qedr|siw|z?swap(?:on|off|_\w+)?|md_ramswap\w+)\b|` +
		`TARGET_CORE|DMAR: .*fault addr|AMD-Vi: Event logged)`)
	errorWords = lazy(`(?i)\b(?:errors?|fail\w*|fatal|(?:io_page_)?fault|time(?:d )?out|unable|unavailable|cannot|can't|couldn't|could not|bad|invalid|refus\w+|corrupt\w*|not free)\b`)
	// A person's sentence about a driver has no time before it, and starts otherwise than with the driver's name.
	fromKernel = lazy(`^(?:\S+: |"|\x60)?(?:kernel: |scsi host|infiniband |mlx[45]_|ib_|rdma_|rxe|hfi1|z?swap\w*:|DMAR: |AMD-Vi: |TARGET_CORE)`)
)

var unreadRule = rule{tell: alone(notUnderstood)}

// isUnread reports whether a line that no rule has matched may tell of trouble.
func isUnread(text string) bool {
	if !mayBeOurs(text) || !opening().MatchString(text) && !fromKernel().MatchString(text) {
		return false
	}
	return fromSRP().MatchString(text) || fromBelow().MatchString(text) && errorWords().MatchString(text)
}

// mayBeOurs spares most lines of a long log the patterns.
func mayBeOurs(text string) bool {
	for _, word := range [...]string{"srp", "infiniband", "mlx", "ib_", "rdma", "iw", "rxe", "hfi1", "bnxt_re", "qedr", "swap", "TARGET_CORE", "DMAR", "AMD-Vi"} {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}
