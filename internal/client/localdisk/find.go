package localdisk

import (
	"os"
	"os/exec"
	"syscall"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
)

// Finder looks for labels. It reads no stranger twice, so that a missing disk does not keep the others awake.
type Finder struct {
	Root sysfs.Dir
	// Run runs a program, and returns its output.
	Run func(*exec.Cmd) (string, error)
	// strangers has the inodes in sysfs of the devices that have no label of ours.
	strangers map[uint64]bool
}

// Find returns the device that has a disk's label, if that is this host's and nothing else has taken the device since.
func (f *Finder) Find(disk config.Disk) (blockdev.Device, error) {
	host, err := HostID(f.Root)
	if err != nil {
		return blockdev.Device{}, err
	}
	device, label, err := f.search(disk)
	if err != nil {
		return device, err
	}
	if label.Host != host {
		return device, fault.New(fault.ForeignDisk, "another host has labelled %s, so nothing was written", device.Node()).
			WithFix("a clone of a host needs a disk of its own: remove this one, and run `ramswap-client add-disk`")
	}
	if err := f.checkFree(device); err != nil {
		e := *fault.From(err)
		if e.Cause == fault.BadInput {
			e.Cause = fault.DiskInUse
		}
		return device, &e
	}
	return device, nil
}

// checkFree is needed because some tools, such as mdadm and zpool, leave the first sector as it is.
func (f *Finder) checkFree(device blockdev.Device) error {
	if err := unsuited(device, device.Node()); err != nil {
		return err
	}
	file, err := openAlone(device, device.Node(), os.O_RDONLY)
	if err != nil {
		return err
	}
	_ = file.Close() // it was only read
	signatures, err := device.Signatures(f.Run)
	if err == nil && len(signatures) > 0 {
		return fault.New(fault.ForeignDisk, "%s has got a signature of %s since it was labelled, so nothing was written", device.Node(), describe(signatures)).
			WithFix("remove the disk from ramswap, or destroy that with `ramswap-client add-disk --force`")
	}
	return err
}

func (f *Finder) search(disk config.Disk) (blockdev.Device, Label, error) {
	sys := f.Root.Sub("sys")
	if device, err := blockdev.At(sys, disk.Device); err == nil && unsafeBelow(device, "") == nil {
		if label, _ := labelOf(device); label.ID == disk.ID {
			return device, label, nil
		}
	}
	if f.strangers == nil {
		f.strangers = map[uint64]bool{}
	}
	var found []blockdev.Device
	var label Label
	for _, device := range blockdev.All(sys) {
		if f.strangers[device.Inode()] || unsuited(device, "") != nil {
			continue
		}
		if its, err := labelOf(device); its.ID == disk.ID {
			found, label = append(found, device), its
		} else if err == nil && its.ID == "" {
			f.strangers[device.Inode()] = true
		}
	}
	switch len(found) {
	case 0:
		return blockdev.Device{}, label, fault.New(fault.NoDisk, "no free device of this host has the label %s", disk.ID).
			WithFix("attach the disk, and it joins by itself; if it was overwritten, run `ramswap-client add-disk` again")
	case 1:
		return found[0], label, nil
	}
	return blockdev.Device{}, label, fault.New(fault.ForeignDisk, "both %s and %s have the disk's label, so neither was written", found[0].Node(), found[1].Node()).
		WithFix("set device in its [[disk]] section to the right one")
}

func labelOf(device blockdev.Device) (Label, error) {
	file, err := blockdev.OpenNumber(device.ID(), os.O_RDONLY|syscall.O_DIRECT)
	if err != nil {
		return Label{}, err
	}
	defer file.Close()
	label, _, err := Read(file)
	return label, err
}
