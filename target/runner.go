package target

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"ramswap/internal/lio"
	"ramswap/internal/memory"
	"ramswap/internal/size"
	"ramswap/target/internal/config"
	"ramswap/target/internal/plan"
)

// usualAllocators leaves a large host CPUs for the clients that it already serves.
const usualAllocators = 8

// runner takes a plan's steps in order, but allocates several disks at once and exports each as soon as it is ready.
// It goes on after a failure with the steps that are about other clients and ports.
type runner struct {
	say        func(string)
	changes    *Changes
	allocators int
	// These are its seams with the kernel. Only allocate runs on other goroutines.
	run       func(plan.Step) error
	allocate  func(plan.Step) error
	available func() (size.Bytes, error)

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

func newRunner(c config.Config, planned plan.Plan, force plan.Force, say func(string), changes *Changes) *runner {
	return &runner{
		say: say, changes: changes, finished: make(chan *allocation),
		allocators: cmp.Or(c.Allocators, min(runtime.NumCPU(), usualAllocators)),
		run:        func(step plan.Step) error { return run(step, force) },
		allocate: func(step plan.Step) error {
			if planned.Node != nil {
				_ = memory.PreferNode(*planned.Node) // a node with no memory is refused, and any other then serves as well
			}
			return lio.CreateDisk(step.Client, step.Size, step.Owners)
		},
		available: func() (size.Bytes, error) {
			info, err := memory.Read()
			return info.Available, err
		},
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
		} else if err := r.take(step); errors.Is(err, errCameIntoUse) {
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
	r.say(step.String())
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
	r.say(step.String())
	err := r.admit(step)
	if err != nil && len(r.underWay) > 0 {
		r.await(0)
		err = r.admit(step)
	}
	if err != nil {
		r.note(step, err)
		return
	}
	begun := &allocation{Step: step}
	r.underWay = append(r.underWay, begun)
	go func() {
		begun.err = r.allocate(step)
		r.finished <- begun
	}()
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
			r.note(done.Step, done.err)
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
