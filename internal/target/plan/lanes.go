package plan

import (
	"slices"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/target/config"
)

// countLanes gives a client's port one session for each port here. A port that has gone still counts while
// clients wait for it, or its going would close their other sessions.
func (p *planner) countLanes() {
	p.lanes, p.declared = len(p.Ports), map[address.InitiatorID]bool{}
	for guid, export := range p.host.Exports {
		if _, here := p.host.portOf(guid); export.Ours && !here && p.anyBusy() {
			p.lanes++
		}
	}
	for _, client := range p.config.Clients {
		for _, id := range client.IDs() {
			p.declared[id] = true
		}
	}
}

// withLanes lists a client's own IDs first. A lane gives way to a client that is declared with that ID.
func (p *planner) withLanes(client config.Client) []address.InitiatorID {
	return slices.DeleteFunc(client.LaneIDs(p.lanes), func(id address.InitiatorID) bool {
		return id.Extension != client.Extension && p.declared[id]
	})
}

// isLaneOf reports whether an ID is one that a declared client may use for some path.
func (p *planner) isLaneOf(name string, id address.InitiatorID) bool {
	client, err := p.config.Find(name)
	return err == nil && slices.Contains(client.LaneIDs(address.MostLanes), id)
}
