package sim

import (
	"errors"
	"iter"
	"time"
)

// process is a program that can be killed between any two calls to the kernel.
type process struct {
	w     *World
	dead  bool
	tasks []*task
	// atDeath has what the kernel does when it ends, such as dropping its locks.
	atDeath []func()
	hazards *hazards
}

// hazards are what befalls the calls of one host's processes.
type hazards struct {
	// killIn counts the calls down to a kill, if it is positive.
	killIn int
	// failOneIn makes some of them fail, and slow makes each take seconds.
	failOneIn int
	slow      bool
	// preempting has some of the client's I/O wait between a queue and its disk.
	preempting bool
}

// task is a goroutine of a process. It runs only in its turn, so that a seed decides the order of everything.
type task struct {
	process *process
	resume  func()
	stop    func()
	yield   func(struct{}) bool
	// blocked, if set, says that the task is stuck in the kernel.
	blocked *bool
}

// killed unwinds the code of a process that is dead.
type killed struct{}

var errInjected = errors.New("input/output error")

func survive(work func()) {
	defer func() {
		if cause := recover(); cause != nil && cause != (killed{}) {
			panic(cause)
		}
	}()
	work()
}

// spawn makes a task, which starts at its first resume.
func (p *process) spawn(work func(*task)) *task {
	t := &task{process: p}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		survive(func() { work(t) })
	})
	t.stop, t.resume = stop, func() {
		if !p.dead {
			p.w.running = t
			next()
			p.w.running = nil
		}
	}
	p.tasks = append(p.tasks, t)
	return t
}

func (p *process) kill() {
	if p.dead {
		return
	}
	p.dead = true
	for _, undo := range p.atDeath {
		undo()
	}
	// A task cannot end itself.
	if p.w.running == nil {
		p.reap()
	} else {
		p.w.after(0, p.reap)
	}
}

func (p *process) reap() {
	for _, t := range p.tasks {
		t.stop()
	}
	p.tasks = nil
}

// park returns at the task's next resume.
func (t *task) park() {
	if t.process.dead || !t.yield(struct{}{}) {
		panic(killed{})
	}
}

func (t *task) sleep(length time.Duration) {
	t.process.w.after(length, t.resume)
	t.park()
}

// until is for a call that waits in the kernel.
func (t *task) until(done func() bool) {
	for pause := 2 * time.Millisecond; !done(); pause = min(4*pause, 400*time.Millisecond) {
		t.sleep(pause)
	}
}

// enter begins a call that cannot block. It may be the process's last, and it reports whether it fails.
func (p *process) enter() error {
	h := p.hazards
	if h.killIn > 0 && !p.dead {
		h.killIn--
		if h.killIn == 0 {
			p.w.trace("a process is killed")
			p.kill()
		}
	}
	if p.dead {
		panic(killed{})
	}
	if h.failOneIn > 0 && p.w.oneIn(h.failOneIn) {
		return errInjected
	}
	return nil
}

// call begins any other, and lets the rest of the world go on first.
func (p *process) call() error {
	p.delay()
	return p.enter()
}

func (p *process) delay() {
	t, w := p.w.running, p.w
	if p.dead {
		panic(killed{})
	}
	if p.hazards.slow {
		t.sleep(w.between(0, 2*time.Second))
	} else {
		t.sleep(w.between(100*time.Microsecond, 3*time.Millisecond))
	}
	if t.blocked != nil && *t.blocked && w.oneIn(2) {
		t.until(func() bool { return !*t.blocked })
	}
}
