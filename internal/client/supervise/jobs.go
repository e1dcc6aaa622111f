package supervise

import (
	"errors"

	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

// RunJob does one action of a worker's for the named swap, and fills in its result. It may block on swap.
func RunJob(h host.Host, swap string, a *machine.Action, e *machine.Event) {
	*e = machine.Event{Op: a.Op, Site: a.Site}
	var err error
	switch {
	case a.Op >= machine.Identify && a.Op <= machine.ReleaseKey:
		err = runCommands(h, a, e)
	case a.Op >= machine.ScanPieces && a.Op <= machine.LiftQueue:
		err = runChangeJob(a, e)
	case a.Op >= machine.SettleArray:
		err = runMemberJob(h, a, e)
	default:
		err = runSwapJob(h, swap, a, e)
	}
	if err != nil {
		e.Err = fault.From(err)
	}
}

func runSwapJob(h host.Host, swap string, a *machine.Action, e *machine.Event) (err error) {
	switch a.Op {
	case machine.SurveySwap:
		e.Survey, err = h.Survey(a.Text)
	case machine.MeasureSwap:
		e.Survey, err = h.Survey("")
	case machine.ExtendSwap:
		var declared *config.Area
		if a.Config != nil {
			declared = &a.Config.Area
		}
		err = h.Extend(a.Offset, a.Size, int(a.Number), declared)
	case machine.VacateSwap:
		err = h.Vacate(a.Offset)
	case machine.PrepareHost:
		err = h.Prepare(a.Config.Area)
	case machine.RaiseLayers:
		err = h.RaiseLayers(a.Config.Area, a.Members, a.Size)
	case machine.Format:
		if err = unclaimed(swap)(h.Claimed()); err == nil {
			err = h.Format()
		}
	case machine.SwapOn:
		e.Text, err = h.SwapOn(int(a.Number))
	case machine.CheckFit:
		err = h.CheckFit(a.Yes, a.Offset, a.Size)
	case machine.LiftLimits:
		err = h.LiftLimits()
	case machine.RestoreLimits:
		err = h.RestoreLimits()
	case machine.SwapOff:
		err = h.SwapOff()
	case machine.FailAllQueues:
		err = unclaimed(swap)(h.FailUnclaimedQueues())
	case machine.RemoveLayers:
		err = h.RemoveLayers()
	case machine.SetMark:
		if err = h.SetMark(a.Mark, a.Yes); err == nil {
			e.Marks, err = h.Marks()
		}
	case machine.ReadMarks:
		e.Marks, err = h.Marks()
	case machine.AskStopping:
		e.Yes, err = h.Stopping()
	case machine.LoadConfig:
		var c config.Config
		if c, err = h.LoadConfig(); err == nil {
			e.Config = machine.NewConfig(c, swap)
		}
	case machine.LoadRecord:
		e.Report, err = h.LoadRecord()
	case machine.SaveRecord:
		err = h.SaveRecord(a.Report)
	case machine.ListVictims:
		e.Victims = h.Victims(a.Text)
	default:
		err = runHostJob(h, a, e)
	}
	return err
}

func runHostJob(h host.Host, a *machine.Action, e *machine.Event) (err error) {
	switch a.Op {
	case machine.ApplySettings:
		err = h.ApplySettings(&a.Config.Host)
	case machine.ApplyProfile:
		h.ApplyProfile(&a.Config.Host)
	case machine.LeaveProfile:
		h.LeaveProfile()
	case machine.PinFiles:
		h.PinFiles()
	case machine.VetoHibernation:
		err = h.VetoHibernation()
	case machine.RestoreHost:
		err = h.RestoreHost(a.Yes)
	case machine.JoinRescue:
		err = h.JoinRescue(int(a.Number))
	case machine.NotePriority:
		err = h.NotePriority(int(a.Number))
	case machine.EaseLimits, machine.ScanUnits:
		err = h.ScanUnits()
	case machine.HoldWorkload:
		err = h.HoldWorkload()
	case machine.RecoverReserve:
		e.Yes, err = h.RecoverReserve(a.Yes)
	case machine.LeaveRescue:
		err = h.LeaveRescue()
	}
	return err
}

func runMemberJob(h host.Host, a *machine.Action, e *machine.Event) (err error) {
	session, _ := a.Handle.(host.Session)
	slot := machine.SlotOf(a.Site)
	switch a.Op {
	case machine.SettleArray:
		e.Array, err = h.SettleArray(int(a.Number), a.Yes)
	case machine.AddSpare:
		if err = h.AddSpare(slot, a.Size); err == nil {
			err = openPlace(h, slot, e)
		}
	case machine.OpenPlace:
		err = openPlace(h, slot, e)
	case machine.StartFill:
		err = h.StartFill()
	case machine.CheckFill:
		e.Yes, err = h.FillBegun(slot)
	case machine.RemoveMember:
		err = h.RemoveMember(slot)
	case machine.CheckRoute:
		err = h.CheckRoute(a.Target)
	case machine.LogIn:
		e.DiskFacts, err = h.LogIn(a.Site, a.Target, a.Way, int(a.Number))
	case machine.FindPaths:
		e.Ways = h.FindWays(a.Target)
	case machine.ScanForDisk:
		err = h.ScanForDisk(a.Site)
	case machine.OpenSession:
		e.Session, e.DiskFacts, e.Text, err = h.OpenSession(a.Site, a.Text, a.Layout)
	case machine.CreateQueue:
		err = session.CreateQueue(a.Text, a.Layout)
	case machine.OpenQueue:
		e.Queue, e.QueueFacts, err = h.OpenQueue(slot)
	case machine.CheckQueueUnused:
		e.Yes, err = checkQueueUnused(h, slot)
	case machine.RemoveQueue:
		if _, err = checkQueueUnused(h, slot); err == nil {
			err = h.RemoveQueue(slot)
		}
	case machine.DeleteSession:
		e.Text, err = deleteSession(h, a)
		e.Yes = e.Text != ""
	case machine.CheckSessionGone:
		e.Yes = h.SessionGone(a.Site)
	case machine.SweepChannels:
		err = session.Sweep(a.Number)
	case machine.AbortConnection:
		err = session.Abort()
	case machine.AskNextHop:
		e.Yes, err = h.AskNextHop(a.Text, a.Yes)
	case machine.MendPort:
		err = h.MendPort()
	}
	return err
}

func deleteSession(h host.Host, a *machine.Action) (name string, err error) {
	if err := h.SessionUnused(a.Site); err != nil && !sabotage.Without(sabotage.DeletionCheck) {
		return "", err
	}
	if !h.RenewSession(a.Site, a.Way.Address, a.Awaited()) {
		return "", machine.ErrSessionWaits
	}
	// The renewal can take seconds, and can bring the disk back online.
	if err := h.SessionUnused(a.Site); err != nil && !sabotage.Without(sabotage.DeletionCheck) {
		return "", err
	}
	return h.DeleteSession(a.Site)
}

// openPlace also says whether the member is whole.
func openPlace(h host.Host, slot int, e *machine.Event) error {
	place, err := h.OpenPlace(slot)
	if place == nil {
		return err
	}
	standing := place.Read()
	if standing == machine.StandingUnknown {
		place.Close()
		return errors.New("the array does not say whether a copy is whole")
	}
	e.Place, e.Yes = place, standing == machine.InSync
	return nil
}

// unclaimed asks the kernel once more, since what follows would lose the pages of swap that is on after all.
func unclaimed(what string) func(claimed bool, err error) error {
	return func(claimed bool, err error) error {
		if err == nil && claimed {
			return fault.New(fault.DiskInUse, "%s is not in /proc/swaps, but something holds it", what).WithFix("`lsblk` and `swapon --show` say what")
		}
		return err
	}
}

// checkQueueUnused reports whether the queue is on a disk, which may then have our key.
func checkQueueUnused(h host.Host, slot int) (attached bool, err error) {
	facts, found, err := h.FindQueue(slot)
	if err != nil || !found {
		return false, err
	}
	return facts.Attached, unclaimed("the queue")(h.QueueClaimed(slot))
}
