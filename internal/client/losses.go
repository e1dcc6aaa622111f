package client

import (
	"fmt"
	"strings"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/plumbing/size"
)

// Loss is the last time since boot that a swap's pages were lost.
type Loss struct {
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
	Cause  string    `json:"cause"`
	Reason string    `json:"reason"`
	// Units had pages in swap then. It is never nil, and is a pointer so that a Loss can be compared.
	Units *[]string `json:"units"`
}

// PastLoss is that of a swap that has been removed since.
type PastLoss struct {
	Swap string `json:"swap"`
	Loss
}

func lossOf(loss *area.Loss) *Loss {
	if loss == nil {
		return nil
	}
	units := append([]string{}, loss.Units...)
	return &Loss{loss.Time, loss.Bytes, loss.Cause, loss.Reason, &units}
}

// Lines tell of the named swap's loss.
func (l Loss) Lines(swap string) []string {
	lines := []string{fmt.Sprintf("%s: lost %s at %s: %s", swap, size.Bytes(l.Bytes), l.Time.Local().Format(time.DateTime), l.Reason)}
	if len(*l.Units) > 0 {
		lines = append(lines, "  units that had pages in swap: "+strings.Join(*l.Units, ", "))
	}
	return lines
}

func pastLosses() ([]PastLoss, error) {
	kept, err := owners.PastLosses()
	losses := []PastLoss{}
	for _, past := range kept {
		losses = append(losses, PastLoss{past.Area, *lossOf(&past.Loss)})
	}
	return losses, err
}

// lastLoss is nil too if the area cannot be read, which whoever acts on it reports.
func lastLoss(name string) *area.Loss {
	s, _ := owners.Look(name)
	return s.LastLoss
}
