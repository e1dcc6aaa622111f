package bench

import (
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
)

const (
	leastPaged, mostPaged = 8 * size.MiB, size.GiB
	hugePage              = 2 * size.MiB
)

// Obstacle is why no memory was paged.
type Obstacle = report.Note

// amountToPage keeps the wanted amount well within the free memory and the free swap. The kernel chooses the area
// for each page, so it is 0 if any could go to another.
func amountToPage(own swap.Area, all []swap.Area, available, wanted size.Bytes) (size.Bytes, Obstacle) {
	for _, other := range all {
		if other.Number == own.Number || other.Priority < own.Priority || other.Used >= other.Size {
			continue
		}
		which := "its pages"
		if other.Priority == own.Priority {
			which = "some of its pages"
		}
		return 0, report.NoteOf("", fault.New(fault.OtherArea, "no memory was paged, since %s would go to %s, whose priority is %d to this swap's %d",
			which, other.Path, other.Priority, own.Priority).WithFix("to time faults and writes, take that area off for a moment"))
	}
	room := min(available/4, (own.Size-own.Used)/2)
	if room < leastPaged {
		return 0, report.NoteOf("", fault.New(fault.NotEnoughMemory, "no memory was paged, since only %s of memory and %s of this swap are free",
			available, own.Size-own.Used).WithFix("try again with %s and %s", 4*leastPaged, 2*leastPaged))
	}
	return min(max(wanted, leastPaged), mostPaged, room).RoundDown(hugePage), Obstacle{}
}
