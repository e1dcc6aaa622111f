package rig

import (
	"slices"
	"time"
)

// Save keeps every guest as it is now, with its RAM, for Restore.
func (l *Lab) Save() {
	l.T.Helper()
	l.saved = slices.Clone(l.guests)
	for _, g := range l.saved {
		g.disconnect()
	}
	time.Sleep(2 * time.Second) // lets the logins end
	l.tellAll("stop")
	l.tellAll("savevm start")
	l.tellAll("cont")
}

// Restore takes the lab back to Save, and ends the guests that came later. The hosts go back together, so their
// sessions go on unbroken.
func (l *Lab) Restore() {
	l.T.Helper()
	for _, g := range l.guests[len(l.saved):] {
		g.Crash()
		l.fabric.unplug(g.mac)
	}
	l.guests = slices.Clone(l.saved)
	// A frame that is still on its way would come from the future.
	l.fabric.muted.Store(true)
	time.Sleep(500 * time.Millisecond)
	for _, g := range l.saved {
		// An emulator's clock never goes back, so in the old one the guest would find that minutes have passed.
		g.Crash()
		g.PowerOn()
		g.monitor("stop")
		g.MayCrash, g.consoleFrom = false, g.consoleFrom+len(g.Console())
	}
	l.tellAll("loadvm start")
	l.fabric.muted.Store(false)
	l.tellAll("cont")
}

func (l *Lab) tellAll(line string) {
	l.T.Helper()
	for _, g := range l.saved {
		g.monitor(line)
	}
}

// Snapshot saves this guest alone, as its hypervisor's admin would. Rollback returns to that.
func (g *Guest) Snapshot() {
	g.lab.T.Helper()
	g.disconnect()
	g.monitor("savevm alone")
}

// Rollback takes this guest back to its Snapshot, while the others go on.
func (g *Guest) Rollback() {
	g.lab.T.Helper()
	g.disconnect()
	g.monitor("loadvm alone")
}
