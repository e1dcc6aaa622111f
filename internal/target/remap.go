package target

import (
	"maps"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
)

const (
	remapRecord = "remapped.json"
	// registerPatience is how long a client that is heard again gets to register its key again.
	registerPatience = 30 * time.Second
)

// remap stands in for the keys that unmapping a disk has cleared, until its client has had time to put them back.
type remap struct {
	LUN   uint64                `json:"lun"`
	Port  address.GUID          `json:"port"`
	Users []address.InitiatorID `json:"users"`
	// HeardAt is 0 until a user has sent a command through the new mapping.
	HeardAt runstate.Moment `json:"heard_at"`
}

// remaps are by the disk's name.
type remaps map[string]remap

func loadRemaps() (remaps, error) {
	known := remaps{}
	err := state.Load(remapRecord, &known)
	return known, err
}

func (r remaps) complete(disk lio.Disk) lio.Disk {
	if known := r[disk.Name]; known.LUN == disk.LUN && !disk.InUse() {
		disk.Users = known.Users
	}
	return disk
}

// readDisks is lio.Disks with the users whose keys we have cleared. Whatever may free a disk reads it so.
func readDisks() ([]lio.Disk, error) {
	known, err := loadRemaps()
	if err != nil {
		return nil, err
	}
	disks, err := lio.Disks()
	for i, disk := range disks {
		disks[i] = known.complete(disk)
	}
	return disks, err
}

// readDisk is readDisks for one.
func readDisk(name string) (lio.Disk, error) {
	known, err := loadRemaps()
	if err != nil {
		return lio.Disk{}, err
	}
	disk, err := lio.ReadDisk(name)
	return known.complete(disk), err
}

// unbind notes who has pages here before it clears their keys. The port's directory is named by old.
func unbind(port, old address.GUID) error {
	disks, err := readDisks()
	if err != nil {
		return err
	}
	known := remaps{}
	for _, disk := range disks {
		if disk.InUse() {
			known[disk.Name] = remap{LUN: disk.LUN, Port: port, Users: disk.Users}
		}
	}
	if err := state.Save(remapRecord, known); err != nil {
		return err
	}
	return lio.Unbind(old)
}

// settle forgets each user that has its key again, or has been back for long enough without one.
func (r remaps) settle(disks []lio.Disk, heard func(address.GUID, address.InitiatorID) bool, now runstate.Moment) {
	maps.DeleteFunc(r, func(name string, known remap) bool {
		i := slices.IndexFunc(disks, func(disk lio.Disk) bool { return disk.Name == name && disk.LUN == known.LUN })
		return i < 0 || disks[i].InUse() || known.HeardAt != 0 && time.Duration(now-known.HeardAt) >= registerPatience
	})
	for name, known := range r {
		if known.HeardAt == 0 && slices.ContainsFunc(known.Users, func(id address.InitiatorID) bool { return heard(known.Port, id) }) {
			known.HeardAt = now
			r[name] = known
		}
	}
}

// settleRemaps reads the disks as the kernel has them. The caller holds the lock.
func settleRemaps() error {
	known, err := loadRemaps()
	if err != nil || len(known) == 0 {
		return err
	}
	disks, err := lio.Disks()
	if err != nil {
		return err
	}
	known.settle(disks, func(port address.GUID, id address.InitiatorID) bool { return lio.TPGOf(port).Heard(id) }, runstate.Now())
	return state.Save(remapRecord, known)
}
