package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/area"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
)

// queueing puts a queue on the disks of a session or on a local disk, and moves it there.
type queueing struct {
	host  *Linux
	site  int
	local bool
	// stretches has the disks of a layout, or fails if they may have gone: their numbers could be another's by now.
	stretches func(machine.Layout) ([]dm.Stretch, error)
}

func (s *queueing) slot() int { return machine.SlotOf(s.site) }

// A session has a volume under its queue, and one for that to move to. diskLetter is for a local disk's own map.
const volumeLetters, diskLetter = "ab", 'd'

func (h *Linux) volumeName(site int, letter rune) string {
	return fmt.Sprintf("%s+%c", machine.SessionID(h.id, site), letter)
}

func (h *Linux) volumesAt(site int) ([]area.Volume, error) {
	stack, err := h.stack()
	return slices.DeleteFunc(stack.Volumes, func(v area.Volume) bool { return v.Tag != h.sites[site].tag }), err
}

func (h *Linux) removeUnusedVolumes(site int) error {
	volumes, err := h.volumesAt(site)
	for _, v := range volumes {
		if err == nil && v.Letter != diskLetter && !v.Held(h.roots.Sys()) {
			err = withMap(v.Open, dm.Control.Remove)
		}
	}
	for _, letter := range volumeLetters {
		err = cmp.Or(err, dm.RemoveUnfinished(h.roots.Sys(), h.volumeName(site, letter)))
	}
	return err
}

func (s *queueing) RemoveUnusedVolumes() error { return s.host.removeUnusedVolumes(s.site) }

// deviceFor returns what a queue with a layout lies on, and makes that if it is a volume.
func (s *queueing) deviceFor(layout machine.Layout) (dm.Stretch, error) {
	stretches, err := s.stretches(layout)
	if err != nil {
		return dm.Stretch{}, err
	} else if layout == machine.OneDisk && !s.local {
		return stretches[0], nil
	}
	h, length := s.host, layout.Hole
	for _, stretch := range stretches {
		length += stretch.Length
	}
	// An earlier session may have left one of the same layout, on disks that have gone.
	suits := func(v area.Volume) bool {
		below := h.roots.Sys().Sub("class/block", v.Below).Text("dev")
		return v.Layout == layout && slices.ContainsFunc(stretches, func(stretch dm.Stretch) bool { return stretch.Number == below })
	}
	for made := false; ; made = true {
		volumes, err := h.volumesAt(s.site)
		switch i := slices.IndexFunc(volumes, suits); {
		case err != nil:
			return dm.Stretch{}, err
		case i >= 0:
			return dm.Stretch{Number: volumes[i].Number, Length: length}, nil
		case made:
			return dm.Stretch{}, errWentAway(h.queueName(s.slot()))
		}
		if err := s.createVolume(layout, stretches); err != nil {
			return dm.Stretch{}, err
		}
	}
}

func (s *queueing) createVolume(layout machine.Layout, stretches []dm.Stretch) error {
	h := s.host
	if layout.Hole > 0 {
		if err := loadUnderSwap("dm_zero"); err != nil {
			return err
		}
	}
	if err := h.removeUnusedVolumes(s.site); err != nil {
		return err
	}
	kept, err := h.volumesAt(s.site)
	if err != nil {
		return err
	}
	volume := area.Volume{Tag: h.sites[s.site].tag, Layout: layout, Local: s.local}
	for _, letter := range volumeLetters {
		if !slices.ContainsFunc(kept, func(v area.Volume) bool { return v.Letter == letter }) {
			volume.Letter = letter
		}
	}
	if volume.Letter == 0 {
		return fmt.Errorf("something holds both volumes of %s; `lsblk` shows what", h.queueName(s.slot()))
	}
	return withMap(named(h.volumeName(s.site, volume.Letter)), func(c dm.Control) error {
		return c.CreateVolume(volume.Note(), append([]dm.Stretch{{Length: layout.Hole}}, stretches...)...)
	})
}

// CreateQueue leaves it to the kernel to refuse a disk that is in use.
func (s *queueing) CreateQueue(serial string, layout machine.Layout) error {
	h, name := s.host, s.host.queueName(s.slot())
	stack, badStack := h.stack()
	all, badMaps := dm.Maps(h.roots.Sys())
	err := cmp.Or(badStack, badMaps)
	if err != nil {
		return err
	}
	for _, other := range all {
		if scsi.SameLending(other.Serial, serial) && !other.IsBridge() {
			return fault.New(fault.DiskInUse, "the disk is that of another swap or copy, %s", other.Path).WithFix("list each target once")
		}
	}
	second := stack.Bridge.Node != "" || stack.HasArray && s.slot() == 0
	if second {
		name = h.secondQueueName(s.slot())
	}
	err = onceOpenable(func() error {
		below, err := s.deviceFor(layout)
		if err != nil {
			return err
		}
		return withMap(named(name), func(c dm.Control) error {
			if second {
				return c.CreateSecondQueue(serial, 0, below.Number, below.Length)
			}
			return c.CreateQueue(serial, below.Number, below.Length)
		})
	})
	if errors.Is(err, unix.EBUSY) {
		return fault.New(fault.DiskInUse, "the disk, or the name %s, is in use on this host", dm.Path(name)).
			WithFix("`lsblk` shows by what; if that is multipath, restart multipathd")
	}
	return err
}

func (s *queueing) PrepareMove(layout machine.Layout) error {
	return onceOpenable(func() error {
		_, err := s.deviceFor(layout)
		return err
	})
}

func (s *queueing) DrainQueue() error {
	queue, err := s.host.queue(s.slot())
	if err != nil {
		return err
	}
	return withMap(queue.Open, dm.Control.Drain)
}

func (s *queueing) MoveQueue(layout machine.Layout) error {
	queue, err := s.host.queue(s.slot())
	if err != nil {
		return err
	}
	return onceOpenable(func() error {
		below, err := s.deviceFor(layout)
		if err != nil {
			return err
		} else if below.Length < queue.Size {
			return fmt.Errorf("the disks have %s, and %s needs %s", below.Length, queue.Path, queue.Size)
		}
		return withMap(queue.Open, func(c dm.Control) error { return c.Move(below.Number, below.Length) })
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
