package area

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/fault"
)

// foundingPatience is how long a mirror's first target waits for logins that are under way. Those that make it
// need no filling, and their sizes count.
const foundingPatience = 10 * time.Second

// crew has a goroutine for each copy, so that no target holds up another.
type crew struct {
	replicas []*replica
	cancel   context.CancelFunc
	working  sync.WaitGroup
	// watcher is set before swapOn closes. From then on each replica belongs to its goroutine.
	watcher *watcher
	swapOn  chan struct{}
	array   md.Array
	// changing is held while the array is changed.
	changing sync.Mutex
}

// replica is one copy, over all its logins.
type replica struct {
	owner *owner
	crew  *crew
	index int
	id    string
	name  string
	// target is as the config last had it, or empty. sessions counts the host's targets.
	target   config.Target
	sessions int
	leg      *leg
	// tried closes when the first login has ended, in leg or in err.
	tried   chan struct{}
	err     error
	backOff backOff
	hurry   atomic.Bool
	// lastError is the last one logged.
	lastError string
}

func (o *owner) newCrew(names []string, stacked bool) *crew {
	c := &crew{swapOn: make(chan struct{}), array: arrayOf(o.name)}
	for index, name := range names {
		id := config.CopyID(o.name, stacked, index)
		c.replicas = append(c.replicas, &replica{owner: o, crew: c, index: index, id: id, name: name, tried: make(chan struct{})})
	}
	return c
}

// start has each replica do first, and then keep its copy in the area.
func (c *crew) start(first func(context.Context, *replica)) {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	for _, r := range c.replicas {
		c.working.Add(1)
		go func() {
			defer c.working.Done()
			first(ctx, r)
			close(r.tried)
			select {
			case <-ctx.Done():
			case <-c.swapOn:
				r.keep(ctx)
			}
		}()
	}
}

func (c *crew) handOver(w *watcher) {
	c.watcher = w
	close(c.swapOn)
}

// hurry has the missing copies try again now.
func (c *crew) hurry() {
	for _, r := range c.replicas {
		r.hurry.Store(true)
	}
}

// dismiss must come after cancel. A replica may be waiting for I/O, so fail the queues in between.
func (c *crew) dismiss() {
	c.working.Wait()
	for _, r := range c.replicas {
		if r.leg != nil {
			r.leg.close()
		}
	}
}

// awaitFounders returns the legs that the area starts with.
func (c *crew) awaitFounders(ctx context.Context) ([]*leg, error) {
	for firstAt := (time.Time{}); ; {
		var legs []*leg
		var errs []error
		for _, r := range c.replicas {
			select {
			case <-r.tried:
				if r.err == nil {
					legs = append(legs, r.leg)
				} else {
					errs = append(errs, r.err)
				}
			default:
			}
		}
		if len(legs) > 0 && firstAt.IsZero() {
			firstAt = time.Now()
		}
		switch {
		case len(errs) == len(c.replicas):
			return nil, c.errNoFounder(errs)
		case len(legs)+len(errs) == len(c.replicas) || len(legs) > 0 && time.Since(firstAt) >= foundingPatience:
			return legs, nil
		case !sleep(ctx, pollInterval/5):
			return nil, ctx.Err()
		}
	}
}

// errNoFounder takes an error for each replica.
func (c *crew) errNoFounder(errs []error) error {
	if len(errs) == 1 {
		return errs[0]
	}
	telling := mostTelling(errs)
	why := *fault.From(telling)
	why.Reason = "no target offers a disk; " + c.replicas[slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, telling) })].name + ": " + why.Reason
	return &why
}
