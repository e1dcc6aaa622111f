package area

import (
	"maps"
	"slices"

	"ramswap/client/internal/config"
	"ramswap/internal/dm"
	"ramswap/internal/md"
	"ramswap/internal/srp"
	"ramswap/internal/sysfs"
)

// Stack is what the kernel has of an area, between its disks and its swap.
type Stack struct {
	// Queues are by copy ID.
	Queues map[string]dm.Map
	Array  md.Array
	// Head has the area's name, and takes the swap. With no layer above the queue, it is the queue.
	Head              dm.Map
	HasArray, HasHead bool
}

func arrayOf(name string) md.Array { return md.Named(sysfs.Sys, uint32(srp.TagOf(name))) }

func findStack(name string) Stack {
	s := Stack{Queues: map[string]dm.Map{}, Array: arrayOf(name)}
	s.HasArray = s.Array.Exists()
	for _, m := range dm.Maps(sysfs.Sys) {
		if m.Name == name {
			s.Head, s.HasHead = m, true
		}
		if m.Kind == dm.Queue && config.AreaOfCopy(m.Name) == name {
			s.Queues[m.Name] = m
		}
	}
	return s
}

// Empty reports whether the area has no device.
func (s Stack) Empty() bool { return len(s.Queues) == 0 && !s.HasArray && !s.HasHead }

// Encrypted reports whether pages pass the cipher.
func (s Stack) Encrypted() bool { return s.Head.Kind == dm.Crypt }

// claimed reports whether anything lies on top of the stack.
func (s Stack) claimed() (bool, error) {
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
		if session, disk, found := diskUnder(queue); found && (!s.HasArray || s.Array.Member(queue.Device()).Standing() == md.Whole) {
			paths = append(paths, Path{session, disk})
		}
	}
	return paths
}
