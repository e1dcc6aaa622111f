package srp

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/testkit"
)

func TestASessionIsStaleUntilItIsIdleOrHasHadAReconnect(t *testing.T) {
	for _, c := range []struct {
		state, busy, failures string
		want                  bool
	}{
		{"running", "0", "0", false},
		{"running", "1", "0", true},
		{"blocked", "0", "0", true},
		{"fail-fast", "0", "0", true},
		{"fail-fast", "0", "1", false},
		{"lost", "3", "0", false},
	} {
		dir := testkit.Tree(t, map[string]string{"state": c.state, "host_busy": c.busy, "failed_reconnects": c.failures})
		if got := (Session{dir, dir}).Stale(); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestARenewalNeedsTheResetToRunButNotToConnect(t *testing.T) {
	s := Session{host: testkit.Tree(t, nil)}
	for outcome, want := range map[error]error{nil: nil, unix.EIO: nil, unix.EAGAIN: unix.EAGAIN} {
		if got := s.Renew(func() error { return outcome }); !errors.Is(got, want) {
			t.Errorf("a reset that gives %v: got %v", outcome, got)
		}
	}
}
