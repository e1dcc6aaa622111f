package scsi

import (
	"encoding/binary"
	"strings"

	"ramswap/internal/plumbing/sabotage"
)

// Serial asks the disk itself, since sysfs has only what it said when it was scanned.
func (d Device) Serial() (string, error) {
	page := make([]byte, 255)
	if err := d.run([]byte{0x12, 1, 0x80, 0, byte(len(page)), 0}, fromDevice, page); err != nil {
		return "", err
	}
	return strings.Trim(string(page[4:min(4+int(page[3]), len(page))]), "\x00 "), nil
}

// Heartbeat is REPORT TARGET PORT GROUPS. Closing is the preferred bit: the target wants the disk back.
func (d Device) Heartbeat() (closing bool, err error) {
	groups := make([]byte, 255)
	err = d.run([]byte{0xa3, 0x0a, 0, 0, 0, 0, 0, 0, 0, byte(len(groups)), 0, 0}, fromDevice, groups)
	return groups[4]&0x80 != 0, err
}

func (d Device) reserveOut(action, kind byte, key, newKey uint64) error {
	sabotage.Step("changing the keys")
	parameters := make([]byte, 24)
	binary.BigEndian.PutUint64(parameters, key)
	binary.BigEndian.PutUint64(parameters[8:], newKey)
	return d.run([]byte{0x5f, action, kind, 0, 0, 0, 0, 0, byte(len(parameters)), 0}, toDevice, parameters)
}

// Register tells the target "I have pages here". Key 0 takes that back, for this session alone.
func (d Device) Register(key uint64) error {
	const registerAndIgnoreExisting = 6
	return d.reserveOut(registerAndIgnoreExisting, 0, 0, key)
}

// ClearKeys removes every key. The one given must be this session's.
func (d Device) ClearKeys(key uint64) error {
	const clearAll = 3
	return d.reserveOut(clearAll, 0, key, 0)
}

// Keys lists the keys of all sessions, past and present.
func (d Device) Keys() ([]uint64, error) {
	list := make([]byte, 4096)
	if err := d.run([]byte{0x5e, 0, 0, 0, 0, 0, 0, byte(len(list) >> 8), 0, 0}, fromDevice, list); err != nil {
		return nil, err
	}
	var keys []uint64
	for i := range min(binary.BigEndian.Uint32(list[4:]), uint32(len(list)-8)) / 8 {
		keys = append(keys, binary.BigEndian.Uint64(list[8+8*i:]))
	}
	return keys, nil
}

// writeExclusive is the reservation under which the target refuses the writes of all other sessions.
const writeExclusive = 1

// Reserve takes it for this session, whose key is given. It fails if another has it.
func (d Device) Reserve(key uint64) error {
	const reserve = 1
	return d.reserveOut(reserve, writeExclusive, key, 0)
}

// Preempt removes another key, and takes over its reservation if it has one.
func (d Device) Preempt(key, other uint64) error {
	const preempt = 4
	return d.reserveOut(preempt, writeExclusive, key, other)
}

// Reserved reports whether any session has a reservation.
func (d Device) Reserved() (bool, error) {
	reply := make([]byte, 24)
	err := d.run([]byte{0x5e, 1, 0, 0, 0, 0, 0, 0, byte(len(reply)), 0}, fromDevice, reply)
	return binary.BigEndian.Uint32(reply[4:]) > 0, err
}

// LUNs lists those that the target maps for this session now, as Linux numbers them.
func (d Device) LUNs() ([]uint64, error) {
	list := make([]byte, 512)
	if err := d.run([]byte{0xa0, 0, 0, 0, 0, 0, 0, 0, byte(len(list) >> 8), 0, 0, 0}, fromDevice, list); err != nil {
		return nil, err
	}
	return parseLUNs(list), nil
}

// parseLUNs takes each of a LUN's four levels, of which the first is the lowest.
func parseLUNs(list []byte) (luns []uint64) {
	for i := range min(binary.BigEndian.Uint32(list), uint32(len(list)-8)) / 8 {
		var lun uint64
		for level := range uint32(4) {
			lun |= uint64(binary.BigEndian.Uint16(list[8+8*i+2*level:])) << (16 * level)
		}
		luns = append(luns, lun)
	}
	return luns
}
