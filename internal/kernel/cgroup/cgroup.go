// Package cgroup finds the host's units in the cgroup tree, freezes them, and sets their memory limits.
package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"ramswap/internal/kernel/sysfs"
)

// Tree is a mounted cgroup2 hierarchy.
type Tree sysfs.Dir

// Host is the running kernel's.
const Host Tree = "/sys/fs/cgroup"

// Group is a cgroup's path, such as /system.slice/ssh.service.
type Group string

// Unit returns the name of the group's unit.
func (g Group) Unit() string { return path.Base(string(g)) }

func (g Group) isSlice() bool { return g == "" || strings.HasSuffix(string(g), ".slice") }

// Within reports whether g is top, or lies below it.
func (g Group) Within(top Group) bool {
	return g == top || strings.HasPrefix(string(g), string(top)+"/")
}

// IsSystemUnit reports whether PID 1 itself sets the group's limits.
func (g Group) IsSystemUnit() bool {
	for part := range strings.SplitSeq(path.Dir(string(g)), "/") {
		if !Group(part).isSlice() {
			return false
		}
	}
	return slices.Contains([]string{".service", ".scope", ".slice"}, path.Ext(g.Unit()))
}

// UnitNames names the units that the groups are, or lie in, once each.
func UnitNames(groups []Group) []string {
	names := []string{}
	for _, g := range groups {
		// Below the slices comes a unit, and below that whatever the unit has made.
		name := g.Unit()
		for part := range strings.SplitSeq(string(g), "/") {
			if !Group(part).isSlice() {
				name = part
				break
			}
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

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

// Leaves lists the groups from top down that have processes, and that are best treated as one. It goes down through
// slices, users' managers and whatever else only divides its memory among the groups below, as a container does.
// It leaves out what skip names, with all below it. Skip may be nil.
func (t Tree) Leaves(top Group, skip func(Group) bool) []Group {
	var groups []Group
	visit := func(g Group) bool {
		if skip != nil && skip(g) || !strings.Contains(t.dir(g).Text("cgroup.events"), "populated 1") {
			return false
		}
		branch := t.isBranch(g)
		if !branch {
			groups = append(groups, g)
		}
		return branch
	}
	if top == "" || visit(top) {
		t.walk(top, visit)
	}
	return groups
}

// isBranch need not look for processes: the kernel allows none in a group that hands the memory controller down.
func (t Tree) isBranch(g Group) bool {
	return g.isSlice() || strings.HasPrefix(g.Unit(), "user@") ||
		slices.Contains(strings.Fields(t.dir(g).Text("cgroup.subtree_control")), "memory")
}

// Units lists the units and slices that match.
func (t Tree) Units(match func(Group) bool) []Group {
	var groups []Group
	t.walk("", func(g Group) bool {
		if match(g) {
			groups = append(groups, g)
		}
		return g.isSlice()
	})
	return groups
}

// Exists reports whether a group is there.
func (t Tree) Exists(g Group) bool { return t.dir(g).Exists() }

// Frozen reports whether a group itself has been frozen, by whomever.
func (t Tree) Frozen(g Group) bool { return t.dir(g).Text("cgroup.freeze") == "1" }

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
