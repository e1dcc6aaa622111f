//go:build lab

package lab

import (
	"slices"

	"ramswap/lab/internal/rig"
)

// The number in a name is the client's Debian release. A scenario runs with both only where they are known to
// differ: the rescue, reclaim, Soft-RoCE, and systemd's cgroups and inhibitors.
var (
	roce12 = &hosts{name: "roce12", fabric: rig.SoftRoCE, client: rig.Debian12}
	roce13 = &hosts{name: "roce13", fabric: rig.SoftRoCE, client: rig.Debian13, encrypt: true}
	ib12   = &hosts{name: "ib12", fabric: rig.InfiniBand, client: rig.Debian12, encrypt: true, node: poisoned}
	ib13   = &hosts{name: "ib13", fabric: rig.InfiniBand, client: rig.Debian13, node: poisoned}

	// poisoned turns the use of a freed SRP channel into an oops.
	poisoned = rig.Spec{KernelOptions: "slub_debug=P,kmalloc-1k"}

	// large has two channels and huge pages.
	large13 = &hosts{name: "large13", fabric: rig.SoftRoCE, client: rig.Debian13, encrypt: true, node: rig.Spec{MemoryMiB: 768, CPUs: 2}}
	// cards has a target with two ports and a client with two cards, on two subnets.
	cards12 = &hosts{name: "cards12", fabric: rig.InfiniBand, client: rig.Debian12, prepare: pair.manageSecondSubnet,
		store: rig.Spec{Cards: []rig.Card{{1, 2}}}, node: rig.Spec{CPUs: 2, Cards: []rig.Card{{1, 0}, {2}}}}
	// numa has two nodes on each host and, like any large one, a client with memory on both sides of 4 GiB.
	numa13 = &hosts{name: "numa13", fabric: rig.SoftRoCE, client: rig.Debian13, store: rig.Spec{MemoryMiB: 2048, CPUs: 2, TwoNodes: true},
		node: rig.Spec{MemoryMiB: 640, CPUs: 2, TwoNodes: true, QEMU: []string{"-machine", "max-ram-below-4g=160M"}}}

	// Each target of mirror12 has a cable of its own to the client, as where there is no switch.
	mirror12 = &hosts{name: "mirror12", fabric: rig.InfiniBand, client: rig.Debian12,
		node: rig.Spec{Cards: []rig.Card{{1, 2}}}, store2: &rig.Spec{Cards: []rig.Card{{2}}}, copyMiB: mirrorMiB}
	mirror13 = &hosts{name: "mirror13", fabric: rig.SoftRoCE, client: rig.Debian13, store2: &rig.Spec{}, copyMiB: smallMirrorMiB}

	livedIn12 = &hosts{name: "lived-in12", fabric: rig.SoftRoCE, client: rig.Debian12, prepare: pair.moveIn,
		node: rig.Spec{MemoryMiB: 640, Extras: []string{"cluster", "lived-in"}, Interface: "vmbr0"}}
	networkManager13 = &hosts{name: "network-manager13", fabric: rig.SoftRoCE, client: rig.Debian13, prepare: pair.startClusterDaemons,
		node: rig.Spec{MemoryMiB: 576, Extras: []string{"cluster", "network-manager"}}}
	ifupdown12 = &hosts{name: "ifupdown12", fabric: rig.SoftRoCE, client: rig.Debian12, node: rig.Spec{Extras: []string{"ifupdown"}}}
	// newest has AES instructions, without which that kernel's cipher is too slow to emulate. They slow all else down.
	newest    = rig.Spec{Release: rig.Backports, Extras: []string{}, QEMU: []string{"-cpu", "qemu64,-cx16,+aes,+ssse3,+sse4.1"}}
	backports = &hosts{name: "backports", fabric: rig.SoftRoCE, client: rig.Debian13, encrypt: true, store: newest, node: newest}

	previous12 = &hosts{name: "previous12", fabric: rig.SoftRoCE, client: rig.Debian12, encrypt: true, prepare: pair.installPrevious,
		store: rig.Spec{Bare: true}, node: rig.Spec{Bare: true}}
	previousMirror13 = &hosts{name: "previous-mirror13", fabric: rig.SoftRoCE, client: rig.Debian13, prepare: pair.installPrevious,
		store: rig.Spec{Bare: true}, node: rig.Spec{Bare: true}, store2: &rig.Spec{Bare: true}, copyMiB: smallMirrorMiB}
	byHandRoCE12 = &hosts{name: "by-hand-roce12", fabric: rig.SoftRoCE, client: rig.Debian12, unlent: true}
	byHandIB13   = &hosts{name: "by-hand-ib13", fabric: rig.InfiniBand, client: rig.Debian13, unlent: true}
)

// wipeFreedPages turns the use of a deleted session's commands into an oops.
const wipeFreedPages = "init_on_free=1"

// These are for paths, local copies, changes under load and a shared port.
var (
	twoPorts     = []rig.Card{{1, 2}}
	cablesRoCE13 = &hosts{name: "cables-roce13", fabric: rig.SoftRoCE, client: rig.Debian13, unlent: true, prepare: pair.layTwoCables,
		store: rig.Spec{SecondEthernet: true, Cards: twoPorts}, node: rig.Spec{MemoryMiB: smallNodeMiB, SecondEthernet: true, Cards: twoPorts, KernelOptions: wipeFreedPages}}
	cablesIB12 = &hosts{name: "cables-ib12", fabric: rig.InfiniBand, client: rig.Debian12, unlent: true, prepare: pair.layTwoCables,
		store: cablesRoCE13.store, node: cablesRoCE13.node}
	oneSwitch13 = &hosts{name: "one-switch13", fabric: rig.InfiniBand, client: rig.Debian13, unlent: true, store: rig.Spec{Cards: []rig.Card{{1, 1}}}}
	localCopy12 = &hosts{name: "local-copy12", fabric: rig.InfiniBand, client: rig.Debian12, unlent: true,
		node: rig.Spec{MemoryMiB: smallNodeMiB, PartitionsMiB: localPartitions}}
	changes13 = &hosts{name: "changes13", fabric: rig.InfiniBand, client: rig.Debian13, unlent: true,
		node: rig.Spec{MemoryMiB: smallNodeMiB}, store2: &rig.Spec{}, store3: &rig.Spec{}, prepare: pair.manageFromStore3}
	sharedPort13 = &hosts{name: "shared-port13", fabric: rig.SoftRoCE, client: rig.Debian13, unlent: true, node: rig.Spec{Extras: []string{"fio"}}}
	changes12    = &hosts{name: "changes12", fabric: rig.SoftRoCE, client: rig.Debian12, unlent: true, store2: &rig.Spec{}}
)

// These have no ramswap yet. The playbook makes node2 a second client.
var (
	withPython = rig.Spec{Bare: true, Extras: []string{"python"}}
	cluster12  = &hosts{name: "cluster12", fabric: rig.SoftRoCE, client: rig.Debian12, unlent: true,
		store: withPython, node: withPython, store2: &withPython, store3: &withPython}
	guide13 = &hosts{name: "guide13", fabric: rig.InfiniBand, client: rig.Debian13, unlent: true,
		store:  rig.Spec{Bare: true, Extras: tools},
		node:   rig.Spec{Bare: true, Extras: tools, Cards: []rig.Card{{1, 1}}, PartitionsMiB: []int{100}},
		store2: &rig.Spec{Bare: true, Extras: tools}}
)

// These have LXC.
var (
	withLXC      = rig.Spec{Extras: append(slices.Clone(tools), "containers")}
	containers12 = &hosts{name: "containers12", fabric: rig.InfiniBand, client: rig.Debian12, node: withLXC}
	containers13 = &hosts{name: "containers13", fabric: rig.SoftRoCE, client: rig.Debian13, encrypt: true, node: withLXC}
)

// The quick suite's images have no tools, so that a fresh machine builds as little as can be.
var (
	bareRoCE12 = &hosts{name: "bare-roce12", fabric: rig.SoftRoCE, client: rig.Debian12, unlent: true,
		store: rig.Spec{Bare: true}, node: rig.Spec{Bare: true, LookAlikeMiB: storyMiB}}
	// Like most cards, these have a second port with no cable.
	bareIB13 = &hosts{name: "bare-ib13", fabric: rig.InfiniBand, client: rig.Debian13, unlent: true,
		store: rig.Spec{Bare: true, Cards: []rig.Card{{1, 0}}}, node: rig.Spec{Bare: true, Cards: []rig.Card{{1, 0}}, LookAlikeMiB: storyMiB}}
	stock     = rig.Spec{Extras: []string{}}
	stockIB12 = &hosts{name: "stock-ib12", fabric: rig.InfiniBand, client: rig.Debian12, store: stock, node: stock, store2: &stock, copyMiB: mirrorMiB}
)

var quickSuite = slices.Concat(
	bareIB13.meet(event{"the main job", pair.mainJob}),
	bareRoCE12.meet(event{"the main job", pair.mainJob}),
	stockIB12.meet(
		event{"mirror: a target crashes", pair.aTargetOfAMirrorCrashes},
		event{"outage: no free memory", pair.outageOfOneTargetsSwap}),
)

// faultSuite begins with Soft-RoCE, whose scenarios depend most on timing, and ends with short ones, so that the workers finish together.
var faultSuite = slices.Concat(
	cluster12.meet(event{"the playbook", pair.cluster}),
	guide13.only(event{"the guide's commands", pair.followGuide}),
	cards12.only(
		event{"the target's second port, from a second card", pair.secondPortAndCard},
		event{"outage: five random pulls", pair.fivePulls}),
	mirror12.meet(
		event{"both cables", pair.bothCablesOfAMirror},
		event{"each target crashes", pair.eachTargetOfAMirrorCrashes},
		event{"each target reboots", pair.eachTargetOfAMirrorReboots},
		event{"a fill takes turns with paging", pair.fillTakesTurns},
		event{"the only whole copy is lost", pair.lastCopyLostUnderLoad},
		event{"drains", pair.drainCopies},
		event{"boot and shutdown", pair.bootMirror},
		event{"offload: pauses", pair.offloadOnAMirror},
		event{"unequal disks", pair.unequalDisks},
		event{"changes of layout", pair.relayout},
		event{"a disk that a swap has left is used again", pair.reuseLeftDisk}),
	mirror13.meet(
		event{"pulls under paging", pair.pullCopies},
		event{"a second crash during the fill", pair.secondCrash},
		event{"restarts and upgrades", pair.upgradeMirror},
		event{"the marker", pair.marker},
		event{"mdadm", pair.besideMdadm}),
	changes13.meet(event{"grow, mirror, move, unmirror and shrink", pair.growMirrorMoveShrink}),
	localCopy12.meet(event{"a local copy", pair.localCopy}),
	cablesRoCE13.meet(event{"each cable, then both", pair.eachCableThenBoth}),
	cablesIB12.meet(
		event{"each cable, then both", pair.eachCableThenBoth},
		event{"a write on the dead path comes late", pair.lateWriteIsFenced},
		event{"control: with no fence it lands", pair.lateWriteWithoutFence}),
	oneSwitch13.only(event{"two paths from one port", pair.twoPathsFromOnePort}),
	changes12.meet(event{"changes with kills, and bad input", pair.changesWithKills}),
	containers13.meet(
		event{"offload: a service and a container", pair.offloadServiceAndContainer},
		event{"offload: backs off", pair.offloadBacksOff},
		event{"top", pair.whoIsInSwap},
		event{"only and never", pair.onlyAndNever},
		event{"compress: under a limit", pair.compressUnderALimit},
		event{"compress: an outage", pair.compressInAnOutage}),
	containers12.meet(
		event{"offload: a service and a container", pair.offloadServiceAndContainer},
		event{"offload: backs off", pair.offloadBacksOff},
		event{"top", pair.whoIsInSwap},
		event{"only and never", pair.onlyAndNever},
		event{"compress: under a limit", pair.compressUnderALimit},
		event{"compress: an outage", pair.compressInAnOutage}),
	roce13.meet(
		event{"shutdown: tmpfs pages on a lost target", pair.shutDownWithTmpfsOnALostTarget},
		event{"outage: no free memory", pair.outageWithNoFreeMemory},
		event{"outage: the target's cable", pair.targetsCable},
		event{"hold: reclaim gets past the cipher", pair.reclaimPastTheCipher},
		event{"essential: claims come and go", pair.claimsComeAndGo},
		event{"crash: down --force with the target away", pair.forceDownAlone},
		event{"drain: an ordinary reboot", pair.rebootBesideTargetcli},
		event{"shutdown: a full tmp", pair.shutDownFullTmp},
		event{"rollback: of the target", pair.targetRollback}),
	roce13.only(
		event{"port: the target's stops receiving", pair.targetsPortGoesDeaf},
		event{"privacy", pair.keepsItsPages}),
	large13.only(
		event{"outage: an idle channel", pair.pullsWithAnIdleChannel},
		event{"outage: a large host's watermarks", pair.outageOnALargerHost},
		event{"port: bounced with no memory free", pair.bounceUnderPressure},
		event{"port: removed and added", pair.deviceRemovedAndAdded},
		event{"port: returns to a target that was rolled back", pair.portReturnsToOtherPages},
		event{"shutdown: two hosts that lend to each other", pair.shutDownTogether}),
	numa13.only(
		event{"outage: a job is bound to one node", pair.outageOfABoundJob},
		event{"outage: free memory that is kept for devices", pair.outageWithKeptMemory},
		event{"placement of the disks", pair.placement}),

	roce12.only(
		event{"port: the client's stops receiving", pair.clientsPortGoesDeaf},
		event{"monitoring", pair.monitoring},
		event{"outage: right after a short stall", pair.pullAfterAShortStall},
		event{"control: no rescue freezes", pair.freezesWithoutRescue},
		event{"devices: targetcli", pair.besideTargetcli},
		event{"devices: late", pair.deviceLate},
		event{"devices: removed and added", pair.deviceReplaced},
		event{"devices: renamed", pair.deviceRenamed},
		event{"a clone of the client", pair.clone},
		event{"lending: the interface goes down and up", pair.targetInterfaceBounces},
		event{"lending: doctor names a broken port", pair.doctorNamesABrokenPort},
		event{"lending: the MAC changes", pair.targetGetsANewMAC},
		event{"lending: the MAC changes during init", pair.macChangesDuringInit},
		event{"lending: a second Soft-RoCE interface", pair.secondSoftRoCE},
		event{"port: bounced with no memory free", pair.bounceUnderPressure},
		event{"doctor: healthy", pair.healthyPair},
		event{"doctor: speed", pair.doctorOnSpeed},
		event{"doctor: no listener", planted(pair.noListener)},
		event{"doctor: cables", planted(pair.cableOut)},
		event{"doctor: srp_daemon", pair.srpDaemonOnRoCE},
		event{"discover", pair.discoversNothingOnRoCE},
		event{"pasted addresses", pair.pastedAddresses}),
	roce12.meet(
		event{"outage: no free memory", pair.outageWithNoFreeMemory},
		event{"outage: the client's cable", pair.clientsCable},
		event{"crash: shutdown with the target away", pair.shutDownAlone},
		event{"rollback: of the target", pair.targetRollback},
		event{"rollback: ahead of the stamp", pair.rollbackAheadOfTheStamp},
		event{"rollback: with nothing written since", pair.harmlessRollback},
		event{"upkeep: hibernation", pair.hibernation},
		event{"tuning: overrides", pair.overrides},
		event{"tuning: bench", pair.bench},
		event{"doctor: wrong service GUID", planted(pair.wrongServiceGUID)},
		event{"doctor: ib_srp missing", planted(pair.moduleMissing)},
		event{"doctor: host settings", planted(pair.hostSettings)},
		event{"add of a login line", pair.addsALoginLine}),

	ib12.only(
		event{"manager: a login is interrupted while it is silent", pair.interruptedLogin},
		event{"manager: runs on the client, with no memory free", pair.managerOnTheClient},
		event{"manager: hands out new LIDs", pair.newLIDs},
		event{"partitions", pair.partitions},
		event{"login by IPoIB address", pair.loginByIPoIB},
		event{"port: the client's card is removed and added", pair.cardRemovedAndAdded}),
	ib13.only(
		event{"manager: a login is interrupted while it is silent", pair.interruptedLogin},
		event{"manager: comes late", pair.lateManager},
		event{"manager: dies", planted(pair.deadManager)},
		event{"manager: moves", pair.managerMoves},
		event{"manager: sets another subnet prefix", pair.otherPrefix},
		event{"discover", pair.discovers},
		event{"doctor: srp_daemon", pair.srpDaemonKnocks},
		event{"doctor: cables", planted(pair.infiniBandCables)},
		event{"doctor: no listener", planted(pair.noListenerOnInfiniBand)},
		event{"doctor: a port with no GUID", pair.noPortGUID}),
	ib12.meet(
		event{"outage: the target's cable", pair.targetsCable},
		event{"outage: the owner is killed", pair.outageWithoutOwner},
		event{"outage: give_up_after", pair.giveUp},
		event{"hold: the admin sets sysctls", pair.adminSetsSysctls},
		event{"hold: run is full", pair.outageWithFullRun},
		event{"hold: oomd is watching", pair.outageUnderOomd},
		event{"hold: a login while the last one ends", pair.loginWhileTheLastEnds},
		event{"hold: reclaim gets past the cipher", pair.reclaimPastTheCipher},
		event{"essential: claims come and go", pair.claimsComeAndGo},
		event{"crash: down --force with the target away", pair.forceDownAlone},
		event{"crash: the client is reset", pair.clientReset},
		event{"drain: force", pair.drainByForce},
		event{"drain: refuse_reboot", pair.refuseReboot},
		event{"drain: waits for a slow client", pair.drainWaitsForASlowClient},
		event{"drain: a shutdown ends at drain_limit", pair.shutdownWithAClientThatStays},
		event{"reboot: is refused while it would lose pages", pair.rebootRefusedForASilentClient},
		event{"leaving: down into slower swap", pair.downIntoSlowerSwap},
		event{"shutdown: a full shm", pair.shutDownFullShm},
		event{"upkeep: a broken config", pair.brokenConfig},
		event{"upkeep: restarts", pair.restarts},
		event{"kills: at random moments", pair.killAtRandom}),
	ib13.meet(
		event{"outage: one unit at its limit", pair.outageWithOneLimit},
		event{"outage: plenty of memory", pair.outageAtEase},
		event{"hold: other swap has room", pair.outageWithOtherSwap},
		event{"hold: small services go on", pair.smallServicesGoOn},
		event{"essential: a feeder of any name", pair.feederOfAnyName},
		event{"essential: a name that matches nothing", pair.misspeltEssential},
		event{"crash: the target comes back", pair.targetComesBack},
		event{"crash: shutdown with the target away", pair.shutDownAlone},
		event{"control: a fixed LUN corrupts", pair.corruptsWithFixedLUN},
		event{"drain: and resume", pair.drainAndResume},
		event{"drain: pages that do not fit", pair.drainWithNoRoom},
		event{"drain: a shutdown does not wait for silence", pair.shutdownWithASilentClient},
		event{"reboot: is refused while it would lose pages", pair.rebootRefusedForASilentClient},
		event{"reboot: outlasts the job's timeout", pair.shutdownOutlastsItsTimeout},
		event{"reboot: under a unit that is over its limit", pair.rebootOverALimit},
		event{"rollback: of the client", pair.clientRollback},
		event{"rollback: with nothing written since", pair.harmlessRollback},
		event{"rollback: ahead of the stamp", pair.rollbackAheadOfTheStamp},
		event{"rollback: the gaps between stamps", pair.stampGaps},
		event{"a write that comes late", pair.lateWrite},
		event{"upkeep: down with no room", pair.downWithNoRoom},
		event{"upkeep: pending changes", pair.pendingChanges},
		event{"upkeep: new ports", pair.newPorts},
		event{"upkeep: hibernation", pair.hibernation},
		event{"upkeep: a deleted node", pair.deletedNode},
		event{"guesses: the map is renamed and hidden", pair.mapRenamedAndHidden},
		event{"guesses: stray marks", pair.strayMarks},
		event{"guesses: down by force prints its loss", pair.forcedDownTells},
		event{"guesses: a loss outlasts remove", pair.lossOutlastsRemove},
		event{"tuning: profiles", pair.profiles},
		event{"tuning: a small cgroup", pair.smallCgroup},
		event{"lending: a forced loss is told", pair.forcedLossIsTold},
		event{"lending: a reserve that is not kept", pair.reserveNotKept},
		event{"lending: the root is full or read-only", pair.rootNotWritable},
		event{"doctor: no ACL", planted(pair.noACL)},
		event{"doctor: fe80 ACL", planted(pair.fe80ACL)},
		event{"doctor: wrong service GUID", planted(pair.wrongServiceGUID)},
		event{"doctor: disabled port", planted(pair.disabledPort)},
		event{"doctor: too little RAM", planted(pair.tooLittleRAM)},
		event{"doctor: undeclared", planted(pair.undeclaredClient)}),

	backports.only(event{"the main job", pair.mainJobInBrief}),
	byHandIB13.meet(event{"import, and both reboot", pair.importAndReboot}),
	byHandRoCE12.only(
		event{"import of each kind", pair.importEachKind},
		event{"pieces: a client made of sg3-utils", pair.resizeUnderSG},
		event{"pieces: a fresh disk of several, and lanes", pair.piecesAndLanes}),
	sharedPort13.only(
		event{"targetcli comes first", pair.targetcliComesFirst},
		event{"ramswap comes first", pair.ramswapComesFirst}),
	networkManager13.only(
		event{"outage: the cluster's daemons", pair.daemonsRunThroughOutage},
		event{"shutdown: a large service", pair.shutDownLargeService}),
	previous12.only(
		event{"upgrade: the target first", pair.upgradeTargetFirst},
		event{"upgrade: the client first", pair.upgradeClientFirst},
		event{"upgrade: the old swap is resized", pair.upgradeAndResize},
		event{"pieces: an older client", pair.resizeUnderAnOlderClient},
		event{"reinstall and removal", pair.reinstallAndRemove}),
	previousMirror13.only(event{"upgrade: an encrypted mirror", pair.upgradeEncryptedMirror}),
	livedIn12.only(
		event{"the main job", pair.mainJobLivedIn},
		event{"outage: no free memory", pair.outageLivedIn},
		event{"outage: the cluster's daemons", pair.daemonsRunThroughOutage},
		event{"crash: the target stays away", pair.crashLivedIn},
		event{"shutdown: a large service", pair.shutDownLargeService}),
	ifupdown12.only(
		event{"shutdown: a large service", pair.shutDownLargeService},
		event{"shutdown: allow-hotplug", pair.shutDownHotplugged},
		event{"shutdown: a full tmp", pair.shutDownFullTmp}),
)

// longSuite has what would prove less if it were shorter.
var longSuite = slices.Concat(
	roce12.meet(event{"outage: the client's cable, for 15 minutes", pair.clientsCableLong}),
	ib13.meet(event{"outage: the target's cable, for 15 minutes", pair.targetsCableLong}),
	large13.meet(event{"outage: twenty random pulls", pair.twentyPulls}),
	mirror13.meet(event{"kills: every third step of up and down", pair.killMirror}),
	ib13.meet(
		event{"kills: every step of up and down", pair.killUpAndDown},
		event{"kills: every step of apply", pair.killApply}),
)
