//go:build lab

package lab

import (
	"cmp"
	"fmt"

	"ramswap/lab/internal/rig"
)

const (
	nodeMiB, storeMiB = 384, 1024
	usualLentMiB      = 320
	// borrowsOnly is a kernel option that keeps the target's units from starting, by a drop-in from image/trim.sh.
	borrowsOnly = " lab.borrows_only"
)

// tools has the programs of all scenarios. One image for both fabrics is quicker to make than two.
var tools = []string{rig.InfiniBandLayer, "tools", "cheap-stall"}

// hosts describes the guests that scenarios start with. Unless it says otherwise, they have followed the README.
type hosts struct {
	name   string
	fabric rig.Fabric
	// client is node1's release, and that of store2. store1 runs the other.
	client string
	// store and node say how store1 and node1 differ from the usual ones.
	store, node rig.Spec
	// encrypt leaves the cipher on, as the README's commands do.
	encrypt bool
	// prepare, if set, runs before the README's commands.
	prepare func(pair)
	// unlent leaves the README's commands out.
	unlent bool
	// store2, if set, adds a second target. Both are stored on the client, and no swap is on.
	store2 *rig.Spec
	// store3, if set, adds a third target, as the host node2.
	store3 *rig.Spec
	// copyMiB is what each of two targets lends, unless they are unlent.
	copyMiB int
}

// meet makes scenarios that can run on either fabric.
func (h *hosts) meet(events ...event) []scenario {
	scenarios := h.only(events...)
	for i := range scenarios {
		scenarios[i].anyFabric = true
	}
	return scenarios
}

// only makes scenarios that need these hosts' own fabric.
func (h *hosts) only(events ...event) (scenarios []scenario) {
	for _, e := range events {
		scenarios = append(scenarios, scenario{event: e, hosts: h})
	}
	return scenarios
}

func (h *hosts) chosenFabric() rig.Fabric { return cmp.Or(chosenFabric, h.fabric) }

func (h *hosts) releases() pairing {
	if h.client == rig.Debian12 {
		return pairing{target: rig.Debian13, client: h.client}
	}
	return pairing{target: rig.Debian12, client: h.client}
}

func (h *hosts) boot(lab *rig.Lab) pair {
	add := func(spec rig.Spec, name, release string, memoryMiB int) {
		spec.Name, spec.Release, spec.MemoryMiB = name, cmp.Or(spec.Release, release), cmp.Or(spec.MemoryMiB, memoryMiB)
		if spec.Extras == nil && !spec.Bare {
			spec.Extras = tools
		}
		lab.Add(spec)
	}
	add(h.store, "store1", h.releases().target, storeMiB)
	node := h.node
	node.KernelOptions += borrowsOnly
	add(node, "node1", h.client, nodeMiB)
	if h.store2 != nil {
		add(*h.store2, "store2", h.client, storeMiB)
	}
	if h.store3 != nil {
		add(*h.store3, "node2", h.releases().target, storeMiB)
	}
	p := h.in(lab)
	if p.onInfiniBand() {
		p.store.Ports[0].RunManager()
	}
	if h.prepare != nil {
		h.prepare(p)
	}
	switch {
	case h.unlent:
	case h.store2 != nil:
		p.storeBothTargets(h.copyMiB)
	default:
		p.lend(usualLentMiB, h.encrypt)
	}
	p.node.InstallWitness()
	// Or each scenario would pay for stopping the user's manager and starting it again. On the client, scenarios time that.
	for _, g := range []*rig.Guest{p.store, p.store2} {
		if g != nil {
			g.Run("loginctl enable-linger")
		}
	}
	return p
}

func (h *hosts) in(lab *rig.Lab) pair {
	p := pair{Lab: lab, releases: h.releases(), store: lab.Guests[0], node: lab.Guests[1]}
	if h.store2 != nil {
		p.store2 = lab.Guests[2]
	}
	return p
}

// lend follows the README.
func (p pair) lend(mib int, encrypt bool) {
	p.T.Helper()
	var flags []string
	if !encrypt {
		flags = []string{"--encrypt=false"}
	}
	p.FollowREADME(p.store, p.node, fmt.Sprintf("%dMiB", mib), func(string, string, string) {}, flags...)
	p.node.AwaitState("store1", "active")
}

// unlend undoes lend.
func (p pair) unlend() {
	p.T.Helper()
	p.node.Run("ramswap-client remove store1")
	p.store.Run("ramswap-target remove node1")
	p.awaitOutput(p.store, targetDisks, "")
}

// resize gives the client a new disk, and a fresh swap on it.
func (p pair) resize(mib int) {
	p.T.Helper()
	p.node.Run("ramswap-client down")
	p.store.Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB", mib))
	p.node.Run("ramswap-client up")
}

// addClient boots node2, with no swap yet.
func (p pair) addClient() *rig.Guest {
	return p.Add(rig.Spec{Name: "node2", Release: p.releases.client, MemoryMiB: nodeMiB, Extras: p.node.Extras, KernelOptions: borrowsOnly})
}
