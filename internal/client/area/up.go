package area

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/guard"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// bringUp goes from nothing to live swap.
func (o *owner) bringUp() error {
	declared, err := o.declaration()
	if err != nil {
		return err
	}
	if err := LoadModules(declared); err != nil {
		return err
	}
	ctx, cancel := o.untilMarkedDown()
	defer cancel()
	o.logInToAll(declared)
	founders, err := o.crew.awaitFounders(ctx)
	if err != nil {
		return err
	}
	if err := o.applySettings(); err != nil {
		return err
	}
	o.pins.Refresh()
	head, err := o.build(declared, founders)
	if err != nil {
		return err
	}
	if err := guard.Run(swap.FormatCommand(head.Node)); err != nil {
		return err
	}
	if err := errors.Join(o.watcher.stampAll(ctx, founders), o.rescue.SwapsAt(declared.Priority)); err != nil {
		return err
	}
	if err := o.watcher.awaitReserve(ctx); err != nil {
		return err
	}
	var logins []string
	for _, l := range founders {
		logins = append(logins, l.login)
	}
	o.edit(func(r *Record) {
		r.Target, r.Fingerprint, r.Drained = founders[0].destination, declared.Fingerprint(), false
		r.noteCopies(founders)
	})
	if err := swap.On(head.Node, declared.Priority); err != nil {
		return err
	}
	o.wasOn, o.justOn, o.backOff, o.shrinkTo = true, true, backOff{}, 0
	o.lastSeen = swap.Area{Number: head.Number}
	o.watcher.hasPages.Store(true)
	o.crew.handOver(o.watcher)
	o.journal.Printf("swapon: %s, %s", dm.Path(o.name), strings.Join(logins, "; "))
	return nil
}

// declaration reads the config, and refuses to log in to a target that another area still has.
func (o *owner) declaration() (config.Area, error) {
	if o.loadConfig(); o.badConfig != nil {
		return config.Area{}, o.badConfig
	}
	declared, found := o.config.Area(o.name)
	if !found {
		return declared, fault.New(fault.NotApplied, "the config has no swap %s", o.name).WithFix("run `ramswap-client apply`")
	}
	rivals, err := Rivals(declared)
	for _, rival := range rivals {
		if !rival.Stack.Empty() {
			return declared, ErrRelayout(o.name, rival.Name)
		}
	}
	return declared, err
}

func (o *owner) logInToAll(declared config.Area) {
	// Saved first, so that whoever comes after a crash knows which target each queue is on.
	o.edit(func(r *Record) {
		before := r.Slots
		r.Slots = [config.MostCopies]Copy{}
		for index, name := range declared.TargetNames() {
			r.Slots[index] = Copy{Name: name, State: Missing, Why: report.NoteOf("", errLoggingIn)}
			if old := before[index]; old.Name == name && old.State == Missing {
				r.Slots[index] = old
			} else if old.Name == name {
				r.Slots[index].Drained = old.Drained
			}
		}
	})
	o.crew = o.newCrew(declared.TargetNames(), declared.Stacked())
	for index, r := range o.crew.replicas {
		r.target, r.sessions = declared.Targets[index], len(o.config.Targets)
	}
	o.crew.start(func(ctx context.Context, r *replica) { r.err = r.connect(ctx) })
}

// build starts the watch first, since opening a layer may read from it.
func (o *owner) build(declared config.Area, founders []*leg) (dm.Map, error) {
	length := cmp.Or(o.shrinkTo, founders[0].device.Size)
	for _, l := range founders {
		length = min(length, l.device.Size)
		l.setPlace(fixedPlace(md.Whole))
	}
	if err := o.watch(founders, len(declared.Targets)); err != nil {
		return dm.Map{}, err
	}
	var devices []device
	for _, l := range founders {
		devices = append(devices, device{l.device.Device, length})
	}
	head, err := raiseLayers(declared, devices)
	for _, l := range founders {
		if err == nil && declared.Mirrored() {
			err = l.enter(o.crew.array)
		}
	}
	return head, err
}

// watch starts the watcher on the legs that an area of so many copies has now.
func (o *owner) watch(legs []*leg, copies int) error {
	channels := 1
	for _, l := range legs {
		channels = max(channels, l.channels())
	}
	// All copies may have to reconnect at once.
	if err := o.rescue.Join(channels * copies); err != nil {
		return err
	}
	w := &watcher{name: o.name, journal: o.journal, rescue: o.rescue}
	w.hasPages.Store(o.wasOn)
	record, stalledFor := o.snapshot(), time.Duration(0)
	if record.State == Stalled && record.StalledAt != 0 {
		stalledFor = record.StalledAt.Age()
	}
	if o.badConfig == nil {
		record.GiveUpAfter = o.config.GiveUpAfter
	}
	w.giveUpAfter.Store(int64(record.GiveUpAfter))
	w.start(legs, stalledFor, func() { o.publishVerdict(w) })
	w.lossRecorded = w.verdict().state == Lost && record.State == Lost
	o.watcher = w
	return nil
}
