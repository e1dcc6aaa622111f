package target

import (
	"errors"
	"time"

	"ramswap/internal/fault"
	"ramswap/internal/lio"
	"ramswap/internal/sysfs"
	"ramswap/internal/systemd"
)

// refuseMark is refuse_reboot as it was when the config could last be read.
const refuseMark = "refuse-reboot"

const drainFirst = "run `ramswap-target drain` first"

type inhibitors struct{ sleep, shutdown systemd.Inhibitor }

func newInhibitors() *inhibitors {
	const why = "RAM is lent to other hosts as swap; " + drainFirst
	return &inhibitors{systemd.Inhibitor{What: "sleep", Who: "ramswap-target", Why: why}, systemd.Inhibitor{What: "shutdown", Who: "ramswap-target", Why: why}}
}

func refusesReboot() bool { return state.Has(refuseMark) && lio.Lending() }

func (i *inhibitors) update() error {
	return errors.Join(i.sleep.Set(lio.Lending()), i.shutdown.Set(refusesReboot()))
}

// awaitRebootAllowed lets `drain && reboot` work, by giving the service a moment to let go of its lock.
func awaitRebootAllowed() {
	if !state.Has(refuseMark) || lio.Lending() {
		return
	}
	for start := time.Now(); newInhibitors().shutdown.InForce() && time.Since(start) < 10*pollInterval; {
		time.Sleep(pollInterval / 4)
	}
}

// mayReboot is molly-guard's check.
func mayReboot() error {
	if refusesReboot() {
		return fault.New(fault.DiskInUse, "this host lends RAM to other hosts, and refuse_reboot is set").WithFix(drainFirst)
	}
	return nil
}

// checkRebootGuard warns where refuse_reboot would not stop root.
func checkRebootGuard() error {
	if sysfs.Dir("/usr/lib/molly-guard/molly-guard").Exists() || systemd.LocksBindRoot() {
		return nil
	}
	return fault.New(fault.Unguarded, "refuse_reboot does not stop root's reboot with this version of systemd").WithFix("run `apt install molly-guard`")
}
