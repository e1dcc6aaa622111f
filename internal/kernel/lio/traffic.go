package lio

import (
	"strconv"

	"ramswap/internal/plumbing/size"
)

// Traffic is what a disk has served since it was made. Heartbeats count as commands, and the sizes are whole MiB.
type Traffic struct {
	Commands      int64
	Read, Written size.Bytes
}

// TrafficOf returns a disk's counters.
func TrafficOf(name string) Traffic {
	counters := diskDir(name).Sub("statistics/scsi_lu")
	return Traffic{
		counters.Number("num_cmds"),
		size.Bytes(counters.Number("read_mbytes")) * size.MiB, size.Bytes(counters.Number("write_mbytes")) * size.MiB,
	}
}

// KeyGeneration rises whenever a client registers a key with a disk, changes it, or clears all keys.
func KeyGeneration(name string) (uint64, error) {
	text, err := diskDir(name).Read("pr/res_pr_generation")
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(text, 0, 32)
}
