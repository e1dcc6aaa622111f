package srp

import (
	"strings"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
)

// ForeignDisk is a disk that ramswap neither made nor logged in to.
type ForeignDisk struct {
	Name string      // such as sdb
	Port address.GID // the target's port, or zero after a login by IP address
}

// ForeignDisks lists those that come from one service.
func ForeignDisks(sys sysfs.Dir, service address.GUID) []ForeignDisk {
	const lowestTag, pageHeader = 1 << 30, 4
	var disks []ForeignDisk
	for _, host := range sys.Glob("class/scsi_host/host*") {
		guid, _ := address.ParseGUID(host.Text("ioc_guid"))
		if host.Text("proc_name") != "ib_srp" || guid != service || host.Number("comp_vector") >= lowestTag {
			continue
		}
		port, _ := address.ParsePort(host.Text("orig_dgid"))
		for _, block := range host.Glob("device/target*/*:*/block/*") {
			page := block.Sub("../..").Text("vpd_pg80")
			if len(page) < pageHeader || !scsi.IsSerial(strings.TrimRight(page[pageHeader:], "\x00")) {
				disks = append(disks, ForeignDisk{block.Name(), port})
			}
		}
	}
	return disks
}
