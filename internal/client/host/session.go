package host

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/pieces"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// session has the files of a login open.
type session struct {
	queueing
	login       srp.Session
	destination string
	layout      machine.Layout
	pieces      []*piece
	// link is the first piece's, and stands for what the disks share.
	link *srp.Link
	port address.GUID
}

// OpenSession is part of Devices.
func (h *Linux) OpenSession(site int, destination string, layout machine.Layout) (Session, machine.DiskFacts, string, error) {
	login, found := h.findSession(site)
	if !found {
		return h.openDisk(site, destination)
	}
	disks, err := pieces.Among(login.Disks(), layout.Pieces(), destination)
	// A target that has restarted has one disk, whatever it had before. Its serial then says so.
	if layout == (machine.Layout{}) || err != nil && !slices.ContainsFunc(login.Disks(), srp.Disk.Held) {
		layout, disks, err = pieces.Newest(login, destination)
	}
	if err != nil {
		return nil, machine.DiskFacts{}, "", err
	}
	s := &session{login: login, destination: destination, layout: layout, port: login.LocalPort()}
	s.queueing = queueing{host: h, site: site, stretches: s.stretches}
	var total size.Bytes
	for _, disk := range disks {
		p, err := s.open(disk)
		if err != nil {
			s.Close()
			return nil, machine.DiskFacts{}, "", err
		}
		s.pieces, total = append(s.pieces, p), total+disk.Size
	}
	if s.link = s.pieces[0].link; s.port == 0 {
		s.Close()
		return nil, machine.DiskFacts{}, "", fmt.Errorf("the session %s does not name its port", login)
	}
	facts := machine.DiskFacts{ByIP: true, LocalPort: s.port, Service: login.Service(), Layout: layout, Channels: login.Channels(), Timeout: disks[0].Timeout()}
	if way := login.Way(); way.Port.GUID != 0 {
		facts.ByIP, facts.Way, facts.Destination = false, config.Way{From: s.port, To: way.Port.GUID}, way.Destination()
	}
	from, _ := rdma.Find(rdma.Ports(h.roots.Sys()), s.port)
	return s, facts, fmt.Sprintf("%s on %s, logged in to %s from port %s as %s", total, disks[0].Name, destination, from, login), nil
}

func (s *session) Close() {
	for _, p := range s.pieces {
		p.Close()
	}
}

func (s *session) Port() address.GUID        { return s.port }
func (s *session) Layout() machine.Layout    { return s.layout }
func (s *session) NoteSize(size.Bytes) error { return nil }
func (s *session) StartReconnecting() error  { return s.link.StartReconnecting() }
func (s *session) StopReconnecting() error   { return s.link.StopReconnecting() }

func (s *session) Pieces() (all []Piece) {
	for _, p := range s.pieces {
		all = append(all, p)
	}
	return all
}

func (s *session) Idle() bool {
	for _, p := range s.pieces {
		if !p.link.Idle() {
			return false
		}
	}
	return true
}

func (s *session) AwaitIdle() bool {
	const pause, tries = 10 * time.Millisecond, 200
	for try := 0; !s.Idle(); try++ {
		if try == tries {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (s *session) Read() machine.LinkReading {
	reading := machine.LinkReading{Counted: true, OldestProbe: machine.Time(s.link.OldestProbe())}
	for _, p := range s.pieces {
		reads, writes, err := p.link.Counts()
		reading.Counted, reading.Completed, reading.Writes = reading.Counted && err == nil, reading.Completed+reads+writes, reading.Writes+writes
	}
	reading.State = [...]machine.LinkState{
		srp.Unreadable: machine.LinkUnknown, srp.Running: machine.LinkRunning, srp.Blocked: machine.LinkBlocked,
		srp.FailingFast: machine.LinkFailingFast, srp.Removed: machine.LinkRemoved,
	}[s.link.State()]
	if reading.State != machine.LinkRunning {
		reading.FailedReconnects = s.link.FailedReconnects()
	}
	return reading
}

func (s *session) Mapped() (all []scsi.Piece, err error) {
	luns, err := s.pieces[0].LUNs()
	for _, lun := range luns {
		all = append(all, scsi.PieceAt(lun))
	}
	return all, err
}

// Rescan also forgets the disks of an offer that the target has withdrawn, as the next may have the same numbers.
func (s *session) Rescan() error {
	luns, err := s.pieces[0].LUNs()
	if err != nil {
		return err
	}
	for _, disk := range s.login.Disks() {
		if !slices.Contains(luns, disk.LUN) && !disk.Held() {
			err = errors.Join(err, disk.Forget())
		}
		luns = slices.DeleteFunc(luns, func(lun uint64) bool { return lun == disk.LUN })
	}
	if len(luns) > 0 {
		err = errors.Join(err, s.login.Scan())
	}
	for try := 0; try < 40 && s.login.Arriving(s.login.Disks()); try++ {
		time.Sleep(machine.Tick / 2)
	}
	return err
}

func (s *session) OpenPiece(wanted scsi.Piece) (LoosePiece, error) {
	disks, err := pieces.Among(s.login.Disks(), []scsi.Piece{wanted}, s.destination)
	if err != nil {
		return nil, err
	}
	p, err := s.open(disks[0])
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (s *session) stretches(layout machine.Layout) (stretches []dm.Stretch, err error) {
	disks := []srp.Disk{s.pieces[0].disk}
	if layout.Present != s.layout.Present || len(layout.Pieces()) > 1 {
		disks, err = pieces.Among(s.login.Disks(), layout.Pieces(), s.destination)
	}
	if err == nil && s.link.State() != srp.Running {
		err = errWentAway(s.host.queueName(s.slot()))
	}
	for _, disk := range disks {
		stretches = append(stretches, dm.Stretch{Number: disk.Number, Length: disk.Size})
	}
	return stretches, err
}

// ping ignores the answer, since the regular heartbeat brings the same.
func (s *session) ping() { _, _ = s.pieces[0].Heartbeat() }

func (s *session) Probe() { s.link.Probe(s.ping) }

func (s *session) Sweep(loginTimeout int64) error {
	if err := s.link.Sweep(s.ping, loginTimeout); err != nil && s.link.State() != srp.Removed {
		return fmt.Errorf("sending a command down each channel: %w", err)
	}
	return nil
}

func (s *session) Abort() error {
	if err := s.link.Abort(s.pieces[0].ResetHost, s.Idle); err != nil {
		return fmt.Errorf("the connection was not reset, so paging waits for the kernel's timeout: %w", err)
	}
	return nil
}
