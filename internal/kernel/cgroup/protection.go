package cgroup

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/size"
)

// The attributes that keep a group out of swap, or of zswap.
const (
	Min      = "memory.min"
	SwapMax  = "memory.swap.max"
	ZswapMax = "memory.zswap.max"
)

// Unlimited is what an attribute of "max" reads as.
const Unlimited size.Bytes = math.MaxInt64 / 4

// Parent is "" for a group at the top.
func (g Group) Parent() Group { return Group(strings.TrimSuffix(path.Dir(string(g)), "/")) }

// Lineage lists the groups from the top down to g.
func (g Group) Lineage() []Group {
	var groups []Group
	for ; path.IsAbs(string(g)) && g != "/"; g = g.Parent() {
		groups = append(groups, g)
	}
	slices.Reverse(groups)
	return groups
}

// IsUnit reports whether PID 1 could have made the group, as only slices lie above it.
func (g Group) IsUnit() bool {
	return !slices.ContainsFunc(g.Parent().Lineage(), func(above Group) bool { return !above.isSlice() })
}

// All lists every group, however deep.
func (t Tree) All() []Group {
	var groups []Group
	t.walk("", func(g Group) bool {
		groups = append(groups, g)
		return true
	})
	return groups
}

// LeafOf returns the group that Leaves would list for g, or g if that is only a branch.
func (t Tree) LeafOf(g Group) Group {
	for _, above := range g.Lineage() {
		if !t.isBranch(above) {
			return above
		}
	}
	return g
}

// Processes lists those of a group and of all below it.
func (t Tree) Processes(g Group) []int {
	var pids []int
	list := func(g Group) bool {
		for text := range strings.FieldsSeq(t.dir(g).Text("cgroup.procs")) {
			if pid, _ := strconv.Atoi(text); pid > 0 {
				pids = append(pids, pid)
			}
		}
		return true
	}
	list(g)
	t.walk(g, list)
	return pids
}

// Amount reads an attribute such as memory.max. It reports false for a group that lacks it.
func (t Tree) Amount(g Group, attribute string) (size.Bytes, bool) {
	text := t.dir(g).Text(attribute)
	if text == "max" {
		return Unlimited, true
	}
	number, err := strconv.ParseInt(text, 10, 64)
	return min(size.Bytes(number), Unlimited), err == nil
}

// HardLimit is a group's memory.max, or what that will be again if it is eased.
func (t Tree) HardLimit(g Group) size.Bytes {
	limit, found := t.Amount(g, "memory.max")
	if limit == Unreachable {
		limit, found = t.Amount(g, "memory.high")
	}
	if !found {
		return Unlimited
	}
	return limit
}

// Limited reports whether a group has a memory.max or a memory.high.
func (t Tree) Limited(g Group) bool {
	high, found := t.Amount(g, "memory.high")
	return found && high < Unlimited || t.HardLimit(g) < Unlimited
}

// A loan is a value of ours in an attribute. It is noted on the cgroup itself, so the note needs no room in /run and
// ends with the group. The note has the value to put back, and then ours. Any other value is someone else's.
const loanNote = "trusted.ramswap."

// loan returns an attribute's value, and the value that it would have without us.
func (t Tree) loan(g Group, attribute string) (current, own string, noted bool) {
	var note [128]byte
	current = t.dir(g).Text(attribute)
	length, err := unix.Getxattr(string(t.dir(g)), loanNote+attribute, note[:])
	if err != nil {
		return current, current, false
	}
	if values := strings.Fields(string(note[:length])); len(values) > 1 && slices.Contains(values[1:], current) {
		return current, values[0], true
	}
	return current, current, true
}

// OwnMin is the memory.min that someone else has given a group.
func (t Tree) OwnMin(g Group) size.Bytes {
	if _, own, _ := t.loan(g, Min); own == "0" {
		return 0
	}
	amount, _ := t.Amount(g, Min)
	return amount
}

// OwnValue is the limit that an attribute would have without us.
func (t Tree) OwnValue(g Group, attribute string) size.Bytes {
	_, own, _ := t.loan(g, attribute)
	if number, err := strconv.ParseInt(own, 10, 64); err == nil {
		return size.Bytes(number)
	}
	return Unlimited
}

// Lend sets an attribute until TakeBack, if the group has it. The amount must be whole pages.
func (t Tree) Lend(g Group, attribute string, amount size.Bytes) error {
	current, own, _ := t.loan(g, attribute)
	wanted := strconv.FormatInt(int64(amount), 10)
	if current == wanted || current == "" {
		return nil
	}
	// Our last value stays in the note, in case we are killed before the write.
	err := unix.Setxattr(string(t.dir(g)), loanNote+attribute, []byte(own+" "+current+" "+wanted), 0)
	if err != nil && t.dir(g).Exists() {
		return fmt.Errorf("marking the cgroup %s: %w", g, err)
	}
	return t.set(g, attribute, wanted)
}

// TakeBack undoes Lend, unless someone has set the attribute since.
func (t Tree) TakeBack(g Group, attribute string) error {
	current, own, noted := t.loan(g, attribute)
	if !noted {
		return nil
	}
	if own != current {
		if err := t.set(g, attribute, own); err != nil {
			return err
		}
	}
	_ = unix.Removexattr(string(t.dir(g)), loanNote+attribute) // the group may have gone
	return nil
}
