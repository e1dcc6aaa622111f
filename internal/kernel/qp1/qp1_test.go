package qp1

import (
	"errors"
	"io/fs"
	"testing"

	"ramswap/internal/kernel/mad"
)

func TestWhichKernelsHideAFailure(t *testing.T) {
	for release, want := range map[string]bool{"5.15.0-1-generic": true, "6.1.0-40-amd64": true, "6.4": false, "6.12.48+deb13-amd64": false, "7.3.0": false, "": false} {
		if got := hidesFailure(release); got != want {
			t.Errorf("%q gives %v", release, got)
		}
	}
}

func TestAPortIsTestedUntilItHearsItselfAfterItsLastSend(t *testing.T) {
	var e echoes
	for i, step := range []struct {
		device             uint64
		sent               int64
		answer             error
		asked, deaf, fails bool
	}{
		{device: 1},
		{device: 1, sent: 2, asked: true},
		{device: 1, sent: 2},
		{device: 1, sent: 3, answer: mad.ErrNoAddress, asked: true},
		{device: 1, sent: 3, answer: fs.ErrPermission, asked: true, fails: true},
		{device: 1, sent: 3, answer: mad.ErrSilent, asked: true, deaf: true},
		{device: 1, sent: 3, answer: mad.ErrSilent, asked: true, deaf: true},
		{device: 2, sent: 2, asked: true},
	} {
		asked := false
		deaf, err := e.deaf(step.device, step.sent, func() error { asked = true; return step.answer })
		if asked != step.asked || deaf != step.deaf || (err != nil) != step.fails || err != nil && !errors.Is(err, step.answer) {
			t.Errorf("step %d: asked %v, deaf %v, error %v", i, asked, deaf, err)
		}
	}
}
