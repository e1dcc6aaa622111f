package host

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/plan"
)

func TestFragmentedMemoryIsCompactedAndNamed(t *testing.T) {
	for needed := range 4 {
		remedies := 0
		remedy := func() error { remedies++; return nil }
		err := despiteFragments(plan.Step{}, func() error {
			if remedies < needed {
				return fmt.Errorf("write enable: %w", unix.ENOMEM)
			}
			return nil
		}, remedy, remedy)
		if remedies != min(needed, 2) || (err != nil) != (needed > 2) || err != nil && !fault.Is(err, fault.Fragmented) {
			t.Errorf("with %d remedies needed, %d ran: %v", needed, remedies, err)
		}
	}
}
