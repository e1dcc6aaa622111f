package area

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Stack is what the kernel has of an area, between its disks and its swap.
type Stack struct {
	// ID is what its devices are named for; see StackOf.
	ID string
	// Queues are by slot.
	Queues map[int]Queue
	Array  md.Array
	// Heads take the swap, one for each of the kernel's areas, in their order on the array. With no layer above the
	// queue, that is the head. Head is the first, and has the area's name.
	Heads []dm.Map
	Head  dm.Map
	// Bridge is the first queue of a swap that got its array under load. Scaffold is the queue that is to take its
	// place, while the array on that is not in use yet.
	Bridge, Scaffold  dm.Map
	Volumes           []Volume
	HasArray, HasHead bool
	sys               sysfs.Dir
}

// Queue is a member's.
type Queue struct {
	dm.Map
	// Site is that of the session under it, or the slot's first if that has gone.
	Site   int
	Layout machine.Layout
	Local  bool
	// Disk is the kernel's name of one of its disks.
	Disk string
}

// ArrayOf returns the array that a stack has if it is a mirror.
func (h Host) ArrayOf(stack string) md.Array { return md.Named(h.Sys(), uint32(srp.TagOf(stack))) }

// FindStack is for the swap of a name.
func (h Host) FindStack(name string) (Stack, error) {
	id, err := h.StackOf(name)
	if err != nil {
		return Stack{}, err
	}
	return h.FindStackAs(name, id)
}

// FindStackAs knows a queue by the session under it, since anyone can rename a map. Only one whose session has gone
// goes by its name.
func (h Host) FindStackAs(name, id string) (Stack, error) {
	s := Stack{ID: id, Queues: map[int]Queue{}, Array: h.ArrayOf(id), sys: h.Sys()}
	s.HasArray = s.Array.Exists()
	all, err := dm.Maps(s.sys)
	for _, m := range all {
		if volume, is := volumeOf(m); is && s.siteOf(volume.Tag) >= 0 {
			s.Volumes = append(s.Volumes, volume)
		}
	}
	for _, m := range all {
		switch {
		case m.Kind == dm.Queue && m.Below == s.Array.String():
			s.Bridge = m
		case m.Kind == dm.Queue:
			s.addQueue(name, m)
		case m.Kind != dm.Volume && m.Name == id:
			s.Heads = append(s.Heads, m)
		}
	}
	if queue, bare := s.Queues[0]; bare && !queue.Second {
		s.Heads = append(s.Heads, queue.Map)
	}
	if s.Bridge.Node != "" && !slices.ContainsFunc(s.Heads, func(head dm.Map) bool { return head.Below == s.Bridge.Device() }) {
		s.Heads = append(s.Heads, s.Bridge)
	}
	slices.SortFunc(s.Heads, func(a, b dm.Map) int { return cmp.Compare(a.Offset, b.Offset) })
	if s.HasHead = len(s.Heads) > 0; s.HasHead {
		s.Head = s.Heads[0]
	}
	return s, err
}

func (s *Stack) siteOf(tag srp.Tag) int {
	for site := range machine.Sites {
		if srp.TagOf(machine.SessionID(s.ID, site)) == tag {
			return site
		}
	}
	return -1
}

// QueueName is what the queue of a slot is called. A second one has a + after that.
func QueueName(name, stack string, slot int) string {
	if slot == 0 {
		return name
	}
	return machine.CopyID(stack, slot)
}

func (s *Stack) addQueue(name string, m dm.Map) {
	queue, tag := Queue{Map: m, Site: -1, Layout: machine.OneDisk, Disk: m.Below}, srp.TagUnder(s.sys, m.Below)
	if i := slices.IndexFunc(s.Volumes, func(v Volume) bool { return v.Device() == m.Below }); i >= 0 {
		volume := s.Volumes[i]
		tag, queue.Layout, queue.Local, queue.Disk = volume.Tag, volume.Layout, volume.Local, volume.Below
	}
	onAnothers := strings.HasPrefix(m.Below, "dm-") || strings.HasPrefix(m.Below, "md_")
	for slot := range machine.Slots {
		if tag == 0 && !onAnothers && (m.Name == QueueName(name, s.ID, slot) || m.Name == machine.CopyID(s.ID, slot)+"+") {
			queue.Site = slot
		}
	}
	if tag != 0 {
		queue.Site = s.siteOf(tag)
	}
	if queue.Site < 0 {
		return
	}
	slot := machine.SlotOf(queue.Site)
	switch other, taken := s.Queues[slot]; {
	case taken && queue.Second:
		s.Scaffold = m
	case taken:
		s.Scaffold, s.Queues[slot] = other.Map, queue
	default:
		s.Queues[slot] = queue
	}
}

// Empty reports whether the area has no device.
func (s Stack) Empty() bool {
	return len(s.Queues) == 0 && !s.HasArray && !s.HasHead && len(s.Volumes) == 0
}

// UnderArray reports whether the swap's I/O passes the array.
func (s Stack) UnderArray() bool { return s.HasArray && s.Scaffold.Node == "" }

// Encrypted reports whether pages pass the cipher.
func (s Stack) Encrypted() bool {
	return slices.ContainsFunc(s.Heads, func(head dm.Map) bool { return head.Kind == dm.Crypt })
}

// AreasAmong returns those of the host's that are on the heads.
func (s Stack) AreasAmong(areas []swap.Area) (ours []swap.Area) {
	for _, head := range s.Heads {
		if found, on := swap.Among(areas, head.Number); on {
			ours = append(ours, found)
		}
	}
	return ours
}

// Sum takes several areas for one, under the name of the first. It reports whether there are any.
func Sum(areas []swap.Area) (swap.Area, bool) {
	if len(areas) == 0 {
		return swap.Area{}, false
	}
	sum := areas[0]
	for _, other := range areas[1:] {
		sum.Size, sum.Used = sum.Size+other.Size, sum.Used+other.Used
	}
	return sum, true
}

// Length is what each copy must have room for.
func (s Stack) Length() (length size.Bytes) {
	for _, head := range s.Heads {
		length += head.Size
	}
	return length
}

// Traffic is what has gone through the heads.
func (s Stack) Traffic() (sum dm.Traffic) {
	for _, head := range s.Heads {
		sum = sum.Plus(head.Traffic(s.sys))
	}
	return sum
}

// Claimed reports whether anything lies on top of the stack.
func (s Stack) Claimed() (bool, error) {
	tops := s.Heads
	if !s.HasHead && s.UnderArray() {
		return s.Array.Held(), nil
	} else if !s.HasHead {
		for _, queue := range s.Queues {
			tops = append(tops, queue.Map)
		}
	}
	for _, top := range tops {
		if claimed, err := top.Claimed(); claimed || err != nil {
			return claimed, err
		}
	}
	return false, nil
}

// cutOff reports whether the kernel has no sound link to any copy.
func (s Stack) cutOff() bool {
	for _, queue := range s.Queues {
		if path, found := s.PathUnder(queue); queue.Local && s.Attached(queue) || found && path.Session.Running() {
			return false
		}
	}
	return true
}

// Path is one copy's way to its target, with one of its disks.
type Path struct {
	Session srp.Session
	Disk    srp.Disk
}

// WholePaths lists those of the remote copies that hold every page.
func (s Stack) WholePaths() []Path {
	var paths []Path
	for _, slot := range slices.Sorted(maps.Keys(s.Queues)) {
		queue := s.Queues[slot]
		if path, found := s.PathUnder(queue); found && (!s.UnderArray() && slot <= 1 || s.Array.Member(queue.Device()).Standing() == md.Whole) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Attached reports whether a queue lies on the disks of its own session, or on a local disk that is still there.
func (s Stack) Attached(queue Queue) bool {
	_, remote := s.PathUnder(queue)
	return remote || queue.Local && slices.ContainsFunc(s.Volumes, func(whole Volume) bool {
		return whole.Device() == queue.Disk && whole.Below != "" && s.sys.Sub("class/block", whole.Below).Exists()
	})
}

// SessionAt returns a site's.
func (s Stack) SessionAt(site int) (srp.Session, bool) {
	return srp.Find(s.sys, srp.TagOf(machine.SessionID(s.ID, site)))
}

// PathUnder returns the disk that a queue lies on, if that hangs off the queue's own session.
func (s Stack) PathUnder(queue Queue) (Path, bool) {
	session, _ := s.SessionAt(queue.Site)
	for _, disk := range session.Disks() {
		if disk.Name == queue.Disk {
			return Path{session, disk}, true
		}
	}
	return Path{}, false
}
