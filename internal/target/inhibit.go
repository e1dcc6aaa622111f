package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/target/lender"
)

const (
	inhibitorName = "ramswap-target"
	// refusalDropIn stops root where logind's lock does not.
	refusalDropIn systemd.ShutdownDropIn = "ramswap-refusal.conf"
	// refusalLingers spares systemd a reload each time that a client's pages fit for a moment.
	refusalLingers = 10 * time.Second
)

// inhibitors keep this host from sleeping while it lends, and from a reboot that is refused.
type inhibitors struct {
	journal         *systemd.Journal
	sleep, shutdown systemd.Inhibitor
	locksBindRoot   func() bool
	// refusal is the one in force, or "", and refusedAt when it last held.
	refusal   string
	refusedAt runstate.Moment
	// whyAwake is the reason against sleep, or "".
	whyAwake string
	// dropIn is the text that systemd has loaded, and trouble the last error that was logged.
	dropIn, trouble string
}

// watchDisks runs beside the service's rounds, since an allocation can keep those waiting for minutes.
func watchDisks(ctx context.Context, journal *systemd.Journal) {
	i := inhibitors{
		journal: journal, locksBindRoot: sync.OnceValue(systemd.LocksBindRoot),
		sleep:    systemd.Inhibitor{What: "sleep", Who: inhibitorName},
		shutdown: systemd.Inhibitor{What: "shutdown", Who: inhibitorName},
	}
	cpus := newVigil(sysfs.Sys)
	for {
		disks, unreadable := this.ReadDisks()
		if err := errors.Join(i.update(disks, unreadable), cpus.update(disks, this.Now(), !this.Has(letSleepMark))); err == nil {
			i.trouble = ""
		} else if err.Error() != i.trouble {
			i.trouble = err.Error()
			journal.Printf("%v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(lender.PollInterval):
		}
	}
}

func (i *inhibitors) update(disks []lio.Disk, unreadable error) error {
	unsaved := i.decide(disks, unreadable)
	// The drop-in comes first, so that it has gone by the time that the lock has.
	return errors.Join(unsaved, i.updateDropIn(), i.shutdown.Set(i.refusal), i.sleep.Set(i.whyAwake))
}

// decide sets the reasons. It fails only if it cannot note when each client was heard.
func (i *inhibitors) decide(disks []lio.Disk, unreadable error) (unsaved error) {
	policy, refusal := recordedPolicy(), error(nil)
	if unreadable == nil {
		var heard lender.Hearings
		heard, unsaved = this.Listen(disks)
		refusal = oneRefusal(rebootRefusals(policy, disks, heard))
	} else if policy != refuseNever {
		refusal = errUnknownDisks(unreadable)
	}
	if i.whyAwake = ""; len(disks) > 0 || unreadable != nil {
		i.whyAwake = "RAM is lent to other hosts as swap; " + drainFirst
	}
	switch mayReturn := policy != refuseNever && slices.ContainsFunc(disks, lio.Disk.InUse); {
	case refusal != nil:
		if refusal.Error() != i.refusal {
			i.journal.Printf("a reboot is refused: %v", refusal)
		}
		i.refusal, i.refusedAt = refusal.Error(), this.Now()
	case i.refusal != "" && (!mayReturn || time.Duration(this.Now()-i.refusedAt) >= refusalLingers):
		i.journal.Printf("a reboot is no longer refused")
		i.refusal = ""
	}
	return unsaved
}

func (i *inhibitors) updateDropIn() error {
	var text string
	if i.refusal != "" && !i.locksBindRoot() {
		// systemd's own refusal says to look at the unit's status, which shows this.
		text = fmt.Sprintf("[Unit]\nRefuseManualStart=yes\nDescription=%s\n", systemd.Literal(i.refusal))
	}
	if text == i.dropIn {
		return nil
	}
	err := refusalDropIn.Set(text, systemd.ShutdownTargets...)
	if err == nil {
		i.dropIn = text
	}
	return err
}

// allowReboot follows the service's end, however that came, as logind's lock does by itself.
func allowReboot() error {
	if !refusalDropIn.Exists() {
		return nil
	}
	return refusalDropIn.Set("", systemd.ShutdownTargets...)
}

// awaitRebootAllowed lets `drain && reboot` work, by giving the service a moment to lift its refusal.
func awaitRebootAllowed() {
	lock := systemd.Inhibitor{What: "shutdown", Who: inhibitorName}
	for start := time.Now(); time.Since(start) < 3*refusalLingers; time.Sleep(lender.PollInterval / 4) {
		if mayReboot() != nil || !refusalDropIn.Exists() && !lock.InForce() {
			return
		}
	}
}
