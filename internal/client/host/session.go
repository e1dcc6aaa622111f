package host

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// session has the files of a login open.
type session struct {
	scsi.Device
	link  *srp.Link
	host  *Linux
	slot  int
	login srp.Session
	disk  srp.Disk
	port  address.GUID
}

// OpenSession is part of Devices.
func (h *Linux) OpenSession(slot int, destination string) (Session, machine.DiskFacts, string, error) {
	login, _ := h.findSession(slot)
	disk, err := h.diskOf(slot, login, destination)
	if err != nil {
		return nil, machine.DiskFacts{}, "", err
	}
	s := &session{host: h, slot: slot, login: login, disk: disk, port: login.LocalPort()}
	if s.link, err = login.OpenLink(disk); err != nil {
		return nil, machine.DiskFacts{}, "", err
	}
	s.Device, err = scsi.Open(h.roots.Root.Path(disk.Generic))
	if err = errors.Join(err, disk.RetryNothing()); err == nil && s.port == 0 {
		err = fmt.Errorf("the session %s does not name its port", login)
	}
	if err != nil {
		s.Close()
		return nil, machine.DiskFacts{}, "", err
	}
	from, _ := rdma.Find(rdma.Ports(h.roots.Sys()), s.port)
	return s, machine.DiskFacts{ByIP: login.Way().Port.GUID == 0, Channels: login.Channels(), Timeout: disk.Timeout()},
		fmt.Sprintf("%s on %s, logged in to %s from port %s as %s", disk.Size, disk.Name, destination, from, login), nil
}

// diskOf takes the one under the queue, if someone has scanned a restarted target and found a second.
func (h *Linux) diskOf(slot int, login srp.Session, destination string) (srp.Disk, error) {
	disks := login.Disks()
	if len(disks) == 0 {
		return srp.Disk{}, fault.New(fault.NoDisk, "the target %s took the login but offers no disk", destination).WithFix("see `ramswap-target status` there")
	}
	if len(disks) == 1 {
		return disks[0], nil
	}
	queue, _ := h.queue(slot) // a first login has none
	if i := slices.IndexFunc(disks, func(disk srp.Disk) bool { return disk.Name == queue.Below }); i >= 0 {
		return disks[i], nil
	}
	return srp.Disk{}, ErrForeignDisk(fmt.Sprintf("%s offers %d disks", destination, len(disks)))
}

// ErrForeignDisk is the error for a target that offers what is not ours.
func ErrForeignDisk(what string) error {
	return fault.New(fault.ForeignDisk, "%s, which is not an export of ramswap's, so nothing was written", what).
		WithFix("check the target's address, and remove the hand-made export that admits this host")
}

func (s *session) Close() {
	s.Device.Close()
	s.link.Close()
}

func (s *session) Port() address.GUID       { return s.port }
func (s *session) Idle() bool               { return s.link.Idle() }
func (s *session) StartReconnecting() error { return s.link.StartReconnecting() }
func (s *session) StopReconnecting() error  { return s.link.StopReconnecting() }

func (s *session) Read() machine.LinkReading {
	reads, writes, err := s.link.Counts()
	reading := machine.LinkReading{Counted: err == nil, Completed: reads + writes, Writes: writes, OldestProbe: machine.Time(s.link.OldestProbe())}
	reading.State = [...]machine.LinkState{
		srp.Unreadable: machine.LinkUnknown, srp.Running: machine.LinkRunning, srp.Blocked: machine.LinkBlocked,
		srp.FailingFast: machine.LinkFailingFast, srp.Removed: machine.LinkRemoved,
	}[s.link.State()]
	if reading.State != machine.LinkRunning {
		reading.FailedReconnects = s.link.FailedReconnects()
	}
	return reading
}

func (s *session) Tune(target *config.Target) error {
	tuning := target.Tuning
	tuning.Channels = s.login.Channels() // a login goes on if it loses some
	info, err := memory.ReadIn(s.host.roots.Proc())
	if err == nil {
		err = s.disk.Tune(tuning, info.Total)
	}
	if err != nil {
		return fmt.Errorf("paging may be slow: %w", err)
	}
	return nil
}

// ping ignores the answer, since the regular heartbeat brings the same.
func (s *session) ping() { _, _ = s.Heartbeat() }

func (s *session) Probe() { s.link.Probe(s.ping) }

func (s *session) Sweep(loginTimeout int64) error {
	if err := s.link.Sweep(s.ping, loginTimeout); err != nil && s.link.State() != srp.Removed {
		return fmt.Errorf("sending a command down each channel: %w", err)
	}
	return nil
}

func (s *session) Abort() error {
	if err := s.link.Abort(s.ResetHost); err != nil {
		return fmt.Errorf("the connection was not reset, so paging waits for the kernel's timeout: %w", err)
	}
	return nil
}

// CreateQueue leaves it to the kernel to refuse a disk that is in use.
func (s *session) CreateQueue(serial string) error {
	id := s.host.slots[s.slot].id
	err := onceOpenable(func() error {
		return withMap(named(id), func(c dm.Control) error { return c.CreateQueue(serial, s.disk.Number, s.disk.Size) })
	})
	if errors.Is(err, unix.EBUSY) {
		return fault.New(fault.DiskInUse, "the disk %s, or the name %s, is in use on this host", s.disk.Name, dm.Path(id)).
			WithFix("`lsblk` shows by what; if that is multipath, restart multipathd")
	}
	return err
}

func (s *session) MoveQueue() error {
	queue, err := s.host.queue(s.slot)
	if err != nil {
		return err
	}
	return onceOpenable(func() error {
		// A disk that has gone may have left its number to another.
		if s.link.State() != srp.Running {
			return errWentAway(queue.Name)
		}
		return withMap(queue.Open, func(c dm.Control) error { return c.Move(s.disk.Number, queue.Size) })
	})
}

// onceOpenable exists because a disk shows in sysfs a moment before it can be opened. Starting over would cost a mirror a fill.
func onceOpenable(open func() error) error {
	for try := 0; ; try++ {
		if err := open(); !errors.Is(err, unix.ENXIO) && !errors.Is(err, unix.ENODEV) || try == 10 {
			return err
		}
		time.Sleep(machine.Tick)
	}
}
