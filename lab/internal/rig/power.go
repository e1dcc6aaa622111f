package rig

import (
	"strings"
	"time"
)

const shutdownLimit = 6 * time.Minute

// PowerOn does not wait for the boot. A cable that was pulled stays out.
func (g *Guest) PowerOn() {
	g.lab.T.Helper()
	g.lab.control.Lock()
	defer g.lab.control.Unlock()
	g.start()
	for wire := range g.unplugged {
		g.tell("set_link " + wire + " off")
	}
}

// IsOff reports whether QEMU has ended, which is a moment after the guest's last words.
func (g *Guest) IsOff() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// PowerOff shuts the guest down as its admin would, and returns how long that took.
func (g *Guest) PowerOff() time.Duration {
	g.lab.T.Helper()
	return g.BeginPowerOff()()
}

// BeginPowerOff is PowerOff, with the wait left to the function that it returns.
func (g *Guest) BeginPowerOff() (await func() time.Duration) {
	g.lab.T.Helper()
	return g.beginShutdown("poweroff", "reboot: Power down")
}

// Reboot reboots the guest as its admin would, and returns how long it took to shut down.
func (g *Guest) Reboot() time.Duration {
	g.lab.T.Helper()
	took := g.beginShutdown("reboot", "reboot: Restarting system")()
	g.PowerOn()
	return took
}

func (g *Guest) beginShutdown(verb, lastWords string) (await func() time.Duration) {
	g.lab.T.Helper()
	g.connect()
	start, before := g.lab.Now(), len(g.Console())
	// The connection may go before the answer.
	if output, code, err := g.exec("systemctl "+verb, nil, time.Minute); err == nil && code > 0 && code < 128 {
		g.lab.T.Fatalf("%s refused to %s: %s", g.Name, verb, output)
	}
	return func() time.Duration {
		g.lab.T.Helper()
		g.lab.Await(g.Name+" to "+verb, shutdownLimit, g.IsOff)
		if g.disconnect(); !strings.Contains(g.Console()[before:], lastWords) {
			g.lab.T.Fatalf("%s went off without %q", g.Name, lastWords)
		}
		return g.lab.Since(start).Round(time.Second)
	}
}

// Crash ends the guest at once. It stays away until PowerOn.
func (g *Guest) Crash() {
	g.disconnect()
	if g.qemu != nil {
		_ = g.qemu.Process.Kill()
		<-g.exited
	}
}

// Reset is a crash after which the guest boots again.
func (g *Guest) Reset() {
	g.lab.T.Helper()
	g.Crash()
	g.PowerOn()
}
