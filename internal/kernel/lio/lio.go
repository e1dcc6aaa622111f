// Package lio makes RAM disks and exports them over SRP, through the kernel's configfs.
package lio

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/sabotage"
)

const (
	configfs sysfs.Dir = "/sys/kernel/config"
	root               = configfs + "/target"
	fabric             = root + "/srpt"
	// Whatever lies under this HBA is ours. targetcli counts its own up from 0.
	hba = root + "/core/rd_mcp_7277"
	// targetcli saves and clears only the TPGs that are named tpgt*.
	tpgName = "ramswap"

	// PinFile gives ib_srpt the same service GUID at every load.
	PinFile = "/etc/modprobe.d/ramswap-target.conf"
)

// Load readies the kernel for exports.
func Load() error {
	if err := kmod.Load("ib_srpt"); err != nil {
		return err
	}
	if !root.Exists() {
		if err := unix.Mount("configfs", string(configfs), "configfs", 0, ""); err != nil && !errors.Is(err, unix.EBUSY) {
			return fmt.Errorf("mounting %s: %w", configfs, err)
		}
	}
	return errors.Join(makeDir(fabric), makeDir(sysfs.Dir(reservationDir())), sweepReservationFiles())
}

// reservationDir must exist, or LIO answers every key registration with NOT READY.
func reservationDir() string { return filepath.Join(root.Text("dbroot"), "pr") }

// ServiceGUID returns the live value, or 0 before ib_srpt has one.
func ServiceGUID() address.GUID {
	guid, _ := address.ParseGUID(sysfs.Sys.Text("module/ib_srpt/parameters/srpt_service_guid"))
	return guid
}

const pinFormat = "# Written by ramswap-target: clients log in to this GUID.\noptions ib_srpt srpt_service_guid=0x%x\n"

// PinText is what PinFile holds for a GUID.
func PinText(guid address.GUID) []byte { return fmt.Appendf(nil, pinFormat, uint64(guid)) }

// PinnedGUID returns the GUID in PinFile, or 0.
func PinnedGUID() address.GUID {
	var guid uint64
	text, _ := os.ReadFile(PinFile)
	_, _ = fmt.Sscanf(string(text), pinFormat, &guid) // anything else is no pin of ours
	return address.GUID(guid)
}

// Listener returns the port number that takes logins by IP address, or 0.
func Listener() int { return int(fabric.Number("discovery_auth/rdma_cm_port")) }

// Listen takes logins by IP address. Sessions outlast a change of number.
func Listen(port int) error { return fabric.Write("discovery_auth/rdma_cm_port", port) }

func makeDir(dir sysfs.Dir) error {
	sabotage.Step("making " + string(dir))
	return os.MkdirAll(string(dir), 0o755)
}

// remove deletes links and directories in the order given, if they are there.
func remove(paths ...sysfs.Dir) error {
	for _, path := range paths {
		sabotage.Step("removing " + string(path))
		if err := os.Remove(string(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// list is a Glob for where it matters whether nothing is there, or nothing could be read.
func list(dir sysfs.Dir, prefix string) ([]sysfs.Dir, error) {
	entries, err := os.ReadDir(string(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var found []sysfs.Dir
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			found = append(found, dir.Sub(entry.Name()))
		}
	}
	return found, err
}
