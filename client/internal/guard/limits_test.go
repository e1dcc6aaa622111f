package guard

import (
	"fmt"
	"os"
	"testing"
	"time"

	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

func (h *fakeHost) set(group, name string, value any) {
	h.Helper()
	h.must(true, os.WriteFile(h.cgroups.Sub(group).Path(name), fmt.Append(nil, value), 0o644))
}

// limit gives a group a MemoryMax of 1000.
func (h *fakeHost) limit(group string, anonymous, cache int) sysfs.Dir {
	for name, value := range map[string]any{
		"memory.max": 1000, "memory.high": "max", "memory.swap.max": "max", "memory.reclaim": "",
		"memory.current": anonymous + cache, "memory.stat": fmt.Sprintf("anon %d\nfile %d\nshmem 0", anonymous, cache),
	} {
		h.set(group, name, value)
	}
	return h.cgroups.Sub(group)
}

func (h *fakeHost) expectLimit(dir sysfs.Dir, killsAt, slowsAt string) {
	h.Helper()
	got := dir.Text("memory.max")
	if dir.Number("memory.max") > int64(size.TiB) {
		got = "never"
	}
	if got != killsAt || dir.Text("memory.high") != slowsAt {
		h.Fatalf("%s kills at %s and slows at %s; want %s and %s", dir.Name(), got, dir.Text("memory.high"), killsAt, slowsAt)
	}
}

func (h *fakeHost) restore(r *Rescue, overdue bool) {
	h.Helper()
	shared, err := readShared(h.state)
	h.must(true, err)
	h.must(true, r.restoreLimits(shared.Eased, overdue))
}

const job = "system.slice/job.service"

func TestAUnitNearItsLimitIsHeldAlone(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.Recover())
	limited, essential := h.limit(job, 100, 900), h.limit("system.slice/ssh.service", 1000, 0)
	h.must(true, r.BeginStall())
	h.expect(28*size.MiB, byTheAdmin) // page cache needs no swap
	h.expectLimit(limited, "never", "1000")
	h.expectLimit(essential, "1000", "max")

	h.set(job, "memory.stat", "anon 100\nfile 900\nshmem 850")
	r.nextScan = time.Time{}
	h.must(r.DuringStall())
	h.expect(28*size.MiB, "job.service "+byTheAdmin)
	h.restore(r, true)
	h.expectLimit(limited, "never", "1000") // still stalled

	// The owner crashes, and the unit is over its limit when the link is back.
	r = h.join("a", 1)
	h.set(job, "memory.current", 1200)
	h.must(r.Recover())
	h.expect(28*size.MiB, byTheAdmin)
	h.restore(r, false)
	h.expectLimit(limited, "never", "1000")
	h.set(job, "memory.current", 990)
	h.restore(r, false)
	h.expectLimit(limited, "1000", "max")
}

func TestALimitedSliceSparesLaterLogins(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.Recover())
	h.limit("user.slice", 950, 0)
	h.must(true, r.BeginStall())
	const later = "user.slice/session-2.scope"
	h.must(true, os.Mkdir(h.cgroups.Path(later), 0o755))
	h.set(later, "cgroup.freeze", 0)
	h.set(later, "cgroup.events", "populated 1")
	r.nextScan = time.Time{}
	h.must(r.DuringStall())
	h.expect(28*size.MiB, byTheAdmin+" session-1.scope")
}

func TestALimitThatTheAdminChangesMeanwhileStays(t *testing.T) {
	h := newHost(t)
	r, limited := h.join("a", 1), h.limit(job, 0, 0)
	h.set(job, "memory.high", 800)
	h.must(true, r.BeginStall())
	h.expectLimit(limited, "never", "800")
	h.set(job, "memory.max", "max")
	h.must(r.Recover())
	h.restore(r, false)
	h.expectLimit(limited, "max", "800")
}
