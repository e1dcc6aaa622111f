package host

import (
	"errors"
	"fmt"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// piece has the files of one of a login's disks open.
type piece struct {
	scsi.Device
	link    *srp.Link
	disk    srp.Disk
	session *session
}

func (s *session) open(disk srp.Disk) (*piece, error) {
	link, err := s.login.OpenLink(disk)
	if err != nil {
		return nil, err
	}
	p := &piece{link: link, disk: disk, session: s}
	p.Device, err = scsi.Open(s.host.roots.Root.Path(disk.Generic))
	if err = errors.Join(err, disk.RetryNothing()); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *piece) Close() {
	p.Device.Close()
	p.link.Close()
}

func (p *piece) Size() size.Bytes { return p.disk.Size }

func (p *piece) Forget() error {
	if p.disk.Held() {
		return fault.New(fault.DiskInUse, "%s stays, as something lies on it", p.disk.Name).WithFix("`lsblk` shows what that is")
	}
	return p.disk.Forget()
}

func (p *piece) Tune(target *config.Target) error {
	tuning := target.Tuning
	tuning.Channels = p.session.login.Channels() // a login goes on if it loses some
	info, err := memory.ReadIn(p.session.host.roots.Proc())
	if err == nil {
		err = p.disk.Tune(tuning, info.Total)
	}
	if err != nil {
		return fmt.Errorf("paging may be slow: %w", err)
	}
	return nil
}
