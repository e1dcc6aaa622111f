package klog

import "regexp"

// rule is a kind of kernel message: its first words, a pattern for the rest, and what it tells.
type rule struct {
	words string
	rest  func() *regexp.Regexp
	tell  func(*Log, line)
}

func on(words, rest string, tell func(*Log, line)) rule { return rule{words, lazy("^" + rest), tell} }

func harmless(why string) func(*Log, line) {
	return func(log *Log, l line) { log.ignore(l, why) }
}

// alone is for a line that is about no login or session.
func alone(k kind) func(*Log, line) {
	return func(log *Log, l line) { log.file(newCase(k, l)) }
}

const (
	errno       = `\((-\d{1,5})\)`
	destination = `((?:[0-9a-f]{4}:){7}[0-9a-f]{4}|\[[0-9a-f:]+\]:\d+|[0-9.:]{7,21}\b)`

	flushed      = "status 5 is the flush of a connection that is already closing, and names no cause"
	smallerQP    = "ib_srpt asks for a large queue pair first, and then for smaller ones until the card agrees"
	aftermath    = "it follows whenever a login or a connection ends, and names no cause"
	routineReset = "ramswap resets the disk at each login and reconnect, so that no older write can land later"
	goodLogin    = "it is part of every good login"
)

// The first rule that matches has the line. Older kernels' wordings are here too, and SCST's.
var rules = []rule{
	// The target's side of a login.
	on("Received SRP_LOGIN_REQ with i_port_id ", wideID+`,(?: t_port_id `+wideID+` and it_iu_len \d+ on port \d+ \(guid=`+wideID+`\)(?:; pkey (0x[0-9a-f]{1,4}))?)?`, (*Log).request),
	on("Rejected login for initiator ", `(\S+): ret = -13\b`, (*Log).refuseInitiator),
	on("Rejected login for initiator ", `\S+: ret = -\d`, refusal(targetResources)),
	on("Rejected login because no ACL", ` has been configured yet for initiator (\w+)`, (*Log).refuseInitiator),
	on("ejected SRP_LOGIN_REQ because ", `(?:the )?target (?:port )?(?:(\w[\w.-]{0,63}) )?(?:\(\d+\) )?(?:has not yet been|is not) enabled`, (*Log).refusePort),
	on("ejected SRP_LOGIN_REQ because ", `it has an invalid target port identifier`, refusal(wrongService)),
	on("ejected SRP_LOGIN_REQ because ", `its length \(\d+ bytes\) is out of range(?: \(\d+ \.\. \d+\))?`, refusal(requestTooLarge)),
	on("ejected SRP_LOGIN_REQ because ", `(?:out of memory|no memory|creating a new|enabling RTR failed)`, refusal(targetResources)),
	on("sending SRP_LOGIN_REQ response failed", ``, refusal(targetResources)),
	on("Rejecting login with reason ", `(0x[0-9a-f]{1,8}|0)\b`, (*Log).refuseWithCode),
	on("Translating pkey ", `(0x[0-9a-f]{1,4}) failed`, (*Log).unknownPKey),
	on("failed to create queue pair", ` with sq_size = \d+ `+errno+` - retrying`, harmless(smallerQP)),
	on("failed to create queue pair", ` with sq_size = \d+ `+errno, refusal(targetResources)),
	on("failed to create CQ cqe", ``, refusal(targetResources)),
	on("Create QP type 2 failed", ``, harmless(smallerQP)),
	on("Relogin - closed existing channel", ``, harmless("a client has logged in again, and its old connection goes")),

	// The target, once a client is in.
	on("failed with status ", `5\b`, harmless(flushed)),
	on("failed for ioctx ", `\S+ with status 5\b`, harmless(flushed)),
	on("failed with status ", `1[23]\b`, alone(retriesExhausted)),
	on("received unsupported SRP_CMD request type", ``, alone(externalSG)),
	on("parsing SRP descriptor table failed", ``, alone(externalSG)),
	on("IB send queue full", ``, alone(sendQueueFull)),
	on("Detected NON_EXISTENT_LUN Access", `(?: for 0x[0-9a-f]+ from (0x[0-9a-f]{32}))?`, (*Log).fence),
	on("Unsupported SCSI Opcode ", `0x[0-9a-f]+`, harmless("the client asks for an optional command, and does without it")),
	on("Note: this is expected if SR-IOV", ``, alone(noDiscovery)),
	on("ib_cm_listen() failed", ``, alone(listenFailed)),
	on("received unrecognized IB event ", `8\b`, alone(cardReset)),
	on("received unrecognized IB event ", `\d`, harmless("ib_srpt logs each event of the card that it has no use for")),
	on("Rounding down aligned max_sectors", ``, harmless("a RAM disk has no limit on its transfer size")),

	// The client's side of a login or a reconnect.
	on("SRP LOGIN ", `(?:from (\S+) to (\S+) )?REJECTED, reason (0x[0-9a-f]{8})`, (*Log).rejected),
	on("SRP_LOGIN_REJ: requested", ` max_it_iu_len too large`, attempt(requestTooLarge)),
	on("REJ reason: stale connection", ``, attempt(staleConnection)),
	on("REJ reason ", `(0x[0-9a-f]{1,8})\b`, (*Log).rejectedByCM),
	on("Got failed path rec", ` status (-\d{1,5})`, (*Log).pathFailed),
	on("Path record query failed", `(?:: sgid `+wideID+`, dgid `+wideID+`, pkey (0x[0-9a-f]{1,4}))?`, (*Log).pathQueryFailed),
	on("Sending CM REQ failed", ``, attempt(unreachable)),
	on("Path resolution failed", ``, attempt(unreachable)),
	on("Resolving address ", destination+` failed`, (*Log).unresolved),
	on("No route available from ", `\S+ to `+destination, (*Log).unresolved),
	on("MR pool allocation failed", ``, attempt(clientResources)),
	on("FR pool allocation failed", ``, attempt(clientResources)),
	on("fmr_create failed for FMR", ``, alone(clientResources)),
	on("ib_alloc_mr() failed. Try", ``, attempt(clientResources)),
	on("QP creation failed for dev ", `\S+ -2\b`, attempt(notInPartition)),
	on("QP creation failed for dev ", ``, (*Log).noQueuePair),
	on("Already connected to target port", ``, alone(duplicate)),
	on("ib_srp: Connection ", `(\d{1,4})/(\d{1,4}) (?:to \[?([0-9a-f.:]+)\]? )?failed`, (*Log).loginFailed),
	on("ib_srp: REJ received", ``, harmless("every refusal starts so, and the next line has the reason")),
	on("Sending CM DREQ failed", ``, harmless(aftermath)),
	on("SRP.T10:", `[0-9A-F]{16}`, (*Log).loggedIn),
	on("new target: id_ext ", `\S+ ioc_guid \S+(?: pkey ([0-9a-f]{4}) service_id \S+)?(?: sgid (\S+))?(?: (dgid|dest) `+destination+`)?`, (*Log).newTarget),
	on("Direct-Access ", ``, ifSRP((*Log).diskArrived)),
	on("Attached SCSI disk", ``, ifSRP((*Log).diskArrived)),
	on("using immediate data", ``, harmless(goodLogin)),
	on("Optimal transfer size ", `\d+ (?:logical blocks >|bytes (?:not|<))`, harmless("the disk offers more than the client can use, and the client ignores that")),

	// The client, once it is in.
	on("DREQ received - connection closed", ``, inSession(closedByTarget)),
	on("ib_srp: received DREQ", ``, inSession(closedByTarget)),
	on("ib_srp: connection closed", ``, harmless(aftermath)),
	on("ib_srp: failed ", `\w+(?: \w+)? status (?:[a-zA-Z -]+ \()?1[23]\b`, broken(retriesExhausted)),
	on("ib_srp: failed ", `\w+(?: \w+)? status`, broken(linkLost)),
	on("fast_io_fail_tmo expired", ` for SRP \S+ / (host\d{1,9})`, timer(linkLost)),
	on("dev_loss_tmo expired", ` for SRP \S+ / (host\d{1,9})`, timer(portRemoved)),
	on("SRP abort called", ``, (*Log).timedOut),
	on("SRP reset_device called", ``, harmless(routineReset)),
	on("Power-on or device reset occurred", ``, ifSRP(harmless(routineReset))),
	on("SRP reset_host called", ``, (*Log).timedOut),
	on("SCSI scan failed - removing", ``, (*Log).timedOut),
	on("Device offlined - not ready", ``, ifSRP((*Log).timedOut)),
	on("Logical unit not supported", ``, ifSRP(inSession(diskGone))),
	on("reconnect attempt ", `\d+ failed `+errno, reconnectFailed(linkLost)),
	on("ib_srp: reconnect failed ", errno, reconnectFailed(portRemoved)),
	on("ib_srp: reconnect succeeded", ``, (*Log).reconnected),
	on("Out of MRs (mr_per_cmd", ``, inSession(clientResources)),
	on("non-flush error status", ``, harmless("Soft-RoCE notes each request that fails, and SRP's own lines say what came of it")),
	on("scsi_internal_device_block(", `[\d:]+\) failed`, harmless("a race in the kernel as the port goes away, and not why it went")),

	// The host.
	on("Read-error on swap-device", ``, alone(pagesLost)),
	on("Write-error on swap-device", ``, alone(swapWriteFailed)),
	on("swapoff invoked oom-killer", ``, alone(swapoffKilled)),
	on("Killed process ", `\d+ \(swapoff\)`, alone(swapoffKilled)),
	on("cannot create duplicate filename", ` '/class/infiniband_srp/`, alone(renameRace)),
	on("timed out (go bit not cleared)", ``, alone(cardReset)),
	on("device is going to be reset", ``, alone(cardReset)),
	on("mlx4_ib_handle_catas_error", `(?:: \w+)? was started`, alone(cardReset)),
	on("device's health compromised", ``, alone(cardReset)),
	on("Linux version ", `\d`, (*Log).booted),
}
