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
	reconnectRefused
	diskGone
	cardReset
	moduleMismatch
	moduleOption
	swapoffKilled
	pkeyIgnored
	notInPartition
	externalSG
	reconnectLoop
	cardError
	badLoginLine
	noACL
	wrongService
	requestTooLarge
	portDisabled
	clientResources
	targetResources
	sendQueueFull
	listenFailed
	bindFailed
	renameRace
	vagueRefusal
	noListener
	loginIncomplete
	transferFailed
	commandFailed
	portRemoved
	retriesExhausted
	linkLost
	managerSilent
	pathFailed
	unreachable
	loginFailed
	pathFailedAgain
	portShut
	closedByTarget
	stuckOnSwap
	swapWriteFailed
	staleConnection
	notUnderstood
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
	askBoth   = "on the client, run `ramswap-client doctor`, which checks its port; " + askTarget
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
	reconnectRefused: {fault.ReconnectRefused, report.Error,
		"{target} refused a reconnect and later took one. The reason is not in this text, so it may have restarted, which empties a RAM disk",
		"give `explain` the whole of `journalctl -k`, unfiltered, since `grep ib_srp` drops the line with the reason; the target's `uptime` tells too",
		[]string{"the target restarted, and the swap's contents are gone", "it refused for another reason, and the disk is whole"}},
	moduleMismatch: {fault.ModuleMissing, report.Error,
		"an SRP or RDMA module cannot be loaded, since it was built against another ib_core than the one that runs, as after installing a vendor's OFED",
		"`modinfo -n ib_core ib_srp ib_srpt` shows where each comes from; remove the vendor's modules, or install its SRP modules too, and reboot", nil},
	moduleOption: {fault.ModuleMissing, report.Error,
		"ib_srpt cannot be loaded, since one of its options is out of range",
		"correct the option that the line names, where `grep -r ib_srpt /etc/modprobe.d` finds it", nil},
	cardError: {fault.CardError, report.Error,
		"the card, the driver or the IOMMU of the host that logged this refused a request{status}; a cable does not cause that",
		"look for IOMMU faults and the card's own lines just before, and compare the firmware in `ibstat` with its maker's latest",
		[]string{"the IOMMU blocked the card", "a fault in the card's firmware or driver", "Soft-RoCE on Linux 6.1 had to resend a packet"}},
	badLoginLine: {fault.BadLoginLine, report.Error,
		"the kernel refused the line that was written to add_target{option}, so no login was tried",
		"correct that line; `ramswap-client check` prints the one that ramswap writes", nil},
	bindFailed: {fault.NoListener, report.Error,
		"ib_srpt could not listen for logins by IP address, most often since another service has that RDMA port number",
		"`rdma resource show cm_id` lists the listeners; or set another rdma_cm_port", nil},
	loginIncomplete: {fault.LoginIncomplete, report.Error,
		"the login of {client} never completed: {target} accepted it, but the client did not confirm that",
		"run `ramswap-client explain` on the client's log of the same moment",
		[]string{"the target's answers do not reach the client, as behind a firewall or across partitions", "the client gave up, or its port is broken"}},
	transferFailed: {fault.TransferFailed, report.Error,
		"a transfer failed{status}, and not by the cable: the other host's card refused it, or answered wrongly",
		"run `explain` on the other host's log of the same moment",
		[]string{"the other host had freed or not yet registered that memory", "its IOMMU blocked its card", "it was closing the connection"}},
	commandFailed: {fault.TransferFailed, report.Error,
		"the client could not hand a command for {target} to its card{status}, so that command failed",
		"look for IOMMU faults and the card's own lines just before", nil},
	portShut: {fault.ClosedByTarget, report.Warning,
		"a port of the target was disabled, which closed its sessions",
		"if nobody meant that, run `ramswap-target apply`", nil},
	stuckOnSwap: {fault.StuckOnSwap, report.Warning,
		"a program is stuck waiting for swap, and the lines do not say for which device",
		"`swapon --show` lists the devices, and `ramswap-client status` says whether one of ramswap's is stalled", nil},
	notUnderstood: {fault.NotUnderstood, report.Warning,
		"some lines from SRP, RDMA, the card or swap are not understood, and may tell of a fault",
		"read them, and the other host's log of the same moment", nil},
	diskGone: {fault.DiskGone, report.Error,
		"{client} asked for a disk that {target} no longer has, as after a restart or a forced removal, so its pages are gone",
		"`ramswap-client status` lists the units to restart", nil},
	cardReset: {fault.CardReset, report.Error,
		"the RDMA card of the host that logged this has hung or failed, which ends every connection on it; SRP only reports that, and is not at fault",
		"check the card's cooling and slot, and compare the firmware in `ibstat` with its maker's latest", nil},
	swapoffKilled: {fault.SwapoffKilled, report.Error,
		"swapoff ran out of memory, so the kernel killed it, or a program at its memory limit; while the swap is still on, its disk must stay",
		"stop programs or add other swap, then run `ramswap-client down`, which checks first that the pages fit", nil},
	pkeyIgnored: {fault.PKeyMismatch, report.Error,
		"the login to {target} used {partition} and worked, but the target answers in the first partition of its table, so every command times out",
		"put the target's port in that partition, or log in with pkey = \"0xffff\"; `ramswap-target doctor` prints the lines for opensm",
		[]string{"the target's port is not in the partition", "the target is SCST or an old kernel, and uses only its first P_Key"}},
	notInPartition: {fault.PKeyMismatch, report.Error,
		"{client} is not in {partition}",
		"add it in the subnet manager's partitions.conf, or correct pkey; `ramswap-client doctor` prints the lines", nil},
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
		"log in with fewer channels, as with ch_count=4; " + askTarget, nil},
	sendQueueFull: {fault.TargetResources, report.Error,
		"the target's send queue overflowed, which drops an answer",
		"put it back to its default: `echo 4096 | tee /sys/kernel/config/target/srpt/*/*/attrib/srp_sq_size`", nil},
	listenFailed: {fault.NoListener, report.Error,
		"ib_srpt could not listen on a card, and dropped it, so that card takes no login",
		askTarget, []string{"the service GUID starts with 02, or another listener has it", "the card's driver could not describe one of its ports"}},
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
		"look for symbol errors with `perfquery` on both hosts; " + askBoth,
		[]string{"a poor cable or port", "the other host crashed or lost its link", "lost packets on RoCE without flow control"}},
	linkLost: {fault.LinkLost, report.Error,
		"the link to {target} was lost, and these lines do not say which end failed. Under ramswap I/O waits, and an outage alone loses no page; by hand, swap I/O fails",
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
