package client

import (
	"slices"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/rescue"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/report"
)

// Report is the client's state. It is healthy when every swap is active and looked after.
type Report struct {
	Healthy bool   `json:"healthy"`
	Swaps   []Swap `json:"swaps"`
	// ReserveBytes is the memory kept free for a reconnect. ReserveReleased says that it is being spent.
	ReserveBytes    int64 `json:"reserve_bytes"`
	ReserveReleased bool  `json:"reserve_released"`
	// Held lists the units that are frozen until the swap is back.
	Held []string `json:"held"`
	// Problems are about the host, and not about one swap.
	Problems []Note `json:"problems"`
	// Losses are those of swaps that have been removed since.
	Losses []PastLoss `json:"losses"`
}

// Status needs no root, and answers during a stall.
func Status() (Report, error) {
	// Listing this host's addresses takes a lock that a task stuck on swap may hold. They serve only to refuse
	// a target that is this host, so they are asked for only if that could be why a swap is not as declared.
	r, err := status(config.Self{})
	stalled := slices.ContainsFunc(r.Swaps, func(s Swap) bool { return s.State == machine.StatusStalled })
	if err != nil || stalled || !slices.ContainsFunc(r.Swaps, func(s Swap) bool { return s.Cause != "" }) {
		return r, err
	}
	return status(config.ThisHost())
}

func status(self config.Self) (Report, error) {
	condition, unreadable := rescue.ReadCondition(owners.Host)
	r := Report{
		Healthy: true, Swaps: []Swap{}, Problems: []Note{},
		ReserveBytes: int64(condition.Reserve), ReserveReleased: condition.Released, Held: cgroup.UnitNames(condition.Held),
	}
	if unreadable != nil {
		r.Healthy, r.Problems = false, append(r.Problems, report.NoteOf("", unreadable))
	}
	c, badConfig := config.LoadAs(self)
	if badConfig != nil {
		r.Healthy, r.Problems = false, append(r.Problems, report.NoteOf("", badConfig))
	} else {
		r.Problems = append(r.Problems, idleSettings(c, false)...)
		if refused := c.CheckOffloads(); refused != nil {
			r.Problems = append(r.Problems, report.NoteOf("", refused))
		}
	}
	for _, name := range allAreas(c) {
		s, err := owners.Look(name)
		if err != nil {
			return r, err
		}
		swap := describe(name, c, badConfig == nil, s, len(rdma.Ports(owners.Sys())) > 0)
		r.Swaps, r.Healthy = append(r.Swaps, swap), r.Healthy && swap.State == machine.StatusActive && s.Owned
	}
	var err error
	r.Losses, err = pastLosses()
	return r, err
}
