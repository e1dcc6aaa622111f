package klog

import (
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// kind is one reading of some lines. Several may share a cause. The worst comes first.
type kind int

const (
	pagesLost kind = iota
	targetRestarted
	diskGone
	cardReset
	swapoffKilled
	pkeyIgnored
	notInPartition
	externalSG
	reconnectLoop
	noACL
	wrongService
	requestTooLarge
	portDisabled
	clientResources
	targetResources
	sendQueueFull
	listenFailed
	renameRace
	vagueRefusal
	noListener
	portRemoved
	retriesExhausted
	linkLost
	managerSilent
	pathFailed
	unreachable
	loginFailed
	pathFailedAgain
	closedByTarget
	swapWriteFailed
	staleConnection
	duplicate
	noDiscovery
)

// meaning's texts may have the placeholders of Case.fill.
type meaning struct {
	cause       fault.Cause
	severity    report.Severity
	reason, fix string
	possible    []string
}

const (
	askTarget = "on the target, run `ramswap-target doctor`"
	declare   = askTarget + ", and if this client is not declared there, {add}"
	askBoth   = "run `ramswap-client doctor` and `ramswap-target doctor`, which check each host's own port"
)

var whyLinksFail = []string{"the client's port or cable", "the target's port or cable", "the target is down or restarting", "a switch between them"}

var meanings = [...]meaning{
	pagesLost: {fault.PagesLost, report.Error,
		"pages could not be read back from a swap device, and each program that touches one dies of SIGBUS",
		"`lsblk` names the device with those numbers, and `ramswap-client status` the units to restart", nil},
	targetRestarted: {fault.TargetRestarted, report.Error,
		"{target} came back with no SRP listener at first, as after a restart, and the kernel then reconnected unasked. " +
			"A restart empties a RAM disk, so the swap's contents are gone",
		"under ramswap, `ramswap-client status` lists the units that lost pages; swap made by hand now reads zeros, so reboot the client",
		[]string{"the target restarted", "only its listener or its RDMA device was away, and the disk is whole; its `uptime` tells"}},
	diskGone: {fault.DiskGone, report.Error,
		"{client} asked for a disk that {target} no longer has, as after a restart or a forced removal, so its pages are gone",
		"`ramswap-client status` lists the units to restart", nil},
	cardReset: {fault.CardReset, report.Error,
		"the RDMA card hung and was reset, which ends every connection on it; SRP only reports that, and is not at fault",
		"check the card's cooling and slot, and compare the firmware in `ibstat` with its maker's latest", nil},
	swapoffKilled: {fault.SwapoffKilled, report.Error,
		"swapoff ran out of memory, so the kernel killed it, or a program at its memory limit; while the swap is still on, its disk must stay",
		"stop programs or add other swap, then run `ramswap-client down`, which checks first that the pages fit", nil},
	pkeyIgnored: {fault.PKeyMismatch, report.Error,
		"the login to {target} used {partition} and worked, but the target answers in the first partition of its table, so every command times out",
		"put the target's port in that partition, as `ramswap-target doctor` shows, or log in with pkey = \"0xffff\"",
		[]string{"the target's port is not in the partition", "the target is SCST or an old kernel, and uses only its first P_Key"}},
	notInPartition: {fault.PKeyMismatch, report.Error,
		"{client} is not in {partition}",
		"add it in the subnet manager's partitions.conf, as `ramswap-client doctor` shows, or correct pkey", nil},
	externalSG: {fault.ExternalSG, report.Error,
		"a client sends scatter-gather lists outside its commands (allow_ext_sg=1), which the target cannot parse",
		"on the client, remove allow_ext_sg wherever `grep -r allow_ext_sg /etc` finds it, and log in again", nil},
	reconnectLoop: {fault.ReconnectLoop, report.Error,
		"the connection to {target} breaks as soon as it is remade, so \"reconnect succeeded\" is not health",
		"put back the defaults of the options that `grep -r ib_srp /etc/modprobe.d` finds; if there are none, read the target's log",
		[]string{"the client's driver fails to register memory", "the target drops each connection", "two hosts log in under one ID", "a flapping link"}},
	noACL: {fault.ACLMismatch, report.Error,
		"{target} has no ACL for {client}",
		"on the target, run {add}", nil},
	wrongService: {fault.WrongServiceGUID, report.Error,
		"{service} is not the service GUID of {target}",
		"on the client, add the output of `ramswap-target client-config` again; " +
			"by hand, id_ext and ioc_guid must both be the target's /sys/module/ib_srpt/parameters/srpt_service_guid", nil},
	requestTooLarge: {fault.RequestTooLarge, report.Error,
		"{target} takes smaller requests than the login asks for; cmd_sg_entries and max_imm_data set that size",
		"on the client, lower cmd_sg_entries to 128 or less and put back the default of max_imm_data: `grep -rE 'cmd_sg_entries|max_imm_data' /etc`; " +
			"on the target, put back ib_srpt's srp_max_req_size", nil},
	portDisabled: {fault.PortNotEnabled, report.Error,
		"{client} tried to log in to {target}, and that port is not enabled; the line says nothing of the target's other ports",
		askTarget + "; if the exports are on another port, log in to that one", nil},
	clientResources: {fault.CardLimits, report.Error,
		"the client's card has run out of memory registrations or queue entries, which grow with max_sect, queue_size and the number of channels and paths",
		"lower those wherever `grep -rE 'max_sect|queue_size|ch_count' /etc/srp_daemon.conf /etc/modprobe.d` finds them; ramswap's own logins fit the card", nil},
	targetResources: {fault.TargetResources, report.Error,
		"{target} lacked the memory or the queue pairs for a login{channels}",
		"log in with fewer channels, as with ch_count=4, and " + askTarget, nil},
	sendQueueFull: {fault.TargetResources, report.Error,
		"the target's send queue overflowed, which drops an answer",
		"put it back to its default: `echo 4096 | tee /sys/kernel/config/target/srpt/*/*/attrib/srp_sq_size`", nil},
	listenFailed: {fault.NoListener, report.Error,
		"ib_srpt could not listen on a card, and dropped it; a service GUID that starts with 02 does that",
		askTarget, nil},
	renameRace: {fault.DeviceRenamed, report.Error,
		"a device was renamed at boot, its SRP directory kept the old name, and the next device that got that name has none",
		"boot Linux 5.2 or later; until then, `modprobe -r ib_srp && modprobe ib_srp` while nothing is logged in", nil},
	vagueRefusal: {fault.PortNotEnabled, report.Error,
		"{target} refused the login with 0x10001: most likely that port is not enabled, but only the target's log can tell",
		declare,
		[]string{"the port that was addressed is not enabled", "the target is out of memory or queue pairs", "no ACL matches, if the target's kernel is old"}},
	noListener: {fault.NoListener, report.Error,
		"nothing listens for this SRP login at {target}",
		declare,
		[]string{"ib_srpt is not loaded yet", "the service_id is wrong", "rdma_cm_port is unset or differs", "the card's port 1 is Ethernet"}},
	portRemoved: {fault.LinkLost, report.Error,
		"the link to {target} stayed down until the kernel gave up and removed the port, with its disks; these lines do not say which end failed",
		askBoth + "; swap that was on such a disk stays stuck until a reboot", whyLinksFail},
	retriesExhausted: {fault.LinkLost, report.Error,
		"the other end stopped acknowledging packets (status 12 or 13, retries exhausted)",
		"look for symbol errors with `perfquery` on both hosts, and " + askBoth,
		[]string{"a poor cable or port", "the other host crashed or lost its link", "lost packets on RoCE without flow control"}},
	linkLost: {fault.LinkLost, report.Error,
		"the link to {target} was lost, and these lines do not say which end failed. Under ramswap I/O waits and no page is lost; by hand, swap I/O fails",
		askBoth, whyLinksFail},
	managerSilent: {fault.NoManager, report.Error,
		"no subnet manager answered when {client} asked for a path to {target}{status}, so the target never saw the login",
		"check with `sminfo` that there is one; `ramswap-client doctor` gives the commands that keep opensm running",
		[]string{"the subnet manager hangs, or ran on a host that is away", "the client's own port is down"}},
	pathFailed: {fault.PathLookupFailed, report.Error,
		"{client} was told that there is no path to {target} in {partition}{status}, so the target never saw the login",
		"try again in 30 s; then run `ramswap-client doctor`, which asks the subnet manager and tells the causes apart",
		[]string{"the fabric is still coming up", "the subnet manager has died, and its host runs on", "the target's port is down", "the GID is wrong", "the target is not in the partition", "both ports are limited members"}},
	unreachable: {fault.Unreachable, report.Error,
		"{target} does not answer",
		"check that it is up and cabled, and has an RDMA port on that network; `ramswap-client doctor` gives a test of the link", nil},
	loginFailed: {fault.Failed, report.Error,
		"the login to {target} failed, and this log does not say why{status}",
		"run `ramswap-target explain` on the target's log of the same moment", nil},
	pathFailedAgain: {fault.PathLookupFailed, report.Warning,
		"while the link was down, {manager} for {target}{status}; that follows from the outage, whichever end failed",
		"run `ibstat` on both hosts, and `sminfo`",
		[]string{"the client's own port is down", "the subnet manager is away, as when it runs on the target", "the target's port is down"}},
	closedByTarget: {fault.ClosedByTarget, report.Warning,
		"{target} ended the connection, and the reason is only in its own log",
		"run `ramswap-target explain` on the target's log of the same moment",
		[]string{"its port was disabled, or the ACL removed", "it saw errors on the link", "another host logged in under the same ID"}},
	swapWriteFailed: {fault.SwapWriteFailed, report.Warning,
		"pages could not be written to a swap device; they stay in RAM, so nothing is lost",
		"`lsblk` names the device with those numbers, and `ramswap-client status` says why", nil},
	staleConnection: {fault.Failed, report.Warning,
		"{target} still had a session from before the client's restart", "wait for the next try", nil},
	duplicate: {fault.SessionExists, report.Info,
		"a login was dropped because that port already has a session to the same service GUID",
		"for a second session, set another initiator_ext on both hosts", nil},
	noDiscovery: {fault.NoDiscovery, report.Info,
		"this port cannot answer discovery, as is usual with SR-IOV; logins work all the same",
		"use `ramswap-target client-config` in place of ibsrpdm", nil},
}
