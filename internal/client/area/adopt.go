package area

import (
	"cmp"
	"context"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
)

// adopt takes over the live swap of an earlier owner.
func (o *owner) adopt(stack Stack, priority int) error {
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
	o.logChange(&o.lastError, o.rescue.SwapsAt(priority))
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
		l, err := r.openLeg(queue, cmp.Or(record.Slots[r.index].Target, record.Target))
		if err != nil {
			return nil, err
		}
		l.inherited, r.leg, legs = true, l, append(legs, l)
		l.formatted.Store(true)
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
	}
	return legs, nil
}
