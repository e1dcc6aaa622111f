package mad

import (
	"encoding/binary"
	"errors"
	"fmt"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
)

// ErrNoPath is the subnet manager's answer for a port that is down, unknown, or in no partition with the asker.
var ErrNoPath = errors.New("the subnet manager knows no path")

// Path leads from a local port to another.
type Path struct {
	from rdma.Port
	to   destination
}

// PKey names the path's partition.
func (p Path) PKey() address.PKey { return p.to.pkey }

// FindPath asks the subnet manager, as a login does. A pkey of 0 takes any partition.
func FindPath(from rdma.Port, to address.GID, pkey address.PKey) (Path, error) {
	const (
		subnetAdministration, version, pathRecord = 3, 2, 0x35
		maskAt, recordAt                          = 48, 56
		byGIDs, byCount, byPKey                   = 3 << 2, 1 << 12, 1 << 13
	)
	question, mask := get(subnetAdministration, version, pathRecord, 0), uint64(byGIDs|byCount)
	if pkey != 0 {
		mask |= byPKey
	}
	binary.BigEndian.PutUint64(question[maskAt:], mask)
	record := question[recordAt:]
	copy(record[8:], to.Addr().AsSlice())
	copy(record[24:], from.GID.Addr().AsSlice())
	record[49] = 1 // the count
	binary.BigEndian.PutUint16(record[50:], uint16(pkey))

	lid, serviceLevel := from.Manager()
	answer, err := ask(from, destination{lid: lid, serviceLevel: serviceLevel, pkey: address.DefaultPKey}, question)
	if err != nil {
		return Path{}, err
	}
	if err := pathVerdict(answer.status()); err != nil {
		return Path{}, err
	}
	record = answer[recordAt:]
	return Path{from, destination{lid: binary.BigEndian.Uint16(record[40:]), serviceLevel: record[53] & 0xf, pkey: address.PKey(binary.BigEndian.Uint16(record[50:]))}}, nil
}

// pathVerdict reads an answer's status. Where the subnet manager has died and its host runs on, that host's kernel
// answers that it does not support the question. ib_srp logs the same status for that as for a missing path.
func pathVerdict(status uint16) error {
	const unsupported, busy = 0x1c, 0x01
	switch {
	case status == 0:
		return nil
	case status&(unsupported|busy) != 0:
		return ErrSilent
	}
	return ErrNoPath
}

// PingManager gives ErrSilent if the subnet manager that a port knows of does not answer.
func PingManager(port rdma.Port) error {
	if _, err := FindPath(port, port.GID, 0); !errors.Is(err, ErrNoPath) {
		return err
	}
	return nil
}

// Service asks the port at the end of the path for the service GUID of its SRP target.
func (p Path) Service() (address.GUID, error) {
	const deviceManagement, version, controllerProfile, firstSlot, profileAt = 6, 1, 0x11, 1, 64
	answer, err := ask(p.from, p.to, get(deviceManagement, version, controllerProfile, firstSlot))
	if err != nil {
		return 0, err
	}
	if answer.status() != 0 {
		return 0, fmt.Errorf("the port answers with status %#x", answer.status())
	}
	return address.GUID(binary.BigEndian.Uint64(answer[profileAt:])), nil
}

// ErrNoAddress means that a RoCE port has no IP address to be reached by.
var ErrNoAddress = errors.New("the port has no IP address")

// Echo has a RoCE port send itself a question, and gives ErrSilent if that does not arrive.
// An answer would not do, since over IPv4 the kernel cannot match one to its question.
func Echo(port rdma.Port) error {
	const vendorClass, version, classPortInfo = 9, 1, 1
	ip, index, found := port.OwnAddress()
	if !found {
		return ErrNoAddress
	}
	self := destination{self: true, pkey: address.DefaultPKey, route: route{present: 1, sourceIndex: index, hopLimit: 1, gid: ip.As16()}}
	_, err := ask(port, self, get(vendorClass, version, classPortInfo, 0))
	return err
}
