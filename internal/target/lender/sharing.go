package lender

import (
	"errors"

	"ramswap/internal/target/plan"
)

const revivalRecord = "revivals.json"

func (l Lender) loadRevivals() (plan.Revivals, error) {
	owed := plan.Revivals{}
	err := l.Load(revivalRecord, &owed)
	return owed, err
}

// sparingNeighbours does a step that removes our TPG, which shuts the port for the other exports too. It notes
// beforehand that the port is to be opened again, since nothing in the kernel would show that after a kill.
func (l Lender) sparingNeighbours(step plan.Step, remove func() error) error {
	exports, err := l.Exports()
	if err != nil {
		return err
	}
	revival, needed := step.ToRevive(exports)
	if !needed {
		return remove()
	}
	owed, err := l.loadRevivals()
	if err != nil {
		return err
	}
	owed[revival.Port.GUID] = revival.Path
	if err := l.Save(revivalRecord, owed); err != nil {
		return err
	}
	return errors.Join(remove(), l.revive(revival))
}

func (l Lender) revive(step plan.Step) error {
	if err := l.Take(step); err != nil {
		return err
	}
	owed, err := l.loadRevivals()
	if err != nil {
		return err
	}
	delete(owed, step.Port.GUID)
	return l.Save(revivalRecord, owed)
}
