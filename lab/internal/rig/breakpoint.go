package rig

import (
	"os"
	"regexp"
)

// Linux patches its own code through a breakpoint as it boots. With two CPUs, QEMU 7.2 can go on running its translation
// of that breakpoint after it has gone, and the kernel dies. With no module loaded yet, nothing under test has run.
var staleBreakpoint = regexp.MustCompile(`int3: 0000 \[#1\].*\n(?:.*\n)*?.*Modules linked in:(.*)\n`)

func diedOfStaleBreakpoint(boot string) bool {
	match := staleBreakpoint.FindStringSubmatch(boot)
	return match != nil && (match[1] == "" || match[1] == "\r")
}

// repeatSpoiltBoot starts a guest again if the emulator has killed its kernel, and takes that boot off its console.
func (g *Guest) repeatSpoiltBoot() {
	g.lab.T.Helper()
	if boot := g.Console()[g.consoleAtStart:]; diedOfStaleBreakpoint(boot) {
		g.lab.T.Logf("%s boots again, since the emulator ran a stale breakpoint:\n%s", g.Name, boot)
		g.Crash()
		g.lab.must(os.Truncate(g.file("console"), int64(g.consoleAtStart)))
		g.PowerOn()
	}
}
