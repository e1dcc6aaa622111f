package area

import (
	"cmp"
	"maps"
	"slices"
)

// A swap's sessions and its array carry a name that the kernel cannot change. So swap that is renamed under load keeps
// that one as its stack's, and leaves the stack of its new name to the old. Records and locks go by the stack too.

const namesRecord = "_stacks.json"

// stacks gives each renamed swap's stack. It is a permutation.
type stacks map[string]string

func (h Host) stacks() (table stacks, err error) {
	err = h.State().Load(namesRecord, &table)
	return table, err
}

// StackOf returns the name that a swap's devices have.
func (h Host) StackOf(name string) (string, error) {
	table, err := h.stacks()
	return cmp.Or(table[name], name), err
}

// NameOf returns the swap that has a stack, or "" if there is no record of that: the running owners then know better.
func (h Host) NameOf(stack string) string {
	table, _ := h.stacks()
	if table[stack] == "" {
		return ""
	}
	return table.swapOn(stack)
}

// Renamed lists the swaps that have ever exchanged their stacks.
func (h Host) Renamed() []string {
	table, _ := h.stacks() // whoever looks at a swap reports the error
	return slices.Sorted(maps.Keys(table))
}

// ExchangeStacks gives each of two swaps all that the other has.
func (h Host) ExchangeStacks(one, other string) error {
	table, err := h.stacks()
	if err != nil {
		return err
	}
	next := stacks{}
	maps.Copy(next, table)
	next[one], next[other] = cmp.Or(table[other], other), cmp.Or(table[one], one)
	return h.State().Save(namesRecord, next)
}

func (t stacks) swapOn(stack string) string {
	for name, its := range t {
		if its == stack {
			return name
		}
	}
	return stack
}
