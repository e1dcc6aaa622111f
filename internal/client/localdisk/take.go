package localdisk

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
)

// Candidate is a device that may be labelled. Nobody else can claim it until Close.
type Candidate struct {
	blockdev.Device
	// Label is the one that it has, or else a new one.
	Label    Label
	Labelled bool
	file     *os.File
	signed   bool
}

// Output runs a program for a command. An owner has a way of its own.
func Output(command *exec.Cmd) (string, error) {
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", command, err)
	}
	return string(text), nil
}

// Examine refuses a device that is not free for ramswap, and writes nothing. Force overrides only a signature.
func Examine(root sysfs.Dir, path string, force bool) (*Candidate, error) {
	device, err := blockdev.At(root.Sub("sys"), path)
	if err != nil {
		return nil, fault.Input("%.200q cannot be used: %v", path, err).WithFix(usePartition + "; `lsblk` lists them")
	}
	host, err := HostID(root)
	if err = cmp.Or(unsuited(device, path), err); err != nil {
		return nil, err
	}
	c := &Candidate{Device: device}
	if c.file, err = openAlone(device, path, os.O_RDWR); err != nil {
		return nil, err
	}
	if err := c.read(path, host, force); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Candidate) read(path, host string, force bool) error {
	signatures, err := c.Signatures(Output)
	if err == nil {
		c.Label, c.Labelled, err = Read(c.file)
	}
	switch c.signed = len(signatures) > 0; {
	case err != nil:
		return err
	case c.Labelled && c.Label.Host != host:
		return fault.Input("another host has labelled %s, and may have pages on it", path).
			WithFix("if that host is sure to use it no more, clear the label with `dd if=/dev/zero of=%s bs=4k count=1 conv=fsync`", c.Node())
	case slices.ContainsFunc(signatures, blockdev.Signature.IsPartitionTable):
		return fault.Input("%s has a partition table", path).WithFix("name one partition that is free")
	case c.signed && !force:
		return fault.Input("%s has a signature: %s", path, describe(signatures)).WithFix("if nothing on it is needed, use --force, which destroys it")
	case !c.Labelled:
		id := make([]byte, 16)
		_, _ = rand.Read(id) // never fails
		c.Label = Label{ID: hex.EncodeToString(id), Host: host}
	}
	return nil
}

// Take destroys what is on the device, and writes the label last.
func (c *Candidate) Take() error {
	if c.signed {
		if _, err := Output(c.WipeCommand()); err != nil {
			return err
		}
	}
	end := Front + Room(c.Size())
	_, badFront := c.file.WriteAt(blockdev.Buffer(int(Front)), 0)
	_, badBack := c.file.WriteAt(blockdev.Buffer(int(c.Size()-end)), int64(end))
	if err := cmp.Or(badFront, badBack); err != nil {
		return fmt.Errorf("clearing %s: %w", c.Node(), err)
	}
	_, err := c.file.WriteAt(c.Label.Encode(), 0)
	return cmp.Or(err, c.file.Sync())
}

// Close lets others claim the device.
func (c *Candidate) Close() { _ = c.file.Close() }

// StablePath prefers one of udev's links to the kernel's name, which may be another device's at the next boot.
func (c *Candidate) StablePath(typed string) string {
	links, _ := filepath.Glob("/dev/disk/by-*/*") // the pattern is well formed
	for _, link := range links {
		kind := filepath.Base(filepath.Dir(link))
		if resolved, _ := filepath.EvalSymlinks(link); typed == c.Node() && resolved == typed && (kind == "by-id" || kind == "by-partuuid") && !strings.ContainsAny(link, " \\") {
			return link
		}
	}
	if path, err := filepath.Abs(typed); err == nil && strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/disk/by-uuid/") {
		return path
	}
	return c.Node()
}
