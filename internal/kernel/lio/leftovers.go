package lio

import (
	"errors"
	"path/filepath"
	"strings"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
)

// Copies lists the paths of the empty copies that targetcli makes of our disks when it restores a saved
// config. Each has our name and serial under another HBA, takes as much RAM as ours, and is exported to nobody.
func Copies() []string {
	var copies []string
	for _, dir := range root.Glob("core/rd_mcp_*/" + diskPrefix + "*") {
		if dir.Sub("..") != hba && scsi.IsSerial(serialOf(dir)) && dir.Text("alias") == "" && !exported(dir) {
			copies = append(copies, string(dir))
		}
	}
	return copies
}

func exported(disk sysfs.Dir) bool {
	return disk.Text("statistics/scsi_dev/ports") != "0"
}

// FreeCopy frees one of Copies.
func FreeCopy(path string) error {
	dir := sysfs.Dir(path)
	if err := remove(dir); err != nil {
		return err
	}
	_ = remove(dir.Sub("..")) // stays if it has other disks
	return nil
}

func serialOf(disk sysfs.Dir) string {
	_, serial, _ := strings.Cut(disk.Text("wwn/vpd_unit_serial"), ": ")
	return serial
}

// reservationFile is written by LIO at each registration, and never deleted.
func reservationFile(serial string) sysfs.Dir {
	return sysfs.Dir(reservationDir()).Sub("aptpl_" + serial)
}

// sweepReservationFiles deletes those of the disks that a crash or a reboot took.
func sweepReservationFiles() error {
	live := map[string]bool{}
	for _, disk := range hba.Glob(diskPrefix + "*") {
		live[serialOf(disk)] = true
	}
	var errs []error
	for _, file := range sysfs.Dir(reservationDir()).Glob("aptpl_*") {
		if serial := strings.TrimPrefix(file.Name(), "aptpl_"); scsi.IsSerial(serial) && !live[serial] {
			errs = append(errs, remove(file))
		}
	}
	return errors.Join(errs...)
}

// Tidy removes what is left once the last disk is freed. Whatever another export shares is not empty, and stays.
func Tidy() error {
	if !root.Exists() {
		return nil
	}
	err := sweepReservationFiles()
	_ = remove(hba)
	if len(fabric.Glob("*/*/lun")) == 0 {
		if Listener() != 0 {
			err = errors.Join(err, Listen(0))
		}
		for _, dirs := range portDirs() {
			_ = remove(dirs...)
		}
		_ = remove(fabric)
	}
	if len(root.Glob("core/*_*")) == 0 && !sysfs.Dir("/usr/bin/targetctl").Exists() {
		_ = remove(sysfs.Dir(reservationDir()), sysfs.Dir(filepath.Dir(reservationDir())))
	}
	return err
}
