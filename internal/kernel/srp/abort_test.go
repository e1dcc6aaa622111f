package srp

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func neverIdle() bool { return false }

func TestAbortReportsOnlyAResetThatDidNotHappen(t *testing.T) {
	for _, c := range []struct{ answer, want error }{{nil, nil}, {unix.EIO, nil}, {unix.EAGAIN, unix.EAGAIN}, {unix.EACCES, unix.EACCES}} {
		if got := new(Link).Abort(func() error { return c.answer }, neverIdle); !errors.Is(got, c.want) {
			t.Errorf("a reset that gave %v: got %v, want %v", c.answer, got, c.want)
		}
	}
}

func TestAbortInterruptsAResetThatGetsNoAnswer(t *testing.T) {
	var ended error
	err := new(Link).Abort(func() error {
		_, ended = unix.Poll(nil, 60_000)
		return ended
	}, neverIdle)
	if err != nil || !errors.Is(ended, unix.EINTR) {
		t.Errorf("the reset ended in %v, and Abort gave %v", ended, err)
	}
}
