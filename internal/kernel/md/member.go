package md

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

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

func standingRead(state string, err error) Standing {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENODEV) {
		return Unknown
	}
	return standingOf(state)
}

func standingOf(state string) Standing {
	switch flags := strings.Split(state, ","); {
	case state == "":
		return Outside
	case slices.Contains(flags, "faulty"):
		return Faulty
	case slices.Contains(flags, "in_sync"):
		return Whole
	}
	return Spare
}

// Member is a device's place in an array.
type Member struct{ dir sysfs.Dir }

// Standing needs no root.
func (m Member) Standing() Standing { return standingRead(m.dir.Read("state")) }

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
type Watch struct {
	sysfs.Attribute
	last *atomic.Int32
}

// Watch needs no root.
func (m Member) Watch() (Watch, error) {
	state, err := m.dir.Open("state", os.O_RDONLY)
	w := Watch{state, new(atomic.Int32)}
	if w.last.Store(int32(Unknown)); err == nil && w.Standing() == Unknown {
		w.Close()
		err = fmt.Errorf("%s cannot be read", m.dir.Path("state"))
	}
	return w, err
}

// Standing takes none of md's locks. If the state cannot be read, the last one stands.
func (w Watch) Standing() Standing {
	if standing := standingRead(w.Read()); standing != Unknown {
		w.last.Store(int32(standing))
	}
	return Standing(w.last.Load())
}
