package rig

import "testing"

func TestOnlyABreakpointBeforeAnyModuleSpoilsABoot(t *testing.T) {
	const (
		breakpoint = "[    3.482195] Oops: int3: 0000 [#1] PREEMPT SMP NOPTI\r\n[    3.482674] RIP: 0010:sched_clock_cpu+0x9/0x1d0\r\n"
		otherOops  = "[    3.482195] Oops: 0000 [#1] PREEMPT SMP NOPTI\r\n"
		noModules  = "[    3.490077] Modules linked in:\r\n"
		modules    = "[   53.490077] Modules linked in: ib_srp rdma_rxe\r\n"
	)
	for console, want := range map[string]bool{
		breakpoint + noModules: true,
		"[    3.482195] int3: 0000 [#1] PREEMPT SMP NOPTI\r\n" + noModules: true, // as Linux 6.1 has it
		"":                               false,
		breakpoint + modules:             false,
		breakpoint + modules + noModules: false,
		breakpoint + "[   53.490077] Modules linked in:": false, // the rest of the line is still to come
		otherOops + noModules:                            false,
	} {
		if got := diedOfStaleBreakpoint(console); got != want {
			t.Errorf("got %t for %q", got, console)
		}
	}
}
