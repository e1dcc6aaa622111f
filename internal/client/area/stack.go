package area

import (
	"maps"
	"slices"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
)

// Stack is what the kernel has of an area, between its disks and its swap.
type Stack struct {
	// Queues are by copy ID.
	Queues map[string]dm.Map
	Array  md.Array
	// Head has the area's name, and takes the swap. With no layer above the queue, it is the queue.
	Head              dm.Map
	HasArray, HasHead bool
	sys               sysfs.Dir
}

// ArrayOf returns the array that an area has if it is a mirror.
func (h Host) ArrayOf(name string) md.Array { return md.Named(h.Sys(), uint32(srp.TagOf(name))) }

// FindStack knows a queue by the session under it, since anyone can rename a map. Only one whose session has gone
// goes by its name.
func (h Host) FindStack(name string) (Stack, error) {
	s := Stack{Queues: map[string]dm.Map{}, Array: h.ArrayOf(name), sys: h.Sys()}
	s.HasArray = s.Array.Exists()
	all, err := dm.Maps(s.sys)
	ids := config.CopyIDs(name)
	for _, m := range all {
		if tag := srp.TagUnder(s.sys, m.Below); m.Kind == dm.Queue && tag != 0 {
			m.Name = ""
			if i := slices.IndexFunc(ids, func(id string) bool { return srp.TagOf(id) == tag }); i >= 0 {
				m.Name = ids[i]
			}
		}
		if m.Name == name {
			s.Head, s.HasHead = m, true
		}
		if m.Kind == dm.Queue && slices.Contains(ids, m.Name) {
			s.Queues[m.Name] = m
		}
	}
	return s, err
}

// Empty reports whether the area has no device.
func (s Stack) Empty() bool { return len(s.Queues) == 0 && !s.HasArray && !s.HasHead }

// Encrypted reports whether pages pass the cipher.
func (s Stack) Encrypted() bool { return s.Head.Kind == dm.Crypt }

// Claimed reports whether anything lies on top of the stack.
func (s Stack) Claimed() (bool, error) {
	if s.HasHead {
		return s.Head.Claimed()
	} else if s.HasArray {
		return s.Array.Held(), nil
	}
	for _, queue := range s.Queues {
		if claimed, err := queue.Claimed(); claimed || err != nil {
			return claimed, err
		}
	}
	return false, nil
}

// cutOff reports whether the kernel has no sound link to any copy.
func (s Stack) cutOff() bool {
	for _, queue := range s.Queues {
		if path, found := s.PathUnder(queue); found && path.Session.Running() {
			return false
		}
	}
	return true
}

// Path is one copy's way to its target.
type Path struct {
	Session srp.Session
	Disk    srp.Disk
}

// WholePaths lists those of the copies that hold every page.
func (s Stack) WholePaths() []Path {
	var paths []Path
	for _, id := range slices.Sorted(maps.Keys(s.Queues)) {
		queue := s.Queues[id]
		if path, found := s.PathUnder(queue); found && (!s.HasArray || s.Array.Member(queue.Device()).Standing() == md.Whole) {
			paths = append(paths, path)
		}
	}
	return paths
}

// PathUnder returns the disk that a queue lies on, if that hangs off the queue's own session.
func (s Stack) PathUnder(queue dm.Map) (Path, bool) {
	session, _ := srp.Find(s.sys, srp.TagOf(queue.Name))
	for _, disk := range session.Disks() {
		if disk.Name == queue.Below {
			return Path{session, disk}, true
		}
	}
	return Path{}, false
}
