package plan

import (
	"cmp"
	"math"
	"slices"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// planPlacement chooses the NUMA node for new disks, since each page that a client moves is copied between its disk and the card.
func (p *planner) planPlacement() {
	var numbers []int
	for _, node := range p.host.Nodes {
		numbers = append(numbers, node.Number)
	}
	switch placement := p.config.Placement; {
	case placement.Fixed && slices.Contains(numbers, placement.Node):
		p.Node = &placement.Node
	case placement.Fixed:
		p.warn(fault.Input("this host has no NUMA node %d, so disks go on any", placement.Node).
			WithFix("use one of %v, or remove the line", numbers).At(p.config.Top.WhereIs("numa_node")))
	case !placement.Anywhere && len(p.host.Nodes) > 1:
		var nodes []int
		for _, port := range p.Ports {
			if node, known := port.Node(); known && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
		// A client may come by any port, so with cards on several nodes none is the better.
		if len(nodes) == 1 {
			p.Node = &nodes[0]
		}
	}
}

// Place chooses the nodes for one disk, or none if any will do. Its pages can never move, so they must not fill a
// node, where the kernel and the programs that are bound to it need memory too.
func Place(nodes []memory.Node, preferred *int, amount size.Bytes) []int {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node memory.Node) bool { return node.Total == 0 })
	freeAfter := func(node memory.Node, share size.Bytes) float64 {
		return float64(node.Available-share) / float64(node.Total)
	}
	const leastFree = 0.1
	tooSmall := func(node memory.Node) bool { return freeAfter(node, Cost(amount)) < leastFree }
	if preferred != nil && slices.ContainsFunc(nodes, func(node memory.Node) bool { return node.Number == *preferred && !tooSmall(node) }) {
		return []int{*preferred}
	}
	if len(nodes) < 2 || !slices.ContainsFunc(nodes, tooSmall) {
		return nil
	}
	// The kernel gives each node an equal share. Take as many as keep their tenth, or else spare the fullest most.
	var best []int
	bestFree := math.Inf(-1)
	for count := len(nodes); count > 0 && bestFree < leastFree; count-- {
		share := Cost(amount) / size.Bytes(count)
		slices.SortStableFunc(nodes, func(a, b memory.Node) int { return cmp.Compare(freeAfter(b, share), freeAfter(a, share)) })
		if free := freeAfter(nodes[count-1], share); free > bestFree {
			best, bestFree = nil, free
			for _, node := range nodes[:count] {
				best = append(best, node.Number)
			}
		}
	}
	slices.Sort(best)
	return best
}
