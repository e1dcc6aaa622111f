package host

import (
	"cmp"
	"errors"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
)

func (h *Linux) array() md.Array { return h.roots.ArrayOf(h.name) }

func (h *Linux) member(slot int) (md.Member, error) {
	queue, err := h.queue(slot)
	return h.array().Member(queue.Device()), err
}

type place struct{ md.Watch }

func (p place) Read() machine.Standing {
	return [...]machine.Standing{
		md.Outside: machine.NotInArray, md.Spare: machine.Spare, md.Whole: machine.InSync, md.Faulty: machine.MarkedFaulty, md.Unknown: machine.StandingUnknown,
	}[p.Standing()]
}

// OpenPlace is part of Array.
func (h *Linux) OpenPlace(slot int) (Place, error) {
	member, err := h.member(slot)
	if err != nil || member.Standing() == md.Outside {
		return nil, err
	}
	watch, err := member.Watch()
	if err != nil {
		return nil, err
	}
	return place{watch}, nil
}

// SettleArray is part of Array.
func (h *Linux) SettleArray() (machine.ArrayFacts, error) {
	filling, badAction := h.array().Filling()
	settled, err := h.array().Settle()
	return machine.ArrayFacts{Filling: filling, Settled: settled}, cmp.Or(badAction, err)
}

// AddSpare is part of Array.
func (h *Linux) AddSpare(slot int) error {
	queue, err := h.queue(slot)
	if err != nil {
		return err
	}
	return h.array().Add(md.Device{Name: queue.Device(), Number: queue.Number})
}

// StartFill is part of Array.
func (h *Linux) StartFill() error { return h.array().StartFill() }

// FillBegun is part of Array.
func (h *Linux) FillBegun(slot int) (bool, error) {
	member, err := h.member(slot)
	if err != nil {
		return false, err
	}
	return member.FillBegun()
}

// RemoveMember is part of Array.
func (h *Linux) RemoveMember(slot int) error {
	member, err := h.member(slot)
	if err != nil {
		return err
	}
	switch member.Standing() {
	case md.Outside:
		return nil
	case md.Unknown:
		return errors.New("the array does not say whether it still has " + dm.Path(h.slots[slot].id))
	}
	return member.Remove()
}
