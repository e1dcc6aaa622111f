package scsi

import "unsafe"

// SectorSize is that of every ramswap disk.
const SectorSize = 512

// ReadStart fills a buffer of a few whole sectors from the start of the disk, past the queue and every cache.
func (d Device) ReadStart(sectors []byte) error {
	return d.run([]byte{0x28, 0, 0, 0, 0, 0, 0, 0, byte(len(sectors) / SectorSize), 0}, fromDevice, sectors)
}

// WriteSector writes one of the disk's first sectors in the same way.
func (d Device) WriteSector(number byte, sector []byte) error {
	return d.run([]byte{0x2a, 0, 0, 0, 0, number, 0, 0, 1, 0}, toDevice, sector[:SectorSize])
}

// ResetLUN returns once the target has ended every command for this disk, also those of connections that have gone.
// The target answers none of them, so this session must have none under way.
func (d Device) ResetLUN() error {
	const sgReset, device, noEscalate = 0x2284, 1, 0x100
	scope := int32(device | noEscalate)
	return d.ioctl(sgReset, unsafe.Pointer(&scope))
}
