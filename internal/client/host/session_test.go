package host

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

func TestADiskThatCannotBeOpenedYetIsTriedAgain(t *testing.T) {
	answers := []error{fmt.Errorf("loading the table: %w", unix.ENXIO), unix.ENODEV, unix.EBUSY, nil}
	err := onceOpenable(func() (answer error) {
		answer, answers = answers[0], answers[1:]
		return answer
	})
	if !errors.Is(err, unix.EBUSY) {
		t.Errorf("got %v, with %v left", err, answers)
	}
}
