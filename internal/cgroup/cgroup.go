// Package cgroup finds the host's units in the cgroup tree, and freezes them.
package cgroup

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

// Tree is a mounted cgroup2 hierarchy.
type Tree sysfs.Dir

// Host is the running kernel's.
const Host Tree = "/sys/fs/cgroup"

// Group is a cgroup's path, such as /system.slice/ssh.service.
type Group string

// Unit returns the name of the group's unit.
func (g Group) Unit() string { return path.Base(string(g)) }

// Own returns this process's group.
func Own() Group {
	_, group, _ := strings.Cut(sysfs.Dir("/proc/self").Text("cgroup"), "0::")
	return Group(group)
}

func (t Tree) dir(g Group) sysfs.Dir { return sysfs.Dir(t).Sub(string(g)) }

// walk visits the groups below g, and goes into those for which visit returns true.
func (t Tree) walk(g Group, visit func(Group) bool) {
	entries, _ := os.ReadDir(string(t.dir(g))) // groups come and go
	for _, entry := range entries {
		if child := g + "/" + Group(entry.Name()); entry.IsDir() && visit(child) {
			t.walk(child, visit)
		}
	}
}

// Running lists the units that have processes and that nobody has frozen. It leaves out what skip names,
// with all below it. Slices are never listed, so that freezing spares whatever starts in them later.
func (t Tree) Running(skip func(Group) bool) []Group {
	var groups []Group
	t.walk("", func(g Group) bool {
		dir := t.dir(g)
		if skip(g) || dir.Text("cgroup.freeze") != "0" || !strings.Contains(dir.Text("cgroup.events"), "populated 1") {
			return false
		}
		if strings.HasSuffix(string(g), ".slice") {
			return true
		}
		groups = append(groups, g)
		return false
	})
	return groups
}

// Units lists the units and slices that match.
func (t Tree) Units(match func(Group) bool) []Group {
	var groups []Group
	t.walk("", func(g Group) bool {
		if match(g) {
			groups = append(groups, g)
		}
		return strings.HasSuffix(string(g), ".slice")
	})
	return groups
}

// LimitSwap sets memory.swap.max, if the group is still there. The largest number means no limit.
func (t Tree) LimitSwap(g Group, limit uint64) error {
	var value any = limit
	if limit == math.MaxUint64 {
		value = "max"
	}
	if err := t.dir(g).Write("memory.swap.max", value); err != nil && t.dir(g).Exists() {
		return err
	}
	return nil
}

// Freeze stops a group's processes from running.
func (t Tree) Freeze(g Group) error { return t.setFrozen(g, 1) }

// Thaw lets them run again.
func (t Tree) Thaw(g Group) error { return t.setFrozen(g, 0) }

func (t Tree) setFrozen(g Group, frozen int) error {
	if err := t.dir(g).Write("cgroup.freeze", frozen); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// OpenReclaim opens the file that reclaims, host-wide, as many bytes as are written to it.
func (t Tree) OpenReclaim() (sysfs.Attribute, error) {
	return sysfs.Dir(t).Open("memory.reclaim", os.O_WRONLY)
}

// Overflow finds the group that would be furthest past its memory limit with all its pages back from swap.
func (t Tree) Overflow() (worst Group, excess size.Bytes) {
	t.walk("", func(g Group) bool {
		dir := t.dir(g)
		swapped := dir.Number("memory.swap.current")
		if limit := dir.Number("memory.max"); limit > 0 && swapped > 0 {
			stat := dir.Text("memory.stat")
			need := swapped + field(stat, "anon") + field(stat, "shmem") - field(stat, "swapcached")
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
