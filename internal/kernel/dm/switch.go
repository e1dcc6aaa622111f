package dm

import (
	"bytes"
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/sabotage"
)

// sectorField comes before the text of a message.
const sectorField = 8

// Switch pauses, resumes and fails one queue, through files that it opened beforehand. It allocates nothing, so its
// errors are bare errnos. It is for one goroutine at a time.
type Switch struct {
	control        *os.File
	inFlight, stat sysfs.Attribute
	// countsEarly holds before Linux 6.3, where stat counts a map's I/O as it begins and not as it ends.
	countsEarly bool
	// blank is a request with the map's name in it, and r the one under way.
	blank unix.DmIoctl
	r     request
	ioctl func(control, command uintptr, r *request) error
}

// OpenSwitch needs root. It follows the queue through any rename or move.
func (m Map) OpenSwitch(sys, dev sysfs.Dir) (*Switch, error) {
	control, badControl := os.OpenFile(dev.Path("mapper/control"), os.O_RDWR, 0)
	inFlight, badCounts := sys.Sub("block", m.Device()).Open("inflight", os.O_RDONLY)
	stat, badStat := sys.Sub("block", m.Device()).Open("stat", os.O_RDONLY)
	s := &Switch{control: control, inFlight: inFlight, stat: stat, blank: Control{uuid: m.uuid}.request().DmIoctl, ioctl: ioctl}
	s.countsEarly = kmod.Before(kmod.Release(), 6, 3)
	if err := errors.Join(badControl, badCounts, badStat); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close leaves the queue as it is.
func (s *Switch) Close() {
	_ = s.control.Close() // nothing is buffered
	s.inFlight.Close()
	s.stat.Close()
}

// Writes counts those that have left the queue for good.
func (s *Switch) Writes() (uint64, error) {
	var underWay [2]int64
	if s.countsEarly {
		// This comes first, so that a write which begins meanwhile cannot hide one that has ended.
		if err := s.inFlight.Numbers(underWay[:]); err != nil {
			return 0, err
		}
	}
	var stat [5]int64
	err := s.stat.Numbers(stat[:])
	return uint64(stat[4] - underWay[1]), err
}

// Busy reports whether anybody waits for the queue.
func (s *Switch) Busy() (bool, error) {
	var counts [2]int64
	err := s.inFlight.Numbers(counts[:])
	if errors.Is(err, unix.ENODEV) { // a removed map has no I/O
		return false, nil
	}
	return counts != [2]int64{}, err
}

// status returns the kernel's text, which is good until the next request.
func (s *Switch) status(flags uint32) ([]byte, error) {
	s.r = request{DmIoctl: s.blank}
	s.r.Flags = flags | unix.DM_NOFLUSH_FLAG
	err := s.ioctl(s.control.Fd(), unix.DM_TABLE_STATUS, &s.r)
	text, _, _ := bytes.Cut(s.r.payload[unix.SizeofDmTargetSpec:], []byte{0})
	return text, err
}

// path returns the number of the queue's disk. It gives ENODATA for a queue that has no table.
func (s *Switch) path() (number []byte, paused bool, err error) {
	rest, err := s.status(0)
	for err == nil && len(rest) > 0 {
		if number, rest = sysfs.NextWord(rest); bytes.IndexByte(number, ':') >= 0 {
			state, _ := sysfs.NextWord(rest)
			return number, string(state) == "F", nil
		}
	}
	return nil, false, cmp.Or(err, error(unix.ENODATA))
}

// Paused is also true after an error from the disk.
func (s *Switch) Paused() (bool, error) {
	_, paused, err := s.path()
	return paused, err
}

// Failing reports whether Fail has been called.
func (s *Switch) Failing() (bool, error) {
	table, err := s.status(unix.DM_STATUS_TABLE_FLAG)
	if err == nil && len(table) == 0 {
		err = unix.ENODATA
	}
	return !bytes.Contains(table, []byte("queue_if_no_path")), err
}

func (s *Switch) message(verb string, number []byte) error {
	sabotage.Step(verb)
	var buffer [64]byte
	text := append(append(buffer[:0], verb...), number...)
	s.r = request{DmIoctl: s.blank}
	copy(s.r.payload[sectorField:], text)
	return s.ioctl(s.control.Fd(), unix.DM_TARGET_MSG, &s.r)
}

func (s *Switch) tellPath(verb string) error {
	number, _, err := s.path()
	if err != nil {
		return err
	}
	return s.message(verb, number)
}

// Pause makes new I/O wait in the queue.
func (s *Switch) Pause() error { return s.tellPath("fail_path ") }

// Resume lets waiting I/O go on. The kernel never does this itself.
func (s *Switch) Resume() error { return s.tellPath("reinstate_path ") }

// Fail ends waiting and later I/O with an error.
func (s *Switch) Fail() error {
	if err := s.Pause(); err != nil {
		return err
	}
	return s.message("fail_if_no_path", nil)
}
