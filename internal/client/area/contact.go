package area

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// contact is the means to talk to a session's disk.
type contact struct {
	scsi.Device
	link *srp.Link
	// key is the local port's GUID, so that a key left by a crash can be told from another host's.
	key      uint64
	channels int
}

func openContact(session srp.Session, disk srp.Disk) (*contact, error) {
	link, err := session.OpenLink(disk)
	if err != nil {
		return nil, err
	}
	device, err := scsi.Open(disk.Generic)
	if err != nil {
		link.Close()
		return nil, err
	}
	return &contact{device, link, uint64(session.LocalPort()), session.Channels()}, nil
}

func (c *contact) Close() {
	if c != nil {
		c.Device.Close()
		c.link.Close()
	}
}

// within stops waiting for commands when ctx ends. On a dead link they take minutes to fail.
func within(ctx context.Context, commands func() error) error {
	done := make(chan error, 1)
	go func() { done <- commands() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// register returns the key of some other host, or 0.
func (c *contact) register() (stranger address.GUID, err error) {
	if err := c.Register(c.key); err != nil {
		return 0, fmt.Errorf("registering with the target: %w; run `ramswap-target doctor` there", err)
	}
	keys, err := c.Keys()
	ports := rdma.Ports(sysfs.Sys)
	for _, key := range keys {
		if !slices.ContainsFunc(ports, func(port rdma.Port) bool {
			_, ours := scsi.AnswerOf(key, uint64(port.GID.GUID))
			return ours
		}) {
			stranger = address.GUID(key)
		}
	}
	return stranger, err
}

// hasOurKey reports whether this port, or one that passes for it, has said that it has pages on the disk.
func (c *contact) hasOurKey() (bool, error) {
	keys, err := c.Keys()
	return slices.ContainsFunc(keys, func(key uint64) bool {
		_, ours := scsi.AnswerOf(key, c.key)
		return ours
	}), err
}

// claim registers and then reads the bit. The target sets the bit and then reads the keys, so the two cannot cross.
func (c *contact) claim() error {
	stranger, err := c.register()
	if err != nil {
		return err
	}
	if stranger != 0 {
		return fault.New(fault.DiskInUse, "port %s, which is not on this host, has pages on this disk", stranger).
			WithFix("give each host a client of its own on the target; if that port is gone for good, remove this client there with --force and add it again")
	}
	closing, err := c.Heartbeat()
	if err == nil && closing {
		return errDrained
	} else if err != nil {
		return err
	}
	// A write of the disk's last swapon must not land on the next one's pages.
	if err := c.ResetLUN(); err != nil {
		return fmt.Errorf("ending the commands of earlier logins: %w", err)
	}
	return nil
}

// release also clears the keys that a crash left under this host's other ports.
func (c *contact) release() error {
	if stranger, err := c.register(); err != nil || stranger != 0 {
		return c.Register(0)
	}
	return c.ClearKeys(c.key)
}

// releaseSoon is release for a link that may be dead, or a disk that may be gone.
// The key stays if a clone of this host has taken the disk over, since it is the clone's too.
func (c *contact) releaseSoon(keys sync.Locker, stamps *stamp.Ledger) error {
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	err := within(ctx, func() error {
		keys.Lock()
		defer keys.Unlock()
		if foreign, _ := stamps.Foreign(c); foreign && stamps.Begun() {
			return nil
		}
		return c.release()
	})
	if errors.Is(err, scsi.ErrNoSuchLUN) {
		return nil
	}
	return err
}
