package machine

import (
	"fmt"
	"time"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Why is a reason that has yet to be put into words, since Step may not allocate.
type Why struct {
	Err     *fault.Error
	Wording Wording
	// These fill in the wording.
	Name         string
	Size, Needed size.Bytes
	Length       time.Duration
	// Copy names the member of a mirror that the reason is about, if it stands for the whole swap's.
	Copy string
}

// Wording says how a Why's text is made of its error's. The zero Wording leaves it as it is.
type Wording uint8

const (
	withName Wording = iota + 1
	withLength
	tooSmall
	shrinking
	sameHost
	joinsAgain
	upMends
	noTargetOffers
	staysOn
	staysOnInStall
	hadToGo
	cannotLeave
)

// IsSet reports whether there is a reason at all.
func (w Why) IsSet() bool { return w.Err != nil }

// Cause is "" if there is no reason.
func (w Why) Cause() fault.Cause {
	switch {
	case w.Err == nil:
		return ""
	case w.Wording == hadToGo:
		return fault.Abandoned
	}
	return w.Err.Cause
}

// Words gives the reason for the named swap, or nil.
func (w Why) Words(swap string) *fault.Error {
	if w.Err == nil {
		return nil
	}
	e := *w.Err
	if e.Cause = w.Cause(); e.Where != "" {
		e.Where, e.Reason = "", e.Where+": "+e.Reason
	}
	switch w.Wording {
	case withName:
		e.Reason = fmt.Sprintf(e.Reason, w.Name)
	case withLength:
		e.Reason = fmt.Sprintf(e.Reason, w.Length)
	case tooSmall:
		e.Reason = fmt.Sprintf(e.Reason, w.Size, w.Needed)
	case shrinking:
		e.Reason = fmt.Sprintf(e.Reason, w.Size, w.Name)
	case sameHost:
		e.Reason, e.Fix = fmt.Sprintf(e.Reason, w.Name), fmt.Sprintf(e.Fix, swap)
	case joinsAgain:
		e.Fix = joinsByItself
	case upMends:
		e.Fix = runUp
	case noTargetOffers:
		e.Reason = "no target offers a disk; " + w.Name + ": " + e.Reason
	case staysOn:
		e.Reason = swap + " stays on: " + e.Reason
	case staysOnInStall:
		e.Reason, e.Fix = swap+" stays on: "+e.Reason, "bring the link back first, or use --force, which kills the programs that have pages there"
	case hadToGo:
		e.Reason, e.Fix = "the swap had to go, and "+e.Reason, ""
	case cannotLeave:
		e.Reason = errAskedToLeave.Reason + ", but " + e.Reason
		e.Fix = "stop some programs, and the swap leaves by itself; if the target reboots first, they lose their pages"
	}
	if w.Copy != "" {
		e.Reason = "no whole copy on " + w.Copy + ": " + e.Reason
	}
	return &e
}

// reason takes its texts as they are, since a wording may have yet to fill them in.
func reason(cause fault.Cause, text, fix string) *fault.Error {
	return &fault.Error{Cause: cause, Reason: text, Fix: fix}
}

const (
	joinsByItself = "it joins again by itself"
	runUp         = "run `ramswap-client up`"
	restartThem   = "restart the programs that died of SIGBUS; fresh swap follows by itself"
)

// These are the ways in which a disk shows that its pages are gone.
var (
	ErrDiskGone    = reason(fault.DiskGone, "the target restarted, or took the disk away", restartThem)
	ErrRolledBack  = reason(fault.DiskChanged, "the disk lacks what this host last wrote, as after a rollback of the target to a snapshot", restartThem)
	ErrOverwritten = reason(fault.DiskChanged, "the disk has writes that this host does not know, as after a rollback of this host "+
		"to a snapshot, or from a clone of it", restartThem)
	ErrUnproven = reason(fault.DiskChanged, "the link broke before the disk was first stamped, so nothing proves what it holds", restartThem)
)

// ErrLinkLost is the usual reason for a stall.
var ErrLinkLost = reason(fault.LinkLost, "the target does not answer; nothing is lost, and programs that need swap wait",
	"bring back the target, or the cable to the same port; `ramswap-client doctor` looks for the cause; `ramswap-client down --force` gives the pages up")

// On the way up.
var (
	errLoggingIn        = reason(fault.LoggingIn, "logging in", "wait; a silent target takes over a minute to time out")
	errUndeclaredSwap   = reason(fault.NotApplied, "the config has no swap %s", "run `ramswap-client apply`")
	errUndeclaredTarget = reason(fault.NotApplied, "the config no longer has the target %s", "store it again with `ramswap-client add`")
	errSameHost         = reason(fault.SameHost, "it is now on the host that has the copy of %s", "run `ramswap-client down %[1]s`, then `ramswap-client up %[1]s`")
	errDiskWentAway     = reason(fault.NoDisk, "the disk went away during the login", "wait for the next try")
	errDrained          = reason(fault.Drained, "the target has drained this host",
		"swap returns by itself after `ramswap-target resume` there, or the target's next boot")
	errTwin = reason(fault.Twin, "another running host logs in under this one's port and initiator_ext, and has pages on the disk",
		"give this host a port of its own, as a clone needs a new MAC or GUID, and a client of its own on the target; then run `ramswap-client up`")
	errBrokeBeforeSwapon = reason(fault.LinkLost, "the link broke before swapon", "check the cable and the target")
	errNoQueue           = reason(fault.DiskInUse, "the swap is on, but none of its queues is to be found", "`lsblk` and `dmsetup table` show what lies under it")
)

// In a stall, and at its worst end.
var (
	errSessionRemoved = reason(fault.LinkLost, "the session has gone with this host's RDMA port; nothing is lost, and programs that need swap wait",
		"bring back the port, and the swap goes on by itself; `ramswap-client down --force` gives the pages up")
	errAnotherDisk = reason(fault.NotApplied, "the config of %s now leads to another disk than the one with the pages", "put the config back as it was at swapon")
	errUnknownDisk = reason(fault.NotApplied, "%s offers another disk than the one with the pages, and no record says whether its config has changed",
		"if it has, put it back; if not, the pages are gone, and `ramswap-client down --force` ends the wait")
	errForced          = reason(fault.Abandoned, "down --force was run while the target did not answer", "")
	errShutdownInStall = reason(fault.Abandoned, "this host is shutting down, and the target does not answer", "")
	errWaitedTooLong   = reason(fault.Abandoned, "the target did not answer within give_up_after (%s)", "")
	errGivenUp         = reason(fault.Abandoned, "the swap was given up before this service restarted", "")
	errNoneWhole       = reason(fault.DiskGone, "no whole copy is left", "`journalctl -k` says why; fresh swap follows by itself")
)

// For one copy of a mirror.
var (
	errCopySilent    = reason(fault.LinkLost, "the target stopped answering", "bring back the target, or its cable, and it joins by itself")
	errCopyFaulty    = reason(fault.Failed, "the kernel's md took it out", "`journalctl -k` says why; "+joinsByItself)
	errCopyDrained   = reason(fault.Drained, "the target has drained this host", "it joins by itself after `ramswap-target resume` there, or the target's next boot")
	errDroppedBefore = reason(fault.LoggingIn, "it was leaving or joining when this service restarted", joinsByItself)
	errFilling       = reason(fault.CopyFilling, "it is being filled", "wait; until it is whole, it would not save the pages")
	errFillCutShort  = reason(fault.CopyFilling, "its filling was cut short", joinsByItself)
	errFillNotBegun  = reason(fault.Failed, "md did not begin to fill the copy on %s", joinsByItself)
	errTooSmall      = reason(fault.UnequalDisks, "its disk has %s, and the swap was made with %s before it came",
		"make the disk larger with `ramswap-target set` there; else the swap is made anew at the smaller size once its pages fit in memory with ease")
)

// For a local disk.
var (
	errDiskRemoved = reason(fault.DiskGone, "the local disk has gone", restartThem)
	errDiskFailed  = reason(fault.DiskFailed, "the local disk has failed a request, or does not answer", "`journalctl -k` says why; once it works, "+joinsByItself)
	errDiskSilent  = reason(fault.DiskFailed, "the local disk has the only whole copy, and fails or does not answer; programs that need swap wait",
		"`journalctl -k` says why; `ramswap-client down --force` gives the pages up")
)

// For a path, and for a change under load.
var (
	errPathSilent    = reason(fault.LinkLost, "it stopped answering", "bring back its cable, and it joins by itself")
	errPathRefused   = reason(fault.NoDisk, "the target has taken the disk off this path", "see `ramswap-target status` there")
	errPathsDiffer   = reason(fault.PathsDiffer, "it leads to another disk than the one with the pages", "list only ports of one host, and give both ports of this one to one client there")
	errRetired       = reason(fault.Changing, "the config no longer has it", "")
	errLeftForResize = reason(fault.Changing, "it has left while the swap changes its size", joinsByItself)
	errShrinkingLive = reason(fault.Changing, "moving the pages into %s, the new size of the disk on %s", "")
	errGrowingLive   = reason(fault.Changing, "taking on the rest of the disk", "")
	errAwaitsOthers  = reason(fault.Changing, "the copy on %s leaves once all the others are whole", "")
)

// On the way down.
var (
	errAskedToLeave      = reason(fault.Drained, "the target has asked for its memory back", "")
	errShrinking         = reason(fault.UnequalDisks, "making the swap anew with %s, the size of the disk on %s", "")
	errSomeoneSwappedOff = reason(fault.SwappedOff, "someone ran swapoff", "")
	errHeld              = reason(fault.DiskInUse, "the swap's device is not in /proc/swaps, but something holds it", "`lsblk` and `swapon --show` say what")
	errNoAnswer          = reason(fault.LinkLost, "it does not answer", "")
	errTakenDown         = reason(fault.TakenDown, "taken down by command", runUp)
	errDownForShutdown   = reason(fault.TakenDown, "this host is shutting down", runUp)
)
