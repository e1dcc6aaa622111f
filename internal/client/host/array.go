package host

import (
	"cmp"
	"errors"
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/size"
)

func (h *Linux) array() md.Array { return h.roots.ArrayOf(h.id) }

func (h *Linux) createArray(copies int, length, fillSpeed size.Bytes, initial []md.Device) error {
	h.fillSpeed = fillSpeed
	return h.array().Create(copies, length, fillSpeed, initial)
}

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

// SettleArray keeps reads away from the local disks, and gives a fill its turns.
func (h *Linux) SettleArray(copies int, hurry bool) (machine.ArrayFacts, error) {
	stack, err := h.stack()
	if err != nil {
		return machine.ArrayFacts{}, err
	}
	var local []string
	for _, queue := range stack.Queues {
		if queue.Local {
			local = append(local, queue.Device())
		}
	}
	filling, badAction := h.array().Filling()
	badTurn := h.fillTurns.take(h.array(), filling && !hurry, stack.Traffic().BusyTime, time.Now())
	settled, err := h.array().Settle(copies, local)
	return machine.ArrayFacts{Filling: filling, Settled: settled}, cmp.Or(badAction, badTurn, err)
}

// AddSpare is part of Array.
func (h *Linux) AddSpare(slot int, fillSpeed size.Bytes) error {
	queue, err := h.queue(slot)
	if err == nil && fillSpeed != 0 && fillSpeed != h.fillSpeed {
		h.fillSpeed, err = fillSpeed, h.array().LimitFill(fillSpeed)
	}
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
		return errors.New("the array does not say whether it still has " + dm.Path(h.queueName(slot)))
	}
	return member.Remove()
}
