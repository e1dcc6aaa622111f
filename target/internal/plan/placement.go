package plan

import (
	"slices"

	"ramswap/internal/fault"
)

// planPlacement chooses the NUMA node for new disks, since each page that a client moves is copied between its disk and the card.
func (p *planner) planPlacement() {
	switch placement := p.config.Placement; {
	case placement.Fixed && slices.Contains(p.host.Nodes, placement.Node):
		p.Node = &placement.Node
	case placement.Fixed:
		p.warn(fault.Input("this host has no NUMA node %d, so disks go on any", placement.Node).
			WithFix("use one of %v, or remove the line", p.host.Nodes).At(p.config.Top.WhereIs("numa_node")))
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
