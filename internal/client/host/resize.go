package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/size"
)

func (h *Linux) furtherHeadName(number int) string { return fmt.Sprint(h.id, "+", number) }

// Extend is part of Swap.
func (h *Linux) Extend(from, to size.Bytes, priority int, declared *config.Area) error {
	stack, badStack := h.stack()
	areas, badAreas := h.roots.Swaps()
	if err := cmp.Or(badStack, badAreas); err != nil {
		return err
	}
	if len(stack.AreasAmong(areas)) == 0 || !stack.UnderArray() {
		return errWentAway(h.name)
	}
	// The kernel keeps one that is on, so what is removed here is only that of an unfinished try.
	inTheWay := slices.DeleteFunc(slices.Clone(stack.Heads), func(head dm.Map) bool { return head.Offset+head.Size <= from })
	if len(inTheWay) > 0 && inTheWay[0].Offset == 0 {
		return fmt.Errorf("a further area of %s would overlap its first", h.name)
	}
	name := h.furtherHeadName(len(stack.Heads) - len(inTheWay) + 1)
	if err := cmp.Or(h.removeHeads(stack, inTheWay), dm.RemoveUnfinished(h.roots.Sys(), name)); err != nil {
		return err
	}
	if err := stack.Array.Grow(to); err != nil {
		return err
	}
	part := dm.Part{Number: stack.Array.Number(), Offset: from, Length: to - from}
	if err := h.createHead(name, part, stack.Encrypted(), declared != nil && declared.CipherWorkqueues); err != nil {
		return err
	}
	stack, err := h.stack()
	if err != nil {
		return err
	}
	head := stack.Heads[len(stack.Heads)-1]
	if head.Offset != from {
		return errWentAway(name)
	}
	if err := realtime.Run(swap.FormatCommand(head.Node)); err != nil {
		return err
	}
	return h.turnOn(head, priority)
}

// Vacate is part of Swap.
func (h *Linux) Vacate(below size.Bytes) error {
	heads, err := h.headsBelow(below)
	if err == nil {
		err = h.turnOff(heads)
	}
	// udev looks at a device that swap has let go.
	for try := 0; err == nil; try++ {
		var stack area.Stack
		if stack, err = h.stack(); err != nil {
			break
		}
		heads = slices.DeleteFunc(slices.Clone(stack.Heads), func(head dm.Map) bool { return head.Offset >= below })
		if len(heads) == 0 {
			return h.nameHead()
		}
		if err = h.removeHeads(stack, heads); errors.Is(err, unix.EBUSY) && try < 10 {
			err = nil
			time.Sleep(machine.Tick)
		}
	}
	return err
}

// nameHead gives the first head the swap's name, unless someone has given it one of their own.
func (h *Linux) nameHead() error {
	stack, err := h.stack()
	if path := stack.Head.Path; err != nil || path == dm.Path(h.name) || !strings.HasPrefix(path, dm.Path("")) {
		return err
	}
	if name := strings.TrimPrefix(stack.Head.Path, dm.Path("")); stack.Head.Offset == 0 && !slices.Contains(h.roots.Renamed(), name) {
		return nil
	}
	return stack.Head.Rename(h.name)
}
