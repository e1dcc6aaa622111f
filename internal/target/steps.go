package target

import (
	"errors"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/target/plan"
)

var errCameIntoUse = errors.New("the disk has just come into use")

// run takes any step but Create, which is the allocator's.
func run(step plan.Step, harmOf func(client string) harm) error {
	tpg := lio.TPGOf(step.Port.GUID)
	switch step.Action {
	case plan.Pin:
		return conf.File{Path: lio.PinFile, Text: lio.PinText(step.GUID)}.Save()
	case plan.Listen:
		return lio.Listen(step.Number)
	case plan.Reopen:
		return lio.SetClosing(step.Client, false)
	case plan.Open:
		if err := rebind(step.Port.GUID, func(bound *binding) { *bound = binding{} }); err != nil {
			return err
		}
		return createTPG(step.Port)
	case plan.Enable:
		if err := tpg.Enable(); err != nil {
			return err
		}
		return rebind(step.Port.GUID, func(bound *binding) { bound.Stamp = lio.Survey()[step.Port.GUID].Stamp })
	case plan.Withdraw:
		if step.Unused {
			return tpg.Remove()
		}
		return withdraw(tpg, harmOf)
	case plan.Unbind:
		return unbind(step.Port.GUID, step.GUID)
	case plan.Discard:
		return lio.FreeCopy(step.Path)
	}
	// This is a Bar, or the Revoke of an ACL that maps no disk.
	if step.Client == "" {
		return tpg.Revoke(step.ID)
	}
	disk, err := readDisk(step.Client)
	if err != nil {
		return err
	}
	switch step.Action {
	case plan.Relabel:
		return lio.Relabel(disk.Name, lio.Label{LUN: disk.LUN, Owners: step.Owners})
	case plan.Grant:
		return tpg.Grant(disk, step.ID)
	case plan.Revoke:
		return revoke(tpg, disk, step.ID, harmOf(disk.Name))
	default:
		return free(disk, harmOf(disk.Name))
	}
}

// closeDisk sets the bit and then reads the keys. A client registers and then reads the bit, so the two cannot cross.
func closeDisk(disk lio.Disk) (users []address.InitiatorID, err error) {
	if !disk.Ready() && !disk.InUse() {
		return nil, nil
	}
	if err := lio.SetClosing(disk.Name, true); err != nil {
		return nil, err
	}
	disk, err = readDisk(disk.Name)
	return disk.Users, err
}

// fenceWait lets a client's heartbeat meet the unmapped LUN. Without that it would wait for ever for its pages.
const fenceWait = 5 * time.Second

func revoke(tpg lio.TPG, disk lio.Disk, id address.InitiatorID, force harm) error {
	users, err := closeDisk(disk)
	switch {
	case err != nil:
		return err
	case slices.Contains(users, id) && force == nil:
		return errCameIntoUse
	case slices.Contains(users, id):
		force(disk, "took away its port "+id.Port.String())
		if err := tpg.Unmap(id); err != nil {
			return err
		}
		time.Sleep(fenceWait)
	}
	return errors.Join(tpg.Revoke(id), lio.SetClosing(disk.Name, false))
}

func free(disk lio.Disk, force harm) error {
	users, err := closeDisk(disk)
	if err != nil {
		return err
	}
	if len(users) > 0 && force == nil {
		return errCameIntoUse
	}
	exports, err := lio.Exports()
	if err != nil {
		return err
	}
	eachACL := func(act func(lio.TPG, address.InitiatorID) error) error {
		var errs []error
		for port, export := range exports {
			for id, name := range export.ACLs {
				if name == disk.Name {
					errs = append(errs, act(lio.TPGOf(port), id))
				}
			}
		}
		return errors.Join(errs...)
	}
	if len(users) > 0 {
		force(disk, "freed its disk of "+disk.Size.String())
		if err := eachACL(lio.TPG.Unmap); err != nil {
			return err
		}
		time.Sleep(fenceWait)
	}
	if err := eachACL(lio.TPG.Revoke); err != nil {
		return err
	}
	for _, tpg := range lio.TPGs() {
		if err := tpg.Drop(disk); err != nil {
			return err
		}
	}
	return lio.FreeDisk(disk.Name)
}

func withdraw(tpg lio.TPG, harmOf func(client string) harm) error {
	disks, err := readDisks()
	if err != nil {
		return err
	}
	for _, disk := range disks {
		if users, err := closeDisk(disk); err != nil {
			return err
		} else if len(users) > 0 && harmOf(disk.Name) == nil {
			return errCameIntoUse
		}
	}
	for _, disk := range disks {
		if force := harmOf(disk.Name); force != nil && slices.ContainsFunc(disk.Users, tpg.Connected) {
			force(disk, "ended the export that it used")
		}
	}
	errs := []error{tpg.Remove()}
	for _, disk := range disks {
		errs = append(errs, lio.SetClosing(disk.Name, false))
	}
	return errors.Join(errs...)
}
