//go:build lab

package lab

import (
	"fmt"
	"testing"

	"ramswap/lab/internal/rig"
)

// event is a scenario that starts with active swap and no witness. It need not clean up, and may leave guests off.
type event struct {
	name string
	run  func(pair, *testing.T)
}

// hosts says how a pair differs from the usual one.
type hosts struct {
	store, node rig.Spec
	lentMiB     int
	// only, if set, is the one pairing to run.
	only pairing
	// encrypt leaves the cipher on, as the README's commands do.
	encrypt bool
	// prepare, if set, runs before the README's commands.
	prepare func(pair)
}

func (h hosts) boot(p *pair, releases pairing) {
	h.store.Name, h.store.Release, h.store.MemoryMiB = "store1", releases.target, max(h.store.MemoryMiB, 1024)
	if h.node.Name, h.node.Release = "node1", releases.client; h.node.MemoryMiB == 0 {
		h.node.MemoryMiB = nodeMiB
	}
	p.releases, p.store, p.node = releases, p.Add(h.store), p.Add(h.node)
	if h.prepare != nil {
		h.prepare(*p)
	}
	if size := fmt.Sprintf("%dMiB", max(h.lentMiB, lentMiB)); h.encrypt {
		p.lendWith(size)
	} else {
		p.lend(size)
	}
	p.node.InstallWitness()
	p.node.AwaitState("store1", "active")
}

// meet runs events in both pairings. It boots a pair once, and each event starts from the same saved state.
func (h hosts) meet(t *testing.T, events ...event) {
	if h.only != (pairing{}) {
		t.Run(h.only.String(), func(t *testing.T) { h.meetAs(t, h.only, events) })
		return
	}
	inBothPairings(t, func(t *testing.T, releases pairing) { h.meetAs(t, releases, events) })
}

func (h hosts) meetAs(story *testing.T, releases pairing, events []event) {
	var p pair
	saved := false
	for _, e := range events {
		story.Run(e.name, func(t *testing.T) {
			if !saved {
				p.Lab = rig.New(story)
			}
			p.T = t
			defer func() {
				if saved {
					p.Inspect()
				} else {
					p.Close()
				}
			}()
			if saved {
				p.Restore()
			} else {
				h.boot(&p, releases)
				p.Save()
				saved = true
			}
			t.Log("the hosts are ready")
			e.run(p, t)
		})
	}
}
