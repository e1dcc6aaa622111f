package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/localdisk"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/pieces"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// A local disk stands in for a session. Its login is a map of the whole device, which keeps others from claiming that.

func (h *Linux) diskMap(site int) (dm.Map, bool, error) {
	volumes, err := h.volumesAt(site)
	for _, v := range volumes {
		if v.Letter == diskLetter {
			return v.Map, true, err
		}
	}
	return dm.Map{}, false, err
}

func (h *Linux) attachDisk(site int, disk config.Disk) (machine.DiskFacts, error) {
	finder := &h.sites[site].finder
	finder.Root, finder.Run = h.roots.Root, realtime.Output
	device, err := finder.Find(disk)
	if err != nil {
		return machine.DiskFacts{}, err
	}
	note := area.Volume{Tag: h.sites[site].tag, Local: true, Letter: diskLetter}.Note()
	if err := withMap(named(h.volumeName(site, diskLetter)), func(c dm.Control) error {
		return c.CreateVolume(note, dm.Stretch{Number: device.ID(), Length: device.Size() / localdisk.Block * localdisk.Block})
	}); err != nil {
		return machine.DiskFacts{}, err
	}
	// The number may have become another device's since its label was read.
	opened, _, _, err := h.openDisk(site, device.Node())
	if err != nil {
		return machine.DiskFacts{}, err
	}
	defer opened.Close()
	if serial, err := opened.Pieces()[0].Serial(); err != nil || serial != (localdisk.Label{ID: disk.ID}).Serial() {
		return machine.DiskFacts{}, cmp.Or(err, errWentAway(h.volumeName(site, diskLetter)))
	}
	return machine.DiskFacts{Destination: device.Node()}, nil
}

// detachDisk fails while anything lies on the disk, or has it open.
func (h *Linux) detachDisk(site int) error {
	whole, found, err := h.diskMap(site)
	if err != nil || !found {
		return cmp.Or(err, dm.RemoveUnfinished(h.roots.Sys(), h.volumeName(site, diskLetter)))
	}
	return withMap(whole.Open, dm.Control.Remove)
}

// localDisk is a Session and its one Piece. Nobody shares it, so it has no keys, and nothing to fence.
type localDisk struct {
	queueing
	noFabric
	whole dm.Map
	file  *os.File
	block int
	label localdisk.Label
	// stat is the map's, and presence any file of the device under that.
	stat, presence sysfs.Attribute
	// These count the I/O that is ours, and so no page.
	reads, writes atomic.Uint64
}

func (h *Linux) openDisk(site int, destination string) (Session, machine.DiskFacts, string, error) {
	whole, found, err := h.diskMap(site)
	if err != nil || !found || whole.Below == "" {
		return nil, machine.DiskFacts{}, "", cmp.Or(err, pieces.ErrNoDisk(destination))
	}
	d := &localDisk{whole: whole}
	d.queueing = queueing{host: h, site: site, local: true, stretches: d.stretches}
	var errs [4]error
	d.stat, errs[0] = h.roots.Sys().Sub("block", whole.Device()).Open("stat", os.O_RDONLY)
	d.presence, errs[1] = h.roots.Sys().Sub("class/block", whole.Below).Open("ro", os.O_RDONLY)
	if d.file, errs[2] = blockdev.OpenNumber(whole.Number, os.O_RDWR|unix.O_DIRECT); errs[2] == nil {
		d.block, errs[3] = blockdev.BlockSize(d.file)
	}
	if err := errors.Join(errs[:]...); err != nil {
		d.Close()
		return nil, machine.DiskFacts{}, "", err
	}
	_, _ = d.Serial() // a disk that fails must still be watched
	facts := machine.DiskFacts{Destination: "/dev/" + whole.Below, Layout: machine.OneDisk, Size: d.label.Size}
	return d, facts, fmt.Sprintf("%s on the local disk %s", localdisk.Room(whole.Size), whole.Below), nil
}

func (d *localDisk) Close() {
	_ = d.file.Close() // nothing is buffered
	d.stat.Close()
	d.presence.Close()
}

func (d *localDisk) stretches(machine.Layout) ([]dm.Stretch, error) {
	return []dm.Stretch{{Number: d.whole.Number, Offset: localdisk.Front, Length: localdisk.Room(d.whole.Size)}}, nil
}

func (d *localDisk) Read() machine.LinkReading {
	var buffer [8]byte
	var stat [5]int64
	if _, err := d.presence.Read(buffer[:]); errors.Is(err, unix.ENODEV) {
		return machine.LinkReading{State: machine.LinkRemoved}
	}
	err := d.stat.Numbers(stat[:])
	writes := uint64(stat[4]) - d.writes.Load()
	return machine.LinkReading{State: machine.LinkRunning, Counted: err == nil, Completed: uint64(stat[0]) - d.reads.Load() + writes, Writes: writes}
}

func (d *localDisk) Serial() (string, error) {
	label, found, err := localdisk.Read(d.file)
	if d.reads.Add(1); err == nil && !found {
		err = fault.New(fault.ForeignDisk, "/dev/%s has lost its label, so nothing was written", d.whole.Below).WithFix("run `ramswap-client add-disk` again")
	}
	if err == nil {
		d.label = label
	}
	return label.Serial(), err
}

func (d *localDisk) NoteSize(swap size.Bytes) error {
	if d.label.ID == "" || d.label.Size == swap {
		return nil
	}
	label := d.label
	label.Size = swap
	err := d.write(label.Encode(), 0)
	if err == nil {
		d.label = label
	}
	return err
}

func (d *localDisk) write(block []byte, offset int) error {
	_, err := d.file.WriteAt(block, int64(offset))
	d.writes.Add(1)
	return err
}

// ReadStart, like WriteSector, gives each stamp a block behind the label, as the disk may have no smaller unit.
func (d *localDisk) ReadStart(sectors []byte) error {
	blocks := blockdev.Buffer(len(sectors) / scsi.SectorSize * d.block)
	_, err := d.file.ReadAt(blocks, localdisk.Block)
	d.reads.Add(1)
	for i := range len(sectors) / scsi.SectorSize {
		copy(sectors[i*scsi.SectorSize:][:scsi.SectorSize], blocks[i*d.block:])
	}
	return err
}

func (d *localDisk) WriteSector(number byte, sector []byte) error {
	block := blockdev.Buffer(d.block)
	copy(block, sector)
	return d.write(block, localdisk.Block+int(number)*d.block)
}

func (d *localDisk) Pieces() []Piece               { return []Piece{d} }
func (d *localDisk) Layout() machine.Layout        { return machine.OneDisk }
func (d *localDisk) Mapped() ([]scsi.Piece, error) { return []scsi.Piece{scsi.FirstPiece}, nil }
func (d *localDisk) OpenPiece(scsi.Piece) (LoosePiece, error) {
	return nil, pieces.ErrNoDisk(d.whole.Below)
}

// noFabric is the rest of Session and Piece, which means nothing to a local disk.
type noFabric struct{}

func (noFabric) Port() address.GUID        { return 0 }
func (noFabric) Heartbeat() (bool, error)  { return false, nil }
func (noFabric) Keys() ([]uint64, error)   { return nil, nil }
func (noFabric) Reserved() (bool, error)   { return false, nil }
func (noFabric) Register(uint64) error     { return nil }
func (noFabric) ClearKeys(uint64) error    { return nil }
func (noFabric) Reserve(uint64) error      { return nil }
func (noFabric) Preempt(_, _ uint64) error { return nil }
func (noFabric) ResetLUN() error           { return nil }
func (noFabric) Tune(*config.Target) error { return nil }
func (noFabric) Rescan() error             { return nil }
func (noFabric) StartReconnecting() error  { return nil }
func (noFabric) StopReconnecting() error   { return nil }
func (noFabric) Sweep(int64) error         { return nil }
func (noFabric) Abort() error              { return nil }
func (noFabric) Idle() bool                { return true }
func (noFabric) AwaitIdle() bool           { return true }
func (noFabric) Probe()                    {}
