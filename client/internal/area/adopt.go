package area

import (
	"cmp"
	"context"

	"ramswap/client/internal/config"
	"ramswap/internal/dm"
	"ramswap/internal/md"
	"ramswap/internal/srp"
)

// adopt takes over the live swap of an earlier owner.
func (o *owner) adopt(stack Stack) error {
	names := []string{o.name}
	if stack.HasArray {
		names = make([]string, min(stack.Array.Copies(), config.MostCopies))
		o.edit(func(r *Record) {
			for index := range names {
				// The copies need watching even if someone has deleted the record.
				names[index] = cmp.Or(r.Slots[index].Name, config.CopyID(o.name, true, index))
				r.Slots[index].Name = names[index]
			}
		})
	}
	c := o.newCrew(names, stack.Head.Kind != dm.Queue)
	legs, err := c.reopen(stack)
	if err == nil {
		err = o.watch(legs, len(names))
	}
	if err != nil {
		c.dismiss()
		return err
	}
	o.crew = c
	c.handOver(o.watcher)
	c.start(func(context.Context, *replica) {})
	return nil
}

func (c *crew) reopen(stack Stack) (legs []*leg, err error) {
	for _, r := range c.replicas {
		queue, found := stack.Queues[r.id]
		if !found {
			continue
		}
		record := r.owner.snapshot()
		l, err := openLeg(queue, cmp.Or(record.Slots[r.index].Target, record.Target), r.owner.keys[r.id])
		if err != nil {
			return nil, err
		}
		l.index, l.name, r.leg, legs = r.index, r.name, l, append(legs, l)
		switch {
		case !stack.HasArray:
			l.setPlace(fixedPlace(md.Whole))
		case c.array.Member(l.device.Name).Standing() == md.Outside:
			l.unwanted.Store(errDroppedBefore) // its claim may be unfinished
			continue
		default:
			if err := l.enter(c.array); err != nil {
				return nil, err
			}
		}
		l.claimed.Store(true)
		if session, disk, ours := diskUnder(queue); ours && !l.found.Paused && len(record.Copies()) == 0 {
			go tune(session, disk, srp.Tuning{}) //nolint:errcheck // for swap that version 0.1.0 set up, and it may wait for the link
		}
	}
	return legs, nil
}
