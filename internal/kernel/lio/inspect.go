package lio

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// CheckConfigfs refuses a host where ib_srpt is loaded and cannot be configured.
func CheckConfigfs() error {
	if kmod.Loaded("ib_srpt") && !root.Exists() {
		return fault.New(fault.NoConfigfs, "configfs is not mounted on %s, so the exports can be neither seen nor changed", configfs).
			WithFix("run `mount -t configfs configfs %s`", configfs)
	}
	return nil
}

// ACL is one that anybody made.
type ACL struct {
	ID        address.InitiatorID
	Port      address.GUID
	Dir       sysfs.Dir
	Ours      bool // it is in our TPG
	Connected bool
}

// ACLs lists those that are named by an initiator ID, in every TPG.
func ACLs() []ACL {
	var acls []ACL
	for _, dir := range fabric.Glob("*/*/acls/*") {
		id, badID := address.ParseInitiatorID(dir.Name())
		port, badPort := address.ParsePortGUID(dir.Sub("../../..").Name())
		if badID == nil && badPort == nil {
			acls = append(acls, ACL{id, port, dir, dir.Sub("../..").Name() == tpgName, anyConnected(dir.Glob("lun_*"))})
		}
	}
	return acls
}

// SharedQueue returns how many requests ib_srpt asks for in a card's shared receive queue, or 0 if the port does not use it.
func (t TPG) SharedQueue() int {
	if t.dir == "" || t.dir.Number("attrib/use_srq") == 0 {
		return 0
	}
	return int(sysfs.Sys.Number("module/ib_srpt/parameters/srpt_srq_size"))
}

// Saved is what targetcli's service would restore that matters to us.
type Saved struct {
	// Ports have an export.
	Ports    []address.GUID
	OurDisks bool
}

// ReadSaved reads targetcli's file. One that is not there restores nothing.
func ReadSaved(path string) (Saved, error) {
	var file struct {
		Disks   []struct{ Name string } `json:"storage_objects"`
		Targets []struct {
			Fabric, WWN string
			TPGs        []struct{ LUNs []struct{} }
		}
	}
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return Saved{}, nil
	} else if err == nil {
		err = json.Unmarshal(text, &file)
	}
	saved := Saved{OurDisks: slices.ContainsFunc(file.Disks, func(d struct{ Name string }) bool { return strings.HasPrefix(d.Name, diskPrefix) })}
	for _, target := range file.Targets {
		exports := slices.ContainsFunc(target.TPGs, func(tpg struct{ LUNs []struct{} }) bool { return len(tpg.LUNs) > 0 })
		if port, badPort := address.ParsePortGUID(target.WWN); badPort == nil && target.Fabric == "srpt" && exports {
			saved.Ports = append(saved.Ports, port)
		}
	}
	return saved, err
}

// CheckReservationDir refuses a host where LIO cannot write the file that goes with each key.
func CheckReservationDir() error {
	if !root.Exists() {
		return nil
	}
	return checkWritable(reservationDir())
}

func checkWritable(dir string) error {
	var stats unix.Statfs_t
	for unix.Statfs(dir, &stats) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	// Only root can try it. It may also use the blocks that are kept from others.
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = file.Write([]byte{0})
		_ = file.Close() // it has no name, and goes
	} else if stats.Blocks > 0 && stats.Bavail == 0 {
		err = unix.ENOSPC
	}
	const effect = "the file system of %s is %s, and LIO writes a file there as each client swaps on or answers a drain, so those fail"
	switch {
	case stats.Flags&unix.ST_RDONLY != 0:
		return fault.New(fault.NotWritable, effect, dir, "read-only").WithFix("mount it read-write, or run `mount -t tmpfs tmpfs %s`", dir)
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return fault.New(fault.NotWritable, effect, dir, "full").WithFix("make room there; the clients then go on by themselves")
	}
	return nil
}
