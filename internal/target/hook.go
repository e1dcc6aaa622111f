package target

import (
	"errors"
	"fmt"
	"os"
	"time"

	"ramswap/internal/kernel/cpuidle"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/config"
	"ramswap/internal/target/lender"
)

// shutdownMark says that the drain is a shutdown's. Only a soft reboot, which keeps /run, ever finds it.
const shutdownMark = "shutdown"

// Hook runs a job for the package's own units and scripts, so the jobs may change with them.
func Hook(name string) error {
	if name == "may-reboot" {
		return mayReboot()
	}
	if err := fault.RequireRoot(); err != nil {
		return err
	}
	switch name {
	case "serve":
		return serve()
	case "boot":
		return endShutdownDrain()
	case "shutdown":
		return drainAtShutdown()
	case "stopped":
		return errors.Join(allowReboot(), cpuidle.KeepAwake(sysfs.Sys, nil))
	case "release":
		return release()
	}
	return fault.Input("there is no hook %.80q", name)
}

func logLine(line string) { fmt.Fprintln(os.Stderr, line) }

func endShutdownDrain() error {
	if !this.Has(shutdownMark) {
		return nil
	}
	if patienceDropIn.Exists() {
		if err := patienceDropIn.Set("", systemd.ForcedTargets...); err != nil {
			return err
		}
	}
	return this.Locked(func() error {
		if err := this.ForgetDrain(); err != nil {
			return err
		}
		return this.Remove(shutdownMark)
	})
}

// drainAtShutdown acts only then, so that stopping or restarting its unit touches no swap. If systemd does not
// say, it drains, which loses no page.
func drainAtShutdown() error {
	if stopping, err := systemd.Stopping(); !stopping && err == nil {
		return nil
	}
	return drainForShutdown()
}

func drainForShutdown() error {
	d := lender.Drainer{Lender: this, Limit: configOrDefaults().DrainLimit, AtShutdown: true, Extend: postponeShutdown(), Say: logLine}
	if err := errors.Join(this.SetMark(shutdownMark, true), d.Run()); err != nil {
		return err
	}
	for _, why := range d.Stayed {
		logLine(fmt.Sprintf("the pages of %s will be lost: %s", why.Name, why.Reason))
	}
	logLine(d.Summary())
	return nil
}

// patienceDropIn moves the time at which systemd forces the shutdown.
const patienceDropIn systemd.ShutdownDropIn = "ramswap-drain.conf"

// postponeShutdown returns what keeps systemd's two timeouts beyond a drain's deadline.
func postponeShutdown() func(deadline, left time.Duration) {
	// systemd allows 30 minutes in all. The drain may have half, and the other units keep the rest.
	const half = 15 * time.Minute
	covered := half
	return func(deadline, left time.Duration) {
		systemd.ExtendTimeout(max(left, 0) + 2*time.Minute)
		if deadline <= covered {
			return
		}
		covered = deadline + half
		total := (covered + half).Round(time.Second)
		if err := patienceDropIn.Set(fmt.Sprintf("[Unit]\nJobTimeoutSec=%.0f\n", total.Seconds()), systemd.ForcedTargets...); err != nil {
			logLine(fmt.Sprintf("systemd may force the shutdown before the clients have left: %v", err))
		} else {
			logLine(fmt.Sprintf("systemd now allows this shutdown %s", total))
		}
	}
}

// release drains before the package goes, and removes all that we made.
func release() error {
	if err := leaveOrRefuse(); err != nil {
		return err
	}
	return this.Locked(func() error {
		if _, err := this.Converge(config.Config{}, lender.Manner{Say: logLine}); err != nil {
			return err
		}
		if len(lio.SharedSoftRoCE()) > 0 {
			logLine("Soft-RoCE stays on until the next boot, since another tool exports on it")
			return lio.Tidy()
		}
		return errors.Join(lio.Tidy(), rdma.RemoveSoftRoCE("ramswap-client"))
	})
}

// leaveOrRefuse drains all clients. If one stays, it puts the drain back as it was.
func leaveOrRefuse() error {
	before, err := this.LoadDrain()
	if err != nil {
		return err
	}
	d := lender.Drainer{Lender: this, Limit: configOrDefaults().DrainLimit, Say: logLine}
	if err = d.Run(); err == nil && len(d.Stayed) > 0 {
		err = d.Stayed[0].Err()
	}
	if err != nil {
		err = errors.Join(err, this.Locked(func() error { return this.RestoreDrain(before) }))
	}
	return err
}
