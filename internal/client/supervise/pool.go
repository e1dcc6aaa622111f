package supervise

import (
	"os"
	"time"

	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
)

// pool has a worker for each lane, and a clerk for the actions that have no result. None is started later.
type pool struct {
	jobs [machine.Lanes]chan *machine.Action
	// Each lane has room for its one action and that one's result, so that handing either over allocates nothing.
	actions [machine.Lanes]machine.Action
	events  [machine.Lanes]machine.Event
	results chan *machine.Event
	chores  chan machine.Action
}

func startPool(h host.Host, swap string, say func(machine.Line)) *pool {
	const mostChores = 64
	p := &pool{results: make(chan *machine.Event, machine.Lanes), chores: make(chan machine.Action, mostChores)}
	for lane := machine.Fast + 1; lane < machine.Lanes; lane++ {
		p.jobs[lane] = make(chan *machine.Action, 1)
		go func() {
			for a := range p.jobs[lane] {
				RunJob(h, swap, a, &p.events[lane])
				p.results <- &p.events[lane]
			}
		}()
	}
	go func() {
		for a := range p.chores {
			if a.Op == machine.Close {
				a.Handle.Close()
			} else {
				say(a.Line)
			}
		}
		p.results <- nil
	}()
	return p
}

// hand never waits: the machine gives a lane no job until it has had the last one's result.
func (p *pool) hand(a *machine.Action) {
	if a.Op.HasResult() {
		lane := a.Op.Lane(a.Site)
		p.actions[lane] = *a
		p.jobs[lane] <- &p.actions[lane]
		return
	}
	select {
	case p.chores <- *a:
	default: // a lost line is better than a stuck rescue
	}
}

// stop returns once the clerk has done. A worker that is stuck ends with the process.
func (p *pool) stop() {
	for _, jobs := range p.jobs[machine.Fast+1:] {
		close(jobs)
	}
	close(p.chores)
	for result := range p.results {
		if result == nil {
			return
		}
	}
}

// Run owns a swap until the machine has finished, which a value from exit asks for. Say must not wait.
func Run(options machine.Options, h host.Host, exit <-chan os.Signal, say func(machine.Line)) {
	workers := startPool(h, options.Name, say)
	defer workers.stop()
	loop, timer := NewLoop(options, h, workers.hand), time.NewTimer(0)
	for own := new(machine.Event); !loop.State().Finished(); timer.Reset(loop.State().WakeAt() - h.Now()) {
		event := own
		select {
		case event = <-workers.results:
		case <-timer.C:
			*own = machine.Event{}
		case <-exit:
			*own = machine.Event{Op: machine.Exit}
		}
		// The lane may get its next job while the machine still reads this result.
		*own = *event
		loop.Handle(own)
	}
}
