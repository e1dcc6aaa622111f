package host

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/plan"
)

// ib_srpt names a port by its GID, and looks at that again only once the port has been down. So after the subnet
// manager has set a prefix, the name may still have any earlier one. An export works under whichever it has.

const prefixRecord = "prefixes.json"

// notePrefixes remembers those that the ports have now.
func (h Linux) notePrefixes(ports []rdma.Port) error {
	var seen []uint64
	if err := h.Load(prefixRecord, &seen); err != nil {
		return err
	}
	known := len(seen)
	for _, port := range ports {
		if prefix := port.GID.Prefix; prefix != address.DefaultPrefix && !slices.Contains(seen, prefix) {
			seen = append(seen, prefix)
		}
	}
	if len(seen) == known {
		return nil
	}
	return h.Save(prefixRecord, seen)
}

// createTPG tries each name that ib_srpt may have for the port.
func (h Linux) createTPG(port address.GID) error {
	var seen []uint64
	if err := h.Load(prefixRecord, &seen); err != nil {
		return err
	}
	for _, prefix := range append([]uint64{port.Prefix, address.DefaultPrefix}, seen...) {
		if err := lio.CreateTPG(address.GID{Prefix: prefix, GUID: port.GUID}); !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	// On RoCE the name follows the MAC, which udev changes just after an interface appears.
	if _, here := rdma.Find(rdma.Ports(sysfs.Sys), port.GUID); !here {
		return plan.ErrPortChanged
	}
	return fault.New(fault.NotApplied, "ib_srpt does not know port %s, or only under a subnet prefix that it had before ramswap ran", port.GUID).
		WithFix("unplug that port's cable for a moment, or reboot; `journalctl -k` shows if ib_srpt has dropped the card")
}
