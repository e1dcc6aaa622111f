package target

import (
	"os"
	"strings"
	"testing"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/sim"
	"ramswap/internal/target/host"
	"ramswap/internal/target/plan"
)

// crowded has no room for a second generation.
type crowded struct{ host.Host }

func (h crowded) Observe() (plan.Host, error) {
	seen, err := h.Host.Observe()
	seen.Memory.Available = plan.Headroom
	return seen, err
}

func TestASetCompletesOrChangesNothing(t *testing.T) {
	before, after := sim.ConfigText(64*size.MiB), sim.ConfigText(32*size.MiB)
	for memory, want := range map[string]string{"fill-memory": before, "free-memory": after} {
		s := simulate(t, "page", "expect pages yes", memory)
		s.writeConfig(after)
		var said string
		changes, err := run(s, func() (Changes, error) {
			this.Host = crowded{this.Host}
			made := rewrite{sim.ClientName, conf.File{Path: configPath, Text: []byte(before)}, conf.File{Path: configPath, Text: []byte(after)}}
			return made.completeOrUndo(report.NoChanges(), nil, Options{Progress: func(line string) { said += line }})
		})
		text, _ := os.ReadFile(configPath)
		if string(text) != want || fault.Is(err, fault.BadInput) != (want == before) || !strings.Contains(said, "leaving") || want == after && len(changes.Pending) > 0 {
			t.Errorf("after %s, set says %q and %v, and leaves %s", memory, said, err, text)
		}
		s.do("expect state active", "still loss none")
	}
}

func TestARepeatedAddWaitsForAResizeAndLeavesARefusedOnePending(t *testing.T) {
	for memory, pending := range map[string]int{"fill-memory": 1, "free-memory": 0} {
		s := simulate(t, "page", "expect pages yes", memory)
		s.writeConfig(sim.ConfigText(32 * size.MiB))
		changes, err := run(s, func() (Changes, error) {
			this.Host = crowded{this.Host}
			return awaitEarlierResize(sim.ClientName, report.NoChanges(), Options{})
		})
		if err != nil || len(changes.Pending) != pending {
			t.Errorf("after %s, add gives %+v, %v", memory, changes, err)
		}
		s.do("expect state active", "still loss none")
	}
}

func TestTheReserveCutsNoNewSize(t *testing.T) {
	cut := plan.Plan{Overdrawn: fault.Input("it does not fit")}
	gaining := cut
	gaining.Gains = true
	resume := edit{before: func(*Changes) error { return nil }}
	if (edit{}).check(cut) != nil || (edit{}).check(gaining) == nil || (edit{sized: true}).check(cut) == nil || resume.check(gaining) != nil {
		t.Error("only a raised reserve and a resume are to pass")
	}
}
