// Package scsi sends the few SCSI commands by which a client and its target talk.
package scsi

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrNoSuchLUN is the fence's answer, and the only proof that a disk is gone.
var ErrNoSuchLUN = errors.New("the target no longer has this disk")

var errUnitAttention = errors.New("unit attention")

// Device is an open /dev/sgN. Any number of commands may run on it at once.
type Device struct{ file *os.File }

// Open works whatever state the disk is in.
func Open(path string) (Device, error) {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0)
	return Device{file}, err
}

// Close returns without waiting for the commands that are under way.
func (d Device) Close() {
	go d.file.Close()
}

// header is struct sg_io_hdr.
type header struct {
	interfaceID, direction                                int32
	commandLength, senseCapacity                          uint8
	_                                                     uint16
	dataLength                                            uint32
	data, command, sense                                  *byte
	timeoutMilliseconds, _                                uint32
	_                                                     int32
	_                                                     uintptr
	status, maskedStatus, messageStatus, senseLengthWrote uint8
	hostStatus, driverStatus                              uint16
	_                                                     [3]uint32
}

const (
	sgIO       = 0x2285
	toDevice   = -2
	fromDevice = -3
	// The kernel's error handler reconnects once all commands have timed out. That must be well after the rescue
	// has begun, yet a command sent at that moment should not make it later than the disk's own 30 s.
	timeoutMilliseconds = 20_000
)

// run repeats a command that met a unit attention, which only reports some past event.
func (d Device) run(command []byte, direction int32, data []byte) error {
	err := errUnitAttention
	for try := 0; try < 5 && errors.Is(err, errUnitAttention); try++ {
		err = d.runOnce(command, direction, data)
	}
	return err
}

func (d Device) runOnce(command []byte, direction int32, data []byte) error {
	sense := make([]byte, 32)
	request := &header{
		interfaceID: 'S', direction: direction, timeoutMilliseconds: timeoutMilliseconds,
		command: &command[0], commandLength: uint8(len(command)),
		data: &data[0], dataLength: uint32(len(data)),
		sense: &sense[0], senseCapacity: uint8(len(sense)),
	}
	if err := d.ioctl(sgIO, unsafe.Pointer(request)); err != nil {
		return err
	}
	return outcome(request.status, request.hostStatus, sense[:request.senseLengthWrote])
}

// ResetHost does at once what the kernel's error handler would do after a timeout. It fails if that has begun.
func (d Device) ResetHost() error {
	const sgReset, host = 0x2284, 3
	scope := int32(host)
	return d.ioctl(sgReset, unsafe.Pointer(&scope))
}

func (d Device) ioctl(number uintptr, argument unsafe.Pointer) error {
	conn, err := d.file.SyscallConn()
	if err != nil {
		return err
	}
	var errno unix.Errno
	if err := conn.Control(func(fd uintptr) { _, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, number, uintptr(argument)) }); err != nil {
		return err
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// outcome is nil only for status GOOD.
func outcome(status uint8, hostStatus uint16, sense []byte) error {
	const checkCondition, unitAttention = 2, 6
	if status == 0 && hostStatus == 0 {
		return nil
	}
	var code [3]byte // key, ASC, ASCQ
	switch {
	case status != checkCondition:
	case len(sense) >= 14 && sense[0]&0x7f == 0x70:
		code = [3]byte{sense[2] & 0xf, sense[12], sense[13]}
	case len(sense) >= 4 && sense[0]&0x7f == 0x72:
		code = [3]byte{sense[1] & 0xf, sense[2], sense[3]}
	}
	switch {
	case code == [3]byte{5, 0x25, 0}:
		return ErrNoSuchLUN
	case code[0] == unitAttention:
		return errUnitAttention
	}
	return fmt.Errorf("SCSI status %#x, host status %#x, sense %x/%02x/%02x", status, hostStatus, code[0], code[1], code[2])
}
