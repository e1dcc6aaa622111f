package plan

import (
	"regexp"
	"testing"
)

func TestAStepUnderWayIsNoOrder(t *testing.T) {
	for action := Pin; action <= Ask; action++ {
		for _, further := range []bool{false, true} {
			step := Step{Action: action, Client: "node1", Live: further, Further: further}
			if !regexp.MustCompile(`^(node1: )?[a-z]+ing \S`).MatchString(step.UnderWay()) {
				t.Errorf("%q is told as %q", step, step.UnderWay())
			}
		}
	}
}
