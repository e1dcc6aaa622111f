package client

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/client/area"
	"ramswap/internal/client/control"
	"ramswap/internal/client/machine"
)

func TestARefusedChangeNamesWhatIsInTheWay(t *testing.T) {
	for _, c := range []struct {
		state string
		live  area.Snapshot
		want  string
	}{
		{machine.StatusActive, area.Snapshot{On: true, Owned: true}, "<nil>"},
		{machine.StatusDown, area.Snapshot{MarkedDown: true}, "<nil>"},
		{machine.StatusActive, area.Snapshot{On: true}, control.ErrNoOwner("a").Error()},
		{machine.StatusActive, area.Snapshot{On: true, Owned: true, MarkedDown: true}, "a is being taken down"},
		{machine.StatusStalled, area.Snapshot{On: true, Owned: true}, "a is stalled"},
	} {
		c.live.Name, c.live.State = "a", c.state
		if got := fmt.Sprint(requireChangeable(c.live)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.state, got, c.want)
		}
	}
}
