package lender

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// usualAllocators leaves a large host CPUs for the clients that it already serves.
const usualAllocators = 8

// runner takes a plan's steps in order, but allocates several disks at once and exports each as soon as it is ready.
// It goes on after a failure with the steps that are about other clients and ports.
type runner struct {
	say        func(string)
	changes    *report.Changes
	allocators int
	// These are its seams with the kernel. Only allocate runs on other goroutines.
	run       func(plan.Step) error
	allocate  func(plan.Step) error
	available func() (size.Bytes, error)
	now       func() runstate.Moment
	// allocated comes before a new disk is exported. A drain may have begun meanwhile, and no client must swap on then.
	allocated func() error
	// These may be nil. shrink has ZFS give back some of its cache, and reports whether it had any.
	shrink func() bool
	nodes  func() []memory.Node
	save   func(setbacks)

	// node is the one that disks prefer, and always take if pinned is set.
	node     *int
	pinned   bool
	setbacks setbacks
	backOff  bool

	failed   []plan.Step
	failures []error
	underWay []*allocation
	finished chan *allocation
	// before is what would be available without the allocations that are under way.
	before size.Bytes
}

// allocation is a Create, and the steps that wait for it.
type allocation struct {
	plan.Step
	then []plan.Step
	err  error
}

func (l Lender) newRunner(c config.Config, planned plan.Plan, how Manner, changes *report.Changes) *runner {
	harm := func(disk lio.Disk, what string) {
		how.Say(fmt.Sprintf("--force will kill the programs of %s that have pages here", disk.Name))
		changes.Warnings = append(changes.Warnings, l.recordLoss(disk, what))
	}
	return &runner{
		say: how.Say, changes: changes, finished: make(chan *allocation),
		allocators: cmp.Or(c.Allocators, min(runtime.NumCPU(), usualAllocators)),
		node:       planned.Node, pinned: planned.Node != nil && c.Placement.Fixed,
		setbacks: l.loadSetbacks(), backOff: how.BackOff,
		run:      func(step plan.Step) error { return l.run(step, how.Force, harm) },
		allocate: l.allocate, allocated: l.askToLeave, available: l.Available, nodes: l.Nodes, shrink: l.ShrinkZFS, now: l.Now,
		save: func(s setbacks) { _ = l.Save(setbackRecord, s) }, // the failure itself is reported
	}
}

// runAll returns only when no allocation is under way.
func (r *runner) runAll(steps []plan.Step) error {
	defer r.await(0)
	for _, step := range steps {
		if i := slices.IndexFunc(r.underWay, func(a *allocation) bool { return step.DependsOn(a.Step) }); i >= 0 {
			r.underWay[i].then = append(r.underWay[i].then, step)
		} else if step.Action == plan.Create {
			r.begin(step)
		} else if err := r.take(step); errors.Is(err, plan.ErrCameIntoUse) {
			return err
		}
	}
	r.await(0)
	return errors.Join(r.failures...)
}

func (r *runner) take(step plan.Step) error {
	if slices.ContainsFunc(r.failed, step.DependsOn) {
		return nil
	}
	r.say(step.UnderWay())
	err := r.run(step)
	r.note(step, err)
	return err
}

func (r *runner) note(step plan.Step, err error) {
	if err == nil {
		r.changes.Add(step.String())
	} else {
		r.failed, r.failures = append(r.failed, step), append(r.failures, fmt.Errorf("%s: %w", step, err))
	}
}

func (r *runner) begin(step plan.Step) {
	if r.await(r.allocators - 1); slices.ContainsFunc(r.failed, step.DependsOn) {
		return
	}
	if err := r.setbacks.holdBack(step, r.now()); err != nil && r.backOff {
		r.note(step, err)
		return
	}
	r.say(step.UnderWay())
	if err := r.makeRoom(step); err != nil {
		r.note(step, err)
		return
	}
	step.Nodes = r.place(step)
	begun := &allocation{Step: step}
	r.underWay = append(r.underWay, begun)
	go func() {
		begun.err = r.allocate(step)
		r.finished <- begun
	}()
}

// makeRoom never counts on ZFS to give way during the allocation, which could outrun it and get programs killed.
func (r *runner) makeRoom(step plan.Step) error {
	err := r.admit(step)
	if err != nil && len(r.underWay) > 0 {
		r.await(0)
		err = r.admit(step)
	}
	const mostShrinks = 10
	shrinks := 0
	for ; err != nil && shrinks < mostShrinks && r.shrink != nil && r.shrink(); shrinks++ {
		err = r.admit(step)
	}
	if err != nil && shrinks > 0 {
		err = fault.New(fault.NotEnoughMemory, "%s; ZFS has not given back enough of its cache", fault.From(err).Reason).
			WithFix("lower /sys/module/zfs/parameters/zfs_arc_max, and run `ramswap-target apply`")
		r.remember(step, err)
	}
	return err
}

// remember keeps the outcome of an allocation, for the service and for status.
func (r *runner) remember(step plan.Step, err error) {
	if _, known := r.setbacks[step.Client]; r.save == nil || err == nil && !known {
		return
	}
	if err == nil {
		delete(r.setbacks, step.Client)
	} else {
		r.setbacks.add(step, report.NoteOf(step.Client, err), r.now())
	}
	r.save(r.setbacks)
}

// place counts the allocations that are under way in full, like admit.
func (r *runner) place(step plan.Step) []int {
	switch {
	case r.pinned:
		return []int{*r.node}
	case r.nodes == nil:
		return nil
	}
	nodes := r.nodes()
	for _, other := range r.underWay {
		for i, node := range nodes {
			if len(other.Nodes) == 0 || slices.Contains(other.Nodes, node.Number) {
				nodes[i].Available -= plan.Cost(other.Size) / size.Bytes(max(len(other.Nodes), 1))
			}
		}
	}
	return plan.Place(nodes, r.node, step.Size)
}

// admit looks again, as earlier disks may have taken minutes. Nothing tells how far those under way have come,
// so they count in full.
func (r *runner) admit(step plan.Step) error {
	available, err := r.available()
	if err != nil {
		return err
	}
	if len(r.underWay) == 0 {
		r.before = available
	}
	for _, other := range r.underWay {
		available -= plan.Cost(other.Size)
	}
	if refusal := plan.AdmitNow(step.Client, step.Size, available); refusal != nil {
		return refusal
	}
	return nil
}

// await exports the disks that become ready, until at most so many allocations are under way.
func (r *runner) await(most int) {
	for len(r.underWay) > most {
		select {
		case done := <-r.finished:
			r.underWay = slices.DeleteFunc(r.underWay, func(a *allocation) bool { return a == done })
			r.before -= plan.Cost(done.Size)
			if done.err == nil {
				done.err = r.allocated()
			}
			r.note(done.Step, done.err)
			r.remember(done.Step, done.err)
			for _, step := range done.then {
				_ = r.take(step) // noted
			}
		case <-time.After(2 * time.Second):
			r.sayProgress()
		}
	}
}

// sayProgress goes by the fall in free memory, as the kernel reports none.
func (r *runner) sayProgress() {
	var names []string
	var total size.Bytes
	for _, a := range r.underWay {
		names, total = append(names, a.Client), total+a.Size
	}
	if now, err := r.available(); err == nil {
		r.say(fmt.Sprintf("%s: %s of %s allocated", strings.Join(names, ", "), min(max(r.before-now, 0), total), total))
	}
}
