package target

import (
	"errors"
	"strings"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/lender"
	"ramswap/internal/target/plan"
)

// rebootPolicy is refuse_reboot.
type rebootPolicy int

const (
	refuseALoss rebootPolicy = iota
	refuseWhileLending
	refuseNever
)

// These marks keep the policy as it was when the config could last be read.
const refuseMark, allowMark = "refuse-reboot", "allow-reboot"

func recordPolicy(refuse *bool) error {
	return errors.Join(this.SetMark(refuseMark, refuse != nil && *refuse), this.SetMark(allowMark, refuse != nil && !*refuse))
}

func recordedPolicy() rebootPolicy {
	switch {
	case this.Has(refuseMark):
		return refuseWhileLending
	case this.Has(allowMark):
		return refuseNever
	}
	return refuseALoss
}

const drainFirst = "run `ramswap-target drain` first"

// rebootRefusals names the clients that stand in the way of a reboot. The texts have no figures, so that they
// change only with the cause.
func rebootRefusals(policy rebootPolicy, disks []lio.Disk, heard lender.Hearings) []Note {
	refusals := []Note{}
	for _, disk := range disks {
		var why *fault.Error
		orForce := ", or give the pages up with `ramswap-target drain --force " + disk.Name + "`"
		switch last, listening := heard[disk.Name]; {
		case policy == refuseNever:
		case disk.InUse() && listening && time.Duration(this.Now()-last.At) >= plan.SilentAfter:
			why = fault.New(fault.ClientSilent, "%s would lose its pages, as it is silent", disk.Name).WithFix("bring it or its cable back%s", orForce)
		case disk.InUse() && disk.Staying == scsi.NoRoom:
			why = fault.New(fault.PagesDoNotFit, "%s would lose its pages, as they do not fit in its own memory", disk.Name).WithFix("stop programs there%s", orForce)
		case disk.InUse() && disk.Staying == scsi.OnlyCopy:
			why = fault.New(fault.OnlyCopy, "%s would lose its pages, as its mirror has no other whole copy and they do not fit in its own memory", disk.Name).
				WithFix("bring back the mirror's other target%s", orForce)
		case policy == refuseWhileLending:
			why = fault.New(fault.DiskInUse, "this host lends RAM to %s, and refuse_reboot is set", disk.Name).WithFix(drainFirst)
		}
		if why != nil {
			refusals = append(refusals, report.NoteOf(disk.Name, why))
		}
	}
	return refusals
}

// oneRefusal words them all in a line, or gives nil for none.
func oneRefusal(refusals []Note) error {
	if len(refusals) == 0 {
		return nil
	}
	const mostNamed = 8
	first := refusals[0]
	var others []string
	for _, other := range refusals[1:min(len(refusals), mostNamed)] {
		others = append(others, other.Name)
	}
	if len(refusals) > mostNamed {
		others = append(others, "others")
	}
	if len(others) > 0 {
		first.Reason += " (see also " + strings.Join(others, ", ") + ")"
	}
	return first.Err()
}

// mayReboot is molly-guard's check.
func mayReboot() error {
	disks, err := this.ReadDisks()
	if err != nil && recordedPolicy() != refuseNever {
		return errUnknownDisks(err)
	}
	_, heard := this.Hear(disks)
	return oneRefusal(rebootRefusals(recordedPolicy(), disks, heard))
}

func errUnknownDisks(err error) error {
	return fault.New(fault.Failed, "clients may have pages here, and the disks cannot be read: %v", err).
		WithFix("run `ramswap-client down` on each client, and set refuse_reboot = false")
}
