package md

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
)

// Standing is what md takes a device for. A member whose disk has died can still be Whole.
type Standing int

// A Spare is being filled, or waits to be.
const (
	Outside Standing = iota
	Spare
	Whole
	Faulty
	// Unknown is the standing of a member whose state could not be read.
	Unknown
)

func standingRead(state []byte, err error) Standing {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENODEV) {
		return Unknown
	}
	return standingOf(state)
}

// No other flag has either of these words in it.
func standingOf(state []byte) Standing {
	switch {
	case len(state) == 0:
		return Outside
	case bytes.Contains(state, []byte("faulty")):
		return Faulty
	case bytes.Contains(state, []byte("in_sync")):
		return Whole
	}
	return Spare
}

// Member is a device's place in an array.
type Member struct{ dir sysfs.Dir }

// Standing needs no root.
func (m Member) Standing() Standing { return standingRead(os.ReadFile(m.dir.Path("state"))) }

func (m Member) barReads() error { return m.dir.Write("state", "writemostly") }

// FillBegun reports whether md has started the thread that fills this spare.
func (m Member) FillBegun() (bool, error) {
	if slot, err := m.dir.Read("slot"); err != nil || slot == "none" {
		return false, err
	}
	// This changes nothing, but waits for the lock that md holds from giving the slot until it has the thread.
	return true, m.barReads()
}

// Remove must never be given the last whole member, which would break the array for good.
// It fails with EBUSY until the member's I/O has ended.
func (m Member) Remove() error {
	if m.Standing() != Faulty {
		if err := m.dir.Write("state", "faulty"); err != nil {
			return err
		}
	}
	return m.dir.Write("state", "remove")
}

// Watch follows a member through a file that it opened beforehand.
type Watch struct{ sysfs.Attribute }

// Watch needs no root.
func (m Member) Watch() (Watch, error) {
	state, err := m.dir.Open("state", os.O_RDONLY)
	w := Watch{state}
	if err == nil && w.Standing() == Unknown {
		w.Close()
		err = fmt.Errorf("%s cannot be read", m.dir.Path("state"))
	}
	return w, err
}

// Standing takes none of md's locks, and allocates nothing.
func (w Watch) Standing() Standing {
	var buffer [256]byte
	return standingRead(w.Read(buffer[:]))
}
