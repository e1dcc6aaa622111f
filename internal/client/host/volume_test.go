package host

import (
	"errors"
	"strings"
	"testing"

	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/scsi"
)

func TestADiskUnderAnotherSwapsQueueIsRefused(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("other", 1)
	errReached := errors.New("the disk was reached")
	s := queueing{host: open(t, tree, "mine"), stretches: func(machine.Layout) ([]dm.Stretch, error) { return nil, errReached }}
	serial := scsi.Serial(make([]byte, 16))
	if err := s.CreateQueue(serial, machine.OneDisk); err == nil || !strings.Contains(err.Error(), "another swap or copy, /dev/mapper/ramswap-other") {
		t.Errorf("got %v", err)
	}
	// A bridge only has the disk's serial.
	tree.Remove("sys/block/dm-1/slaves/sd1")
	tree.Write("sys/block/dm-1/slaves", map[string]string{tree.ArrayOf("other").String(): ""})
	if err := s.CreateQueue(serial, machine.OneDisk); !errors.Is(err, errReached) {
		t.Errorf("beside a bridge, got %v", err)
	}
}
