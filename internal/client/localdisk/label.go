// Package localdisk labels a partition or a logical volume for a copy of a swap, and finds it again.
//
// The label is the first sector, and the next two blocks of 4 KiB hold the stamps. The pages keep clear of both ends,
// where other tools look for their signatures, so that no program's memory can pass for one.
package localdisk

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"

	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// The margins. LUKS has a header as far in as 4 MiB, and firmware RAID as far back as 1.5 MiB from the end.
const (
	Front = 6 * size.MiB
	back  = 2 * size.MiB
)

// Block is the room that the label and each stamp have.
const Block = 4096

// Room is what a device of some size has for pages.
func Room(device size.Bytes) size.Bytes { return max(device/size.MiB*size.MiB-Front-back, 0) }

// Label says whose a disk is.
type Label struct {
	// ID is random, and Host stands for the machine ID.
	ID, Host string
	// Size is what the swap last had, or 0.
	Size size.Bytes
}

const labelForm = "ramswap disk 1\nid %32s\nhost %32s\nsize %d\n"

// Encode fills a block.
func (l Label) Encode() []byte {
	block := blockdev.Buffer(Block)
	copy(block, fmt.Sprintf(labelForm, l.ID, l.Host, int64(l.Size)))
	return block
}

// Decode reports whether a block is one that Encode has made.
func Decode(block []byte) (Label, bool) {
	var l Label
	text, _, _ := bytes.Cut(block, []byte{0})
	if _, err := fmt.Sscanf(string(text), labelForm, &l.ID, &l.Host, &l.Size); err != nil || l.Size < 0 || !bytes.Equal(l.Encode(), block) {
		return Label{}, false
	}
	return l, true
}

// Read takes a file that was opened with O_DIRECT.
func Read(file *os.File) (label Label, found bool, err error) {
	block := blockdev.Buffer(Block)
	if _, err := file.ReadAt(block, 0); err != nil {
		return Label{}, false, err
	}
	label, found = Decode(block)
	return label, found, nil
}

// Serial is what the disk's queue is known by.
func (l Label) Serial() string { return l.ID + "-ramswap" }

// HostID hashes the machine ID, which is not meant to be shown.
func HostID(root sysfs.Dir) (string, error) {
	id, err := root.Read("etc/machine-id")
	if err != nil || id == "" {
		return "", fault.New(fault.Failed, "this host has no machine ID, which a disk's label must name").WithFix("run `systemd-machine-id-setup`")
	}
	sum := sha256.Sum256([]byte("ramswap " + id))
	return hex.EncodeToString(sum[:16]), nil
}
