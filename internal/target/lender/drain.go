package lender

import (
	"errors"
	"fmt"
	"os"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

const (
	drainRecord = "drain.json"
	// drainLock guards that record, so that a drain need not wait for the lock that an allocation holds.
	drainLock = "drain.lock"
)

// LoadDrain says who is drained.
func (l Lender) LoadDrain() (plan.Drain, error) {
	var drain plan.Drain
	err := l.Load(drainRecord, &drain)
	return drain, err
}

func (l Lender) withDrain(work func(plan.Drain) error) error {
	unlock, err := l.Lock(drainLock)
	if err != nil {
		return err
	}
	defer unlock()
	drain, err := l.LoadDrain()
	if err != nil {
		return err
	}
	return work(drain)
}

// SetDrain drains the named clients, or all, or lets them back.
func (l Lender) SetDrain(names []string, drained bool) error {
	return l.withDrain(func(drain plan.Drain) error { return l.Save(drainRecord, drain.Set(names, drained)) })
}

// RestoreDrain puts back what LoadDrain has given.
func (l Lender) RestoreDrain(drain plan.Drain) error {
	return l.withDrain(func(plan.Drain) error { return l.Save(drainRecord, drain) })
}

// ForgetDrain works on a record that cannot be read, too.
func (l Lender) ForgetDrain() error { return l.Remove(drainRecord) }

// MakeRoomForDrain lets one begin on a full /run.
func (l Lender) MakeRoomForDrain() error {
	return l.withDrain(func(plan.Drain) error { return l.MakeRoom(drainRecord, os.Getpagesize()) })
}

// askToLeave needs only to be sure of no resume meanwhile.
func (l Lender) askToLeave() error { return l.withDrain(l.ask) }

func (l Lender) ask(drain plan.Drain) error {
	if drain.Empty() {
		return nil
	}
	disks, err := l.ReadDisks()
	errs := []error{err}
	for _, disk := range drain.ToAsk(disks) {
		errs = append(errs, l.setBits(disk.Name, plan.Step{Action: plan.Ask}.ToClose(disk), true))
	}
	return errors.Join(errs...)
}

// Sweep asks the drained clients to leave, and frees the disks of those that have. The caller holds the lock.
func (l Lender) Sweep(say func(string)) error {
	drain, err := l.LoadDrain()
	return errors.Join(err, l.sweep(drain, say))
}

func (l Lender) sweep(drain plan.Drain, say func(string)) error {
	errs := []error{l.settleRemaps()}
	if drain.Empty() {
		return errs[0]
	}
	disks, err := l.ReadDisks()
	errs = append(errs, err)
	for _, step := range drain.Steps(disks) {
		switch err := l.run(step, plan.Force{}, nil); {
		case err == nil:
			say(describeLeaving(step.Client, step.Size))
		case !errors.Is(err, plan.ErrCameIntoUse):
			errs = append(errs, fmt.Errorf("draining %s: %w", step.Client, err))
		}
	}
	return errors.Join(errs...)
}

func describeLeaving(name string, amount size.Bytes) string {
	return fmt.Sprintf("%s: has left, and %s of RAM came back", name, amount)
}
