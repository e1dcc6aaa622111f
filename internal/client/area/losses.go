package area

import (
	"slices"
	"time"
)

// lossesRecord outlasts the areas that were removed.
const lossesRecord = "_losses.json"

// Loss is a time when pages were lost.
type Loss struct {
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
	Cause  string    `json:"cause"`
	Reason string    `json:"reason"`
	Units  []string  `json:"units"`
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

// PastLosses needs no root.
func PastLosses() (losses []PastLoss, err error) {
	err = state.Load(lossesRecord, &losses)
	return losses, err
}

// keepLoss comes before an area's record is deleted.
func keepLoss(name string) error {
	var record Record
	if state.Load(name+recordSuffix, &record) != nil || record.LastLoss == nil {
		return nil
	}
	unlock, err := state.Lock("_losses.lock")
	if err != nil {
		return err
	}
	defer unlock()
	losses, err := PastLosses()
	if err != nil {
		return err
	}
	losses = slices.DeleteFunc(losses, func(past PastLoss) bool { return past.Area == name })
	return state.Save(lossesRecord, append(losses, PastLoss{name, *record.LastLoss}))
}
