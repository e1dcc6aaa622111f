package rig

import (
	"encoding/binary"
	"errors"
	"os"
)

// writePartitioned makes a blank disk with an MBR, which has room for four partitions.
func writePartitioned(path string, sizesMiB []int) error {
	const sectorsPerMiB, firstEntry, linux = 2048, 446, 0x83
	table, start := make([]byte, 512), 1
	table[510], table[511] = 0x55, 0xaa
	for i, mib := range sizesMiB {
		entry := table[firstEntry+16*i:]
		entry[4] = linux
		binary.LittleEndian.PutUint32(entry[8:], uint32(start*sectorsPerMiB))
		binary.LittleEndian.PutUint32(entry[12:], uint32(mib*sectorsPerMiB))
		start += mib
	}
	return errors.Join(os.WriteFile(path, table, 0o600), os.Truncate(path, int64(start)<<20))
}
