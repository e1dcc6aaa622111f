package qp1

import (
	"testing"

	"github.com/vishvananda/netlink/nl"
)

// queuePairs makes the kernel's answer from each pair's type and state.
func queuePairs(pairs ...[2]byte) []byte {
	const attrEntry = 20
	table := nl.NewRtAttr(attrQueuePairs, nil)
	for _, pair := range pairs {
		entry := table.AddRtAttr(attrEntry, nil)
		entry.AddRtAttr(attrType, pair[:1])
		entry.AddRtAttr(attrState, pair[1:])
	}
	return append(nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_NAME, nl.ZeroTerminated("rxe0")).Serialize(), table.Serialize()...)
}

func TestOnlyQP1InErrorBreaksAPort(t *testing.T) {
	const connected, ready = 2, 3
	if listsBrokenQP1(queuePairs([2]byte{typeGSI, ready}, [2]byte{connected, stateError})) {
		t.Error("a failed session counts as a broken port")
	}
	if !listsBrokenQP1(queuePairs([2]byte{connected, ready}, [2]byte{typeGSI, stateError})) {
		t.Error("a broken QP1 is missed")
	}
}

func FuzzQueuePairs(f *testing.F) {
	f.Add(queuePairs([2]byte{typeGSI, stateError}))
	f.Fuzz(func(t *testing.T, message []byte) {
		if listsBrokenQP1(message) && len(message) < 21 {
			t.Errorf("%x is too short to list a queue pair", message)
		}
	})
}
