package rescue

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

func (h *fakeHost) set(group, name string, value any) {
	h.Helper()
	h.must(true, os.WriteFile(h.cgroups.Sub(group).Path(name), fmt.Append(nil, value), 0o644))
}

func mib(count int) int64 { return int64(count) << 20 }

// use sets a group's memory, in MiB.
func (h *fakeHost) use(group string, own, cache int) {
	h.set(group, "memory.current", mib(own+cache))
	h.set(group, "memory.stat", fmt.Sprintf("anon %d\nfile %d\nshmem 0", mib(own), mib(cache)))
}

// start makes a group that has no limit.
func (h *fakeHost) start(group string, own, cache int) {
	h.must(true, os.MkdirAll(h.cgroups.Path(group), 0o755))
	for name, value := range map[string]any{
		"memory.max": "max", "memory.high": "max", "memory.swap.max": "max", "memory.reclaim": "", "cgroup.freeze": 0, "cgroup.events": "populated 1",
	} {
		h.set(group, name, value)
	}
	h.use(group, own, cache)
}

// limit gives a group a MemoryMax of 100 MiB.
func (h *fakeHost) limit(group string, own, cache int) {
	h.start(group, own, cache)
	h.set(group, "memory.max", mib(100))
}

func (h *fakeHost) expectLimit(group, killsAt, slowsAt string) {
	h.Helper()
	show := func(name string) string {
		switch limit := h.cgroups.Sub(group).Number(name); {
		case size.Bytes(limit) == cgroup.Unreachable:
			return "never"
		case limit > 0:
			return fmt.Sprint(limit >> 20)
		}
		return h.cgroups.Sub(group).Text(name)
	}
	if show("memory.max") != killsAt || show("memory.high") != slowsAt {
		h.Fatalf("%s kills at %s and slows at %s; want %s and %s", group, show("memory.max"), show("memory.high"), killsAt, slowsAt)
	}
}

const job = "system.slice/job.service"

func TestAUnitNearItsLimitIsHeldAlone(t *testing.T) {
	const essential, barred = "system.slice/ssh.service", "system.slice/ifup@eth0.service"
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.RecoverReserve(false))
	h.limit(job, 10, 90)
	h.limit(essential, 100, 0)
	h.limit(barred, 100, 0)
	h.set(barred, "memory.swap.max", 0)
	h.must(true, r.ScanUnits())
	h.expect(28*size.MiB, byTheAdmin) // page cache needs no swap
	h.expectLimit(job, "never", "100")
	h.expectLimit(essential, "never", "100")
	h.expectLimit(barred, "100", "max")

	h.use(job, 95, 5)
	h.must(true, r.ScanUnits())
	h.expect(28*size.MiB, "job.service "+byTheAdmin)
	h.must(true, r.tendLimits())
	h.expectLimit(job, "never", "100") // still stalled

	// The owner crashes, and the unit is over its limit when the link is back.
	r = h.join("a", 1)
	h.use(job, 120, 0)
	h.must(r.RecoverReserve(false))
	h.expect(28*size.MiB, byTheAdmin)
	h.must(true, r.tendLimits())
	h.expectLimit(job, "never", "100")
	h.use(job, 99, 0)
	h.must(true, r.tendLimits())
	h.expectLimit(job, "100", "max")
}

func TestALimitedSliceSparesLaterLogins(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.RecoverReserve(false))
	h.limit("user.slice", 95, 0)
	h.must(true, r.ScanUnits())
	h.start("user.slice/session-2.scope", 50, 0)
	h.must(true, r.ScanUnits())
	h.expect(28*size.MiB, byTheAdmin+" session-1.scope")
}

func TestALimitThatTheAdminChangesMeanwhileStays(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.limit(job, 0, 0)
	h.set(job, "memory.high", mib(80))
	h.must(true, r.ScanUnits())
	h.expectLimit(job, "never", "80")
	h.set(job, "memory.max", "max")
	h.must(r.RecoverReserve(false))
	h.must(true, r.tendLimits())
	h.expectLimit(job, "max", "80")
}

// The keeper puts a limit back without the record's lock, so a stall can come, and even go, in the meantime.
func TestAStallThatCrossesTheReturnOfALimit(t *testing.T) {
	for name, ends := range map[string]bool{"a short stall": true, "a long stall": false} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			r := h.join("a", 1)
			h.must(r.RecoverReserve(false))
			h.limit(job, 1, 0)
			h.must(true, r.LiftLimits())
			h.must(true, r.RestoreLimits())

			r.reclaiming = func(restore func() error) error {
				err := restore()
				h.must(true, r.ScanUnits())
				if ends {
					h.must(r.RecoverReserve(true))
				} else {
					h.set(job, "memory.max", mib(100)) // the keeper's write came after the scan
				}
				return err
			}
			h.must(true, r.tendLimits())
			if !ends {
				h.expectLimit(job, "never", "100")
				h.must(r.RecoverReserve(true))
			}

			r.reclaiming = func(restore func() error) error { return restore() }
			h.must(true, r.tendLimits())
			h.expectLimit(job, "100", "max")
			if left := r.view().Eased; len(left) > 0 {
				t.Errorf("%v is left", left)
			}
		})
	}
}

func TestALiftLastsUntilTheUnitFitsAgain(t *testing.T) {
	const slowed, later = "system.slice/slowed.service", "system.slice/later.service"
	h := newHost(t)
	r := h.join("a", 1)
	h.limit(job, 100, 0)
	h.set(job, "memory.swap.current", mib(50))
	h.start(slowed, 10, 0)
	h.set(slowed, "memory.high", mib(20))
	h.must(true, r.LiftLimits())
	h.must(true, r.LiftLimits())
	h.expectLimit(job, "never", "160")
	h.expectLimit(slowed, "max", "28")
	if text := h.dropIns.Text("job.service.d/zz-ramswap-limit.conf"); !strings.HasPrefix(text, fmt.Sprintf("[Service]\nMemoryHigh=%d\nMemoryMax=", mib(160))) {
		t.Fatalf("the drop-in is %q", text)
	}

	// The pages come back, the area leaves, and its owner is killed.
	h.use(job, 150, 0)
	h.set(job, "memory.swap.current", 0)
	h.must(true, r.Leave())
	r, h.read = h.owner("a"), true
	h.limit(later, 1, 0)
	h.must(true, r.tendLimits())
	h.expectLimit(job, "never", "160")
	h.expectLimit(later, "never", "110")

	h.must(true, r.Finish())
	h.expectLimit(job, "never", "100")
	h.expectLimit(slowed, "max", "20")
	h.expectLimit(later, "100", "max")

	// Pages on their way to swap would still get it killed.
	h.use(job, 100, 0)
	h.set(job, "memory.stat", fmt.Sprint("file_writeback ", mib(90)))
	h.must(true, r.tendLimits())
	h.expectLimit(job, "never", "100")
	h.use(job, 100, 0)
	h.must(true, r.tendLimits())
	h.expectLimit(job, "100", "max")
	if left := h.dropIns.Glob("*"); len(left) > 0 || h.reloads != 2 || len(r.view().Eased) > 0 {
		t.Errorf("%v and %v are left after %d reloads", left, r.view().Eased, h.reloads)
	}
}
