package cgroup

import (
	"errors"
	"math"
	"os"
	"strconv"
	"strings"

	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

// set writes an attribute, if the group is still there.
func (t Tree) set(g Group, name string, value any) error {
	if err := t.dir(g).Write(name, value); err != nil && t.dir(g).Exists() {
		return err
	}
	return nil
}

// LimitSwap sets memory.swap.max. The largest number means no limit.
func (t Tree) LimitSwap(g Group, limit uint64) error {
	if limit == math.MaxUint64 {
		return t.set(g, "memory.swap.max", "max")
	}
	return t.set(g, "memory.swap.max", limit)
}

// BarCompressedSwap keeps a group's pages out of zswap, on a kernel that has it.
func (t Tree) BarCompressedSwap(g Group) error {
	if !t.dir(g).Sub("memory.zswap.max").Exists() {
		return nil
	}
	return t.set(g, "memory.zswap.max", 0)
}

// Reclaim takes up to so much memory from a group.
func (t Tree) Reclaim(g Group, amount size.Bytes) {
	_ = t.dir(g).Write("memory.reclaim", int64(amount)) // it fails if it got less
}

// OpenReclaim opens the file that reclaims, host-wide, as many bytes as are written to it.
func (t Tree) OpenReclaim() (sysfs.Attribute, error) {
	return sysfs.Dir(t).Open("memory.reclaim", os.O_WRONLY)
}

// Usage is the memory of a group and of all below it.
type Usage struct {
	// Own is what only swap could free, or nothing: anonymous and shared memory, and the kernel's.
	Own   size.Bytes
	Cache size.Bytes
	Swap  size.Bytes
}

// Usage is not known for a group that has gone, or that has no memory controller.
func (t Tree) Usage(g Group) (usage Usage, known bool) {
	stat := t.dir(g).Text("memory.stat")
	return Usage{
		Own:   size.Bytes(field(stat, "anon") + field(stat, "shmem") + field(stat, "kernel")),
		Cache: size.Bytes(field(stat, "file") - field(stat, "shmem")),
		Swap:  size.Bytes(t.dir(g).Number("memory.swap.current")),
	}, stat != ""
}

// Swapping lists the units that have pages in swap.
func (t Tree) Swapping() []Group {
	return t.Units(func(g Group) bool { return !g.isSlice() && t.dir(g).Number("memory.swap.current") > 0 })
}

// HasSwapped also asks the group's processes, as what they allocated before they entered it is charged to another.
func (t Tree) HasSwapped(g Group, proc sysfs.Dir) bool {
	swapped := t.dir(g).Number("memory.swap.current") > 0
	ask := func(g Group) bool {
		for pid := range strings.FieldsSeq(t.dir(g).Text("cgroup.procs")) {
			_, rest, _ := strings.Cut(proc.Sub(pid).Text("status"), "\nVmSwap:")
			swapped = swapped || rest != "" && !strings.HasPrefix(strings.TrimSpace(rest), "0 ")
		}
		return !swapped
	}
	if ask(g) {
		t.walk(g, ask)
	}
	return swapped
}

// Overflow finds the group that would be furthest past its memory limit with all its pages back from swap.
func (t Tree) Overflow() (worst Group, excess size.Bytes) {
	t.walk("", func(g Group) bool {
		dir := t.dir(g)
		swapped, limit := dir.Number("memory.swap.current"), dir.Number("memory.max")
		if limit == eased {
			limit = dir.Number("memory.high")
		}
		if limit > 0 && swapped > 0 {
			stat := dir.Text("memory.stat")
			need := swapped + field(stat, "anon") + field(stat, "shmem") + field(stat, "kernel") - field(stat, "swapcached")
			if over := size.Bytes(need - limit); over > excess {
				worst, excess = g, over
			}
		}
		return swapped > 0
	})
	return worst, excess
}

func field(stat, name string) int64 {
	_, rest, _ := strings.Cut("\n"+stat, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseInt(value, 10, 64)
	return number
}

// eased is a memory.max that no host reaches and no admin sets, so it can be told from a later change.
const eased = 1<<50 + 1<<30

// Limit is a group's memory.max and memory.high.
type Limit struct {
	Group Group      `json:"group"`
	Max   size.Bytes `json:"max"`
	High  string     `json:"high"`
}

// Limits lists the groups that swap when they reach a memory.max, but for those that are eased and what skip names.
func (t Tree) Limits(skip func(Group) bool) []Limit {
	var limits []Limit
	t.walk("", func(g Group) bool {
		if skip(g) {
			return false
		}
		dir := t.dir(g)
		if limit := dir.Number("memory.max"); limit > 0 && limit != eased && dir.Text("memory.swap.max") != "0" {
			limits = append(limits, Limit{g, size.Bytes(limit), dir.Text("memory.high")})
		}
		return true
	})
	return limits
}

// Ease turns a limit that kills into one that slows down.
func (t Tree) Ease(l Limit) error {
	var err error
	if high, unlimited := strconv.ParseInt(l.High, 10, 64); unlimited != nil || size.Bytes(high) > l.Max {
		err = t.set(l.Group, "memory.high", int64(l.Max))
	}
	return errors.Join(err, t.set(l.Group, "memory.max", eased))
}

// Near reports whether a group could not grow by another tenth without swap.
func (t Tree) Near(l Limit) bool {
	dir := t.dir(l.Group)
	stat := dir.Text("memory.stat")
	cache := field(stat, "file") - field(stat, "shmem")
	return size.Bytes(dir.Number("memory.current")-cache) >= l.Max-l.Max/10
}

// Shrink reclaims what a group has over its limit, and reports whether it is within it. It may wait for swap.
func (t Tree) Shrink(l Limit) bool {
	excess := func() int64 { return t.dir(l.Group).Number("memory.current") - int64(l.Max) }
	if over := excess(); over > 0 {
		_ = t.set(l.Group, "memory.reclaim", over+int64(size.MiB)) // fails if it found less
	}
	return excess() <= 0
}

// Restore undoes Ease, but for what someone has set since. A group that cannot shrink to its limit is OOM-killed.
func (t Tree) Restore(l Limit) error {
	var errs [2]error
	if t.dir(l.Group).Number("memory.max") == eased {
		errs[0] = t.set(l.Group, "memory.max", int64(l.Max))
	}
	if t.dir(l.Group).Number("memory.high") == int64(l.Max) {
		errs[1] = t.set(l.Group, "memory.high", l.High)
	}
	return errors.Join(errs[:]...)
}
