package rig

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestHeldFramesArriveInOrderAfterTheRelease(t *testing.T) {
	path := filepath.Join(t.TempDir(), "eth1")
	guest, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path + ".nic"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = guest.Close() })
	var all traffic
	c, err := newCable(path, &all, func(*cable, []byte) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.close)
	receive := func(patience time.Duration) (byte, error) {
		var frame [1]byte
		_ = guest.SetReadDeadline(time.Now().Add(patience))
		_, err := guest.Read(frame[:])
		return frame[0], err
	}

	const frames = 100
	all.hold()
	for i := range byte(frames) {
		c.send([]byte{i})
	}
	if _, err := receive(50 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a frame got past the hold: %v", err)
	}
	all.release()
	for i := range byte(frames) {
		if got, err := receive(time.Minute); err != nil || got != i {
			t.Fatalf("in place of frame %d came %d, %v", i, got, err)
		}
	}
}
