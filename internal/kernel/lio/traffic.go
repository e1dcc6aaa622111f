package lio

import (
	"ramswap/internal/plumbing/address"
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

// Heard reports whether a client port has sent a command since its disk was mapped for it here.
func (t TPG) Heard(client address.InitiatorID) bool {
	for _, lun := range t.glob("acls/" + client.String() + "/lun_*") {
		if lun.Number("statistics/scsi_auth_intr/num_cmds") > 0 {
			return true
		}
	}
	return false
}
