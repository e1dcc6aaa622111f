// Package mad asks a fabric questions in management datagrams, through ib_umad.
package mad

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
)

// ErrSilent means that a question was sent, and nobody answered.
var ErrSilent = errors.New("no answer")

// The layouts are those of the kernel's ib_user_mad.h, and of the InfiniBand Architecture Specification.
const (
	datagramSize = 256
	// These are IB_USER_MAD_REGISTER_AGENT2 and IB_USER_MAD_UNREGISTER_AGENT.
	registerAgent, unregisterAgent        = 0xc0281b04, 0x40041b02
	generalServicesQP, generalServicesKey = 1, 0x80010000
	methodGet                             = 1
	tryMilliseconds, retries              = 1000, 2
)

type datagram [datagramSize]byte

func get(class, version byte, attribute uint16, modifier uint32) *datagram {
	d := &datagram{1, class, version, methodGet}
	binary.BigEndian.PutUint16(d[16:], attribute)
	binary.BigEndian.PutUint32(d[20:], modifier)
	return d
}

func (d *datagram) status() uint16 { return binary.BigEndian.Uint16(d[4:]) }

// registration says which datagrams an agent gets, besides the answers to its own questions.
type registration struct {
	agent, qp      uint32
	class, version byte
	_              [6]byte
	methods        [2]uint64
	_              [8]byte
}

// message is what is written to the device, and read from it.
type message struct {
	agent, status, timeout, retries, length uint32
	qp, qkey                                [4]byte
	lid                                     [2]byte
	serviceLevel                            byte
	_                                       byte
	route
	pkeyIndex uint16
	_         [6]byte
	datagram
}

// route is the global route header, which RoCE needs.
type route struct {
	present, sourceIndex, hopLimit, _ byte
	gid                               [16]byte
	_                                 [4]byte
}

func (m *message) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(m)), unsafe.Sizeof(*m)) }

// destination is a port's general services, in some partition.
type destination struct {
	lid          uint16
	serviceLevel byte
	pkey         address.PKey
	route        route
	// self makes the asker take its own question, in place of an answer.
	self bool
}

// Device returns the path of the port's umad device. It loads ib_umad if need be, which needs root.
func Device(port rdma.Port) (string, error) {
	if path, found := port.ManagementDevice(); found {
		return path, nil
	}
	if err := kmod.Load("ib_umad"); err != nil {
		return "", err
	}
	if path, found := port.ManagementDevice(); found {
		return path, nil
	}
	return "", fmt.Errorf("port %s has no umad device", port)
}

// ask takes up to 3 s, and needs root.
func ask(from rdma.Port, to destination, question *datagram) (*datagram, error) {
	if from.VirtualFunction() {
		return nil, errors.New("an SR-IOV function may need a global route header for that")
	}
	pkeyIndex, member := from.PartitionIndex(to.pkey)
	if !member {
		return nil, fmt.Errorf("port %s is not in partition %s", from, to.pkey)
	}
	path, err := Device(from)
	if err != nil {
		return nil, err
	}
	device, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	defer unix.Close(device) //nolint:errcheck // it has nothing to flush

	r := registration{qp: generalServicesQP}
	if to.self {
		r.class, r.version, r.methods[0] = question[1], question[2], 1<<methodGet
		// Only one agent on a port can take a kind of question, so askers take turns.
		if err := unix.Flock(device, unix.LOCK_EX); err != nil {
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(device), registerAgent, uintptr(unsafe.Pointer(&r))); errno != 0 {
		return nil, fmt.Errorf("registering with %s: %w", path, errno)
	}
	// A close would give up the lock before the agent.
	defer unix.IoctlSetPointerInt(device, unregisterAgent, int(r.agent)) //nolint:errcheck // the close then does it
	m := message{agent: r.agent, timeout: tryMilliseconds, retries: retries, serviceLevel: to.serviceLevel, route: to.route, pkeyIndex: pkeyIndex, datagram: *question}
	binary.BigEndian.PutUint32(m.qp[:], generalServicesQP)
	binary.BigEndian.PutUint32(m.qkey[:], generalServicesKey)
	binary.BigEndian.PutUint16(m.lid[:], to.lid)
	if _, err = unix.Write(device, m.bytes()); err == nil {
		// The kernel hands the question back once it has timed out.
		_, err = unix.Read(device, m.bytes())
	}
	if err != nil {
		return nil, fmt.Errorf("asking through %s: %w", path, err)
	}
	if m.status != 0 {
		return nil, ErrSilent
	}
	return &m.datagram, nil
}
