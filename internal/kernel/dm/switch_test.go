package dm

import (
	"bytes"
	"cmp"
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/testkit"
)

func TestASwitchNamesTheQueuesDiskAndAllocatesNothing(t *testing.T) {
	root := testkit.Tree(t, map[string]string{"block/dm-3/inflight": "       0        2", "block/dm-3/stat": "  7 0 56 3   9 0 72 4", "mapper/control": ""})
	s, err := Map{Node: "/dev/dm-3", uuid: "RAMSWAP-1"}.OpenSwitch(root, root)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	status, table := "2 1 0 0 1 1 A 0 1 0 8:16 F 1", "3 queue_if_no_path queue_mode bio 0 1 1 round-robin 0 1 1 8:16 1"
	messages := make([]byte, 0, 200)
	s.ioctl = func(_, command uintptr, r *request) error {
		switch {
		case command == unix.DM_TARGET_MSG:
			text, _, _ := bytes.Cut(r.payload[sectorField:], []byte{0})
			messages = append(append(messages, text...), ';')
		case r.Flags&unix.DM_STATUS_TABLE_FLAG != 0:
			copy(r.payload[unix.SizeofDmTargetSpec:], table)
		default:
			copy(r.payload[unix.SizeofDmTargetSpec:], status)
		}
		return nil
	}
	var busy, paused, failing bool
	var early, late uint64
	count := testing.AllocsPerRun(10, func() {
		messages = messages[:0]
		busy, _ = s.Busy()
		s.countsEarly = true
		early, _ = s.Writes()
		s.countsEarly = false
		late, _ = s.Writes()
		paused, _ = s.Paused()
		failing, _ = s.Failing()
		err = cmp.Or(s.Resume(), s.Fail())
	})
	if want := "reinstate_path 8:16;fail_path 8:16;fail_if_no_path;"; count > 0 || err != nil || !busy || !paused || failing || string(messages) != want {
		t.Errorf("%.0f allocations, %v: busy %t, paused %t, failing %t, and %q", count, err, busy, paused, failing, messages)
	}
	if early != 7 || late != 9 {
		t.Errorf("%d writes have ended on a kernel that counts early, and %d on another", early, late)
	}
	status, table = "", ""
	if _, err := s.Failing(); err == nil || !errors.Is(s.Pause(), unix.ENODATA) {
		t.Error("a queue with no table has a state")
	}
}
