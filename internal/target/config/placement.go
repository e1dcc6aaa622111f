package config

import (
	"strings"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// Placement says which NUMA node new disks prefer. The zero Placement is the card's.
type Placement struct {
	// Anywhere leaves it to the kernel. Fixed means Node.
	Anywhere, Fixed bool
	Node            int
}

func parsePlacement(text string) (Placement, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "card":
		return Placement{}, nil
	case "any":
		return Placement{Anywhere: true}, nil
	}
	node, err := conf.Between(0, memory.MostNodes-1)(text)
	if err != nil {
		return Placement{}, fault.From(err).WithFix(`use "card", "any", or a node from 0 to %d`, memory.MostNodes-1)
	}
	return Placement{Fixed: true, Node: node}, nil
}
