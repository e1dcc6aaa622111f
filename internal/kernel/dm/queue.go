package dm

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// CreateQueue puts a dm-multipath map of one path on a disk, which holds I/O while the disk is away.
// The kernel refuses a disk that is mounted, swapped to or otherwise held, and a serial that another queue has.
func (c Control) CreateQueue(serial, diskNumber string, length size.Bytes) error {
	// The kernel does not compare the serial with that of a queue whose UUID lacks the mark.
	maps, err := Maps(sysfs.Sys)
	if err != nil {
		return err
	}
	id, free := queueID(maps, serial)
	if !free {
		return fmt.Errorf("creating %s: %w", c.name, unix.EBUSY)
	}
	return c.create(id, segment{Queue, length, queueTable(diskNumber)})
}

// queueID adds a ~ for each bridge in the way, since a bridge keeps the UUID of a disk that it no longer lies on.
// Two queues that are made at once get the same, so the kernel still refuses one of them.
func queueID(maps []Map, serial string) (id string, free bool) {
	taken := func(m Map) bool { its, _ := idOf(m.uuid); return its == id && m.IsBridge() }
	for id = serial; slices.ContainsFunc(maps, taken); {
		id += "~"
	}
	return id, !slices.ContainsFunc(maps, func(m Map) bool { return m.Serial == serial && !m.IsBridge() })
}

// IsBridge reports whether a queue lies on an array.
func (m Map) IsBridge() bool { return m.Kind == Queue && strings.HasPrefix(m.Below, "md_") }

// CreateSecondQueue is for a swap whose first queue has become a bridge, or is about to, and keeps its serial.
// A queue that takes over from that one also takes its instance, and any other has 0.
func (c Control) CreateSecondQueue(serial string, instance uint64, diskNumber string, length size.Bytes) error {
	return c.create(fmt.Sprint(serial, "+", instance), segment{Queue, length, queueTable(diskNumber)})
}

// SetWaiting says whether I/O waits while the queue is paused, or fails.
func (c Control) SetWaiting(waits bool) error {
	if waits {
		return c.message("queue_if_no_path")
	}
	return c.message("fail_if_no_path")
}

// In bio mode a waiting task holds none of the disk's tags, which the rescue depends on.
func queueTable(diskNumber string) string {
	return "3 queue_if_no_path queue_mode bio 0 1 1 round-robin 0 1 1 " + diskNumber + " 1"
}

// Move puts a queue on another disk, and the waiting I/O goes there at once. It must not be cut short: the kernel
// stops queueing while it changes the table, and does not start again if a signal interrupts that.
func (c Control) Move(diskNumber string, length size.Bytes) error {
	return c.reload(segment{Queue, length, queueTable(diskNumber)})
}

// Bridge is a Move that ends a queue's work: it then only passes I/O on to an array, and errors back. The kernel lets
// no multipath map become another kind, and the swap or the cipher above it cannot be moved.
func (c Control) Bridge(arrayNumber string, length size.Bytes) error {
	return c.reload(segment{Queue, length, "2 queue_mode bio 0 1 1 round-robin 0 1 1 " + arrayNumber + " 1"})
}

func (c Control) reload(table segment) error {
	if err := c.load(table); err != nil {
		return err
	}
	if err := c.suspend(0, "changing the disk of"); err != nil {
		return errors.Join(err, c.clearNewTable())
	}
	return nil
}

func (c Control) clearNewTable() error {
	return c.request().send(c.file, unix.DM_TABLE_CLEAR, "clearing the new table of")
}

// Drain returns once a paused queue has no I/O below it. The disk's own counts miss what a task has yet to hand in.
func (c Control) Drain() error {
	// A Move that was killed may have left a table, which the resume would take up, and so end the pause.
	if err := c.clearNewTable(); err != nil {
		return err
	}
	if err := c.suspend(unix.DM_SUSPEND_FLAG, "draining"); err != nil {
		return err
	}
	return c.EndDrain()
}

// EndDrain leaves the queue paused.
func (c Control) EndDrain() error { return c.suspend(0, "ending the drain of") }

// suspend also resumes, and takes up a loaded table, unless the flags have DM_SUSPEND_FLAG.
func (c Control) suspend(flags uint32, action string) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, previous unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &previous); err != nil {
		return err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &previous, nil) //nolint:errcheck // the same call has just worked
	change := c.request()
	change.Flags = flags | unix.DM_NOFLUSH_FLAG | unix.DM_SKIP_LOCKFS_FLAG // a flush would fail the waiting I/O
	if err := change.send(c.file, unix.DM_DEV_SUSPEND, action); err != nil {
		return errors.Join(err, c.message("queue_if_no_path"))
	}
	return nil
}

func (c Control) message(text string) error {
	r := c.request()
	copy(r.payload[sectorField:], text)
	return r.send(c.file, unix.DM_TARGET_MSG, "sending "+text+" to")
}
