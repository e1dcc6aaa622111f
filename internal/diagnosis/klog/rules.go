package klog

import (
	"regexp"
	"slices"
)

// rule is a kind of kernel message: its first words, a pattern for the rest, and what it tells.
type rule struct {
	words string
	rest  func() *regexp.Regexp
	tell  func(*Log, line)
	// atTarget is set for a message of the target's, whose times need not fit the client's.
	atTarget bool
}

func on(words, rest string, tell func(*Log, line)) rule {
	return rule{words: words, rest: lazy("^" + rest), tell: tell}
}

func ofTheTarget(rules ...rule) []rule {
	for i := range rules {
		rules[i].atTarget = true
	}
	return rules
}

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
	debugging    = "ib_srpt logs this step of every login while its debugging is on"
	adjusted     = "the driver has fitted a setting to its limits, and goes on"

	bootWords = "Linux version "
	// channel is the name of a connection at the target: the client's GUID or an IP address, and a queue pair's number.
	channel     = `(\S+)-\d+`
	completion  = `\S+ (?:failed )?with status (\d{1,2})\b`
	rdmaModules = `\b(?:ib_|rdma_|iw_cm|mlx[45]_|scsi_transport_srp|target_core)\w*: $`
)

// The first rule that matches has the line. Older kernels' wordings are here too, and SCST's.
// A message of ib_srp or ib_srpt that has no rule is reported as not understood; see unread.go.
var rules = slices.Concat(targetRules, clientRules, hostRules)

var targetRules = ofTheTarget(
	// A login.
	on("Received SRP_LOGIN_REQ with i_port_id ", wideID+`,(?: t_port_id `+wideID+` and it_iu_len \d+ on port \d+ \(guid=`+wideID+`\)(?:; pkey (0x[0-9a-f]{1,4}))?)?`, (*Log).request),
	on("Rejected login for initiator ", `(\S+): ret = -13\b`, (*Log).refuseInitiator),
	on("Rejected login for initiator ", `\S+: ret = -\d`, refusal(targetResources)),
	on("Rejected login because no ACL", ` has been configured yet for initiator (\w+)`, (*Log).refuseInitiator),
	on("ejected SRP_LOGIN_REQ because ", `(?:the )?target (?:port )?(?:(\w[\w.:-]{0,63}) )?(?:\([\w.-]+\) )?(?:has not yet been|is not) enabled`, (*Log).refusePort),
	on("ejected SRP_LOGIN_REQ because ", `it has an invalid target port identifier`, refusal(wrongService)),
	on("ejected SRP_LOGIN_REQ because ", `its length \(\d+ bytes\) is out of range(?: \(\d+ \.\. \d+\))?`, refusal(requestTooLarge)),
	on("ejected SRP_LOGIN_REQ because ", `(?:out of memory|no memory|creating a new|enabling RTR failed)`, refusal(targetResources)),
	on("sending SRP_LOGIN_REQ response failed", ``, refusal(targetResources)),
	on("Rejecting login with reason ", `(0x[0-9a-f]{1,8}|0)\b`, (*Log).refuseWithCode),
	on("Received CM REP error for ch ", channel, (*Log).abandoned),
	on("Received CM REJ for ch ", channel, (*Log).abandoned),
	on("Translating pkey ", `(0x[0-9a-f]{1,4}) failed`, (*Log).unknownPKey),
	on("failed to create queue pair", ` with sq_size = \d+ `+errno+` - retrying`, harmless(smallerQP)),
	on("failed to create queue pair", ` with sq_size = \d+ `+errno, refusal(targetResources)),
	on("failed to create CQ cqe", ``, refusal(targetResources)),
	on("Create QP type 2 failed", ``, harmless(smallerQP)),
	on("kernel thread ib_srpt_compl", ``, harmless("old kernels start and stop a thread for each login")),
	on("Target login info: ", ``, harmless(debugging)),
	on("registering src addr ", ``, harmless(debugging)),
	on("Establish connection sess=", ``, harmless(debugging)),
	on("Relogin - closed existing channel", ``, harmless("a client has logged in again, and its old connection goes")),

	// Once a client is in.
	on("for ioctx ", completion, (*Log).completed),
	on("for idx ", completion, (*Log).completed),
	on("Closing channel ", channel+` because target`, alone(portShut)),
	on("Received DREQ and sent DREP", ``, harmless(aftermath)),
	on("Received CM DREP message", ``, harmless(aftermath)),
	on("Received CM TimeWait exit", ``, harmless(aftermath)),
	on("Received CM DREQ ERROR event", ``, harmless(aftermath)),
	on("Received CM MRA event", ``, harmless("the client has asked for more time to answer")),
	on("received unsupported SRP_CMD request type", ``, alone(externalSG)),
	on("parsing SRP descriptor table failed", ``, alone(externalSG)),
	on("IB send queue full", ``, alone(sendQueueFull)),
	on("Detected NON_EXISTENT_LUN Access", `(?: for 0x[0-9a-f]+ from (0x[0-9a-f]{32}))?`, (*Log).fence),
	on("Unsupported SCSI Opcode ", `0x[0-9a-f]+`, harmless("the client asks for an optional command, and does without it")),
	on("Note: this is expected if SR-IOV", ``, alone(noDiscovery)),
	on("ib_cm_listen() failed", ``, alone(listenFailed)),
	on("ib_create_cm_id() failed", ``, alone(listenFailed)),
	on("MAD registration failed for ", ``, alone(listenFailed)),
	on("srpt_add_one(", `\S+\) failed`, alone(listenFailed)),
	on("RDMA/CM ID ", `(?:creation|to address \S+) failed`, alone(bindFailed)),
	on("rdma_listen() failed", ``, alone(bindFailed)),
	on("for kernel module parameter srp", ``, alone(moduleOption)),
	on("received unrecognized IB event ", `8\b`, alone(cardReset)),
	on("received unrecognized IB event ", `(?:[4569]|1[0-35-8])\b`, harmless("ib_srpt logs each event of the card that it has no use for")),
	on("Rounding down aligned max_sectors", ``, harmless("a RAM disk has no limit on its transfer size")),
)

var clientRules = []rule{
	// The line that was written to add_target.
	on("unknown parameter or missing value '", `(\w{0,32})`, (*Log).optionRefused),
	on("ib_srp: bad ", `(maximum initiator to target IU size|channel count|[\w ]{1,32}?)(?: parameter| value| '| \d|$)`, (*Log).optionRefused),
	on("ib_srp: invalid ", `(\w{1,32}) parameter`, (*Log).optionRefused),
	on("ib_srp: unknown ", `(IO class) parameter`, (*Log).optionRefused),
	on("match_int() failed for ", `([\w ]{1,32}) parameter`, (*Log).optionRefused),
	on("target creation request is missing ", `(?:parameter '(\w{1,32}))?`, (*Log).optionRefused),
	on("ib_srp: Clamping ", ``, harmless(adjusted)),
	on("Bumping up indirect_sg_entries", ``, harmless(adjusted)),
	on("ib_srp: cmd_per_lun = ", `\d+ > queue_size`, harmless(adjusted)),
	on("limiting sg_tablesize to cmd_sg_cnt", ``, harmless(adjusted)),
	on("srp_sg_tablesize is deprecated", ``, harmless(adjusted)),
	on("Topspin/Cisco ", ``, harmless("ib_srp allows for a quirk of that maker's targets")),

	// A login or a reconnect.
	on("SRP LOGIN ", `(?:from (\S+) to (\S+) )?REJECTED, reason (0x[0-9a-f]{8})`, (*Log).rejected),
	on("SRP_LOGIN_REJ: requested", ` max_it_iu_len too large`, attempt(requestTooLarge)),
	on("REJ reason: stale connection", ``, attempt(staleConnection)),
	on("REJ reason ", `(0x[0-9a-f]{1,8})\b`, (*Log).rejectedByCM),
	on("REJ reason: IB_CM_REJ_", ``, attempt(loginFailed)),
	on("giving up on stale connection", ``, attempt(staleConnection)),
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
	on("ib_srp: REJ received", ``, (*Log).rejecting),
	on("Sending CM DREQ failed", ``, harmless(aftermath)),
	on("Sending CM DREP failed", ``, harmless(aftermath)),
	on("SRP.T10:", `[0-9A-F]{16}`, (*Log).loggedIn),
	on("new target: id_ext ", `\S+ ioc_guid \S+(?: pkey ([0-9a-f]{4}) service_id \S+)?(?: sgid (\S+))?(?: (dgid|dest) `+destination+`)?`, (*Log).newTarget),
	on("Direct-Access ", ``, ifSRP((*Log).diskArrived)),
	on("Attached SCSI disk", ``, ifSRP((*Log).diskArrived)),
	on("using immediate data", ``, (*Log).accepts),
	on("Optimal transfer size ", `\d+ (?:logical blocks >|bytes (?:not|<))`, harmless("the disk offers more than the client can use, and the client ignores that")),

	// Once it is in.
	on("Got target logout request", ``, inSession(closedByTarget)),
	on("DREQ received - connection closed", ``, inSession(closedByTarget)),
	on("ib_srp: received DREQ", ``, inSession(closedByTarget)),
	on("ib_srp: connection closed", ``, harmless(aftermath)),
	on("ib_srp: failed ", `\w+(?: \w+)? status (?:[a-zA-Z -]+ \()?(\d{1,2})\b`, (*Log).broken),
	on("Failed to map data (-12)", ``, inSession(clientResources)),
	on("Failed to map data (", ``, inSession(commandFailed)),
	on("Could not fit S/G list into SRP_CMD", ``, inSession(commandFailed)),
	on("ib_srp: Send failed", ``, inSession(commandFailed)),
	on("Queueing INV WR for rkey", ``, inSession(commandFailed)),
	on("Sending SRP abort for tag", ``, harmless("it follows each `SRP abort called`")),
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
	on("FAILED Result: ", ``, (*Log).diskFailed),
	on("rejecting I/O to ", ``, (*Log).diskFailed),
	on("timing out command, waited", ``, (*Log).diskFailed),
	on(" error, dev ", `(sd[a-z]+)\b`, (*Log).diskFailed),

	// ib_srp logs these without its name.
	on("Null scmnd for RSP", ``, alone(notUnderstood)),
	on("Received tsk mgmt response too late", ``, alone(notUnderstood)),
	on("dropping truncated sense data", ``, alone(notUnderstood)),
	on("FR is not supported", ``, harmless(adjusted)),
}

var hostRules = []rule{
	on("disagrees about version of symbol", ``, ifFrom(rdmaModules, alone(moduleMismatch))),
	on("Unknown symbol ", ``, ifFrom(rdmaModules, alone(moduleMismatch))),
	on("blocked for more than ", `\d+ seconds`, (*Log).taskHung),
	on("do_swap_page+0x", ``, (*Log).inSwapCode),
	on("shmem_swapin_", `\w+\+0x`, (*Log).inSwapCode),
	on("swap_read", `(?:page|_folio)\w*\+0x`, (*Log).inSwapCode),
	on("swap_writepage", `\w*\+0x`, (*Log).inSwapCode),
	on("WC error: ", `(\d{1,2}),`, (*Log).completed),
	on("Read-error on swap-device", ``, alone(pagesLost)),
	on("Write-error on swap-device", ``, alone(swapWriteFailed)),
	on("swapoff invoked oom-killer", ``, alone(swapoffKilled)),
	on("Killed process ", `\d+ \(swapoff\)`, alone(swapoffKilled)),
	on("cannot create duplicate filename", ` '/class/infiniband_srp/`, alone(renameRace)),
	on("timed out (go bit not cleared)", ``, (*Log).cardFailed),
	on("device is going to be reset", ``, (*Log).cardFailed),
	on("mlx4_ib_handle_catas_error", `(?:: \w+)? was started`, (*Log).cardFailed),
	on("device's health compromised", ``, (*Log).cardFailed),
	on("Fatal error ", `\d+ detected`, (*Log).cardFailed),
	on("Internal error detected", ``, ifFrom(`mlx4`, (*Log).cardFailed)),
	on("health recovery ", `(?:failed|flow)`, (*Log).cardFailed),
	on("PCI slot is unavailable", ``, ifFrom(`mlx5`, (*Log).cardFailed)),
	on("Driver is in error state", ``, ifFrom(`mlx5`, (*Log).cardFailed)),
	on(bootWords, `\d`, (*Log).booted),
}
