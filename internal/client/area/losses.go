package area

import (
	"time"

	"ramswap/internal/client/machine"
)

// LossesRecord outlasts the areas that were removed.
const LossesRecord = "_losses.json"

// Loss is a time when pages were lost.
type Loss struct {
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
	Cause  string    `json:"cause"`
	Reason string    `json:"reason"`
	Units  []string  `json:"units"`
	// at tells the owner that has had the loss from its next one.
	at machine.Time
}

// Same reports whether two are one loss, or both none.
func (l *Loss) Same(other *Loss) bool {
	if l == nil || other == nil {
		return l == other
	}
	return l.Time.Equal(other.Time) && l.Bytes == other.Bytes && l.Cause == other.Cause
}

// PastLoss is the last loss of an area that has been removed since.
type PastLoss struct {
	Area string `json:"area"`
	Loss
}

// PastLosses lists them.
func (h Host) PastLosses() (losses []PastLoss, err error) {
	err = h.State().Load(LossesRecord, &losses)
	return losses, err
}
