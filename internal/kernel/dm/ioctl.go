package dm

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/sabotage"
)

// request is one ioctl's buffer: the kernel reads its payload, and writes any answer in the same place.
type request struct {
	unix.DmIoctl
	payload [2048]byte
	// name is for errors, and lies past what the kernel sees.
	name string
}

func (c Control) request() *request {
	r := &request{name: c.name, DmIoctl: unix.DmIoctl{
		Version:    [3]uint32{unix.DM_VERSION_MAJOR, 0, 0},
		Data_size:  uint32(unsafe.Offsetof(request{}.name)),
		Data_start: unix.SizeofDmIoctl,
	}}
	if c.uuid != "" {
		copy(r.Uuid[:len(r.Uuid)-1], c.uuid)
	} else {
		copy(r.Name[:len(r.Name)-1], c.name)
	}
	return r
}

func (r *request) target(at int) *unix.DmTargetSpec {
	return (*unix.DmTargetSpec)(unsafe.Pointer(&r.payload[at]))
}

func (r *request) send(control *os.File, command uintptr, action string) error {
	if command != unix.DM_DEV_STATUS {
		sabotage.Step(action + " the map")
	}
	if err := ioctl(control.Fd(), command, r); err != nil {
		return fmt.Errorf("%s %s: %w", action, r.name, err)
	}
	return nil
}

func ioctl(control, command uintptr, r *request) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, control, command, uintptr(unsafe.Pointer(r))); errno != 0 {
		return errno
	}
	return nil
}
