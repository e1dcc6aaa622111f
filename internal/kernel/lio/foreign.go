package lio

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// Medium is the kind of RAM behind a backstore. It is "" for any other storage.
type Medium string

// The kinds of RAM.
const (
	RAMDisk Medium = "rd_mcp"
	BRD     Medium = "brd"
	ZRAM    Medium = "zram"
	Tmpfs   Medium = "tmpfs"
)

// Backstore is a disk that a foreign TPG exports.
type Backstore struct {
	Dir    sysfs.Dir
	Serial string
	Medium Medium
	// Source is the device or file behind it, if any.
	Source string
	// Held is how much RAM it takes now, where the kernel tells.
	Size, Held size.Bytes
	// TakesKeys is whether clients can register reservation keys with it.
	TakesKeys bool
	// Ours marks a disk of ramswap's that someone has exported again.
	Ours bool
}

// Plugin is the name of its HBA without the number, such as rd_mcp or iblock.
func (b Backstore) Plugin() string {
	return strings.TrimRight(b.Dir.Sub("..").Name(), "_0123456789")
}

// ForeignACL admits one initiator to a foreign TPG.
type ForeignACL struct {
	Name      string
	Connected bool
	Disks     []Backstore
}

// ForeignTPG is a portal group that is not ours, and has LUNs or ACLs.
type ForeignTPG struct {
	Dir sysfs.Dir
	// Port is 0 on any fabric but SRP.
	Port  address.GUID
	Disks []Backstore
	ACLs  []ForeignACL
}

// ForeignTPGs lists those of every fabric, since one disk may be exported on several.
func ForeignTPGs() []ForeignTPG { return foreignReader{root, sysfs.Sys, inTmpfs}.tpgs() }

type foreignReader struct {
	root, sys sysfs.Dir
	inTmpfs   func(path string) bool
}

func inTmpfs(path string) bool {
	var info unix.Statfs_t
	return unix.Statfs(path, &info) == nil && slices.Contains([]uint32{unix.TMPFS_MAGIC, unix.RAMFS_MAGIC}, uint32(info.Type))
}

func (r foreignReader) tpgs() []ForeignTPG {
	var found []ForeignTPG
	for _, port := range r.root.Glob("*/*") {
		for _, dir := range tpgsIn(port) {
			if dir.Name() == tpgName || isEmpty(dir) {
				continue
			}
			tpg := ForeignTPG{Dir: dir, Disks: r.behind(dir.Glob("lun/lun_*"))}
			if port.Sub("..").Name() == fabric.Name() {
				tpg.Port, _ = address.ParsePortGUID(port.Name()) // the kernel takes no other name
			}
			for _, acl := range dir.Glob("acls/*") {
				luns := acl.Glob("lun_*")
				tpg.ACLs = append(tpg.ACLs, ForeignACL{acl.Name(), anyConnected(luns), r.behind(luns)})
			}
			found = append(found, tpg)
		}
	}
	return found
}

// behind follows the links of LUNs or mapped LUNs, which may have any name, to their backstores.
func (r foreignReader) behind(luns []sysfs.Dir) []Backstore {
	var disks []Backstore
	for _, lun := range luns {
		for _, entry := range lun.Glob("*") {
			path, err := filepath.EvalSymlinks(string(entry))
			switch dir := sysfs.Dir(path); {
			case err != nil || dir == entry:
			case dir.Sub("..").Name() == "lun":
				disks = append(disks, r.behind([]sysfs.Dir{dir})...)
			default:
				disks = append(disks, r.backstore(dir))
			}
		}
	}
	return disks
}

var (
	blockInfo = regexp.MustCompile(`iBlock device: (\S+)`)
	fileInfo  = regexp.MustCompile(`(?s)File: (.*)  Size: (\d+)  Mode: `)
	ramDevice = regexp.MustCompile(`^(z?)ram\d+(p\d+)?$`)
)

func (r foreignReader) backstore(dir sysfs.Dir) Backstore {
	disk := Backstore{Dir: dir, Serial: serialOf(dir)}
	disk.TakesKeys, disk.Ours = dir.Number("attrib/emulate_pr") == 1, dir.Sub("..").Name() == hba.Name()
	r.readInfo(&disk, dir.Text("info"))
	return disk
}

func (r foreignReader) readInfo(disk *Backstore, info string) {
	switch disk.Plugin() {
	case "rd_mcp":
		if match := pageCount.FindStringSubmatch(info); match != nil && !strings.Contains(info, "nullio: 1") {
			disk.Medium, disk.Size = RAMDisk, bytesIn(match[1])*memory.PageSize()
			disk.Held = disk.Size
		}
	case "iblock":
		if match := blockInfo.FindStringSubmatch(info); match != nil {
			r.readDevice(disk, match[1])
		}
	case "fileio":
		if match := fileInfo.FindStringSubmatch(info); match != nil {
			r.readFile(disk, match[1], bytesIn(match[2]))
		}
	}
}

func bytesIn(digits string) size.Bytes {
	number, _ := strconv.ParseInt(digits, 10, 64)
	return size.Bytes(number)
}

func (r foreignReader) readDevice(disk *Backstore, name string) {
	device := r.sys.Sub("class/block", name)
	disk.Source, disk.Size = "/dev/"+name, size.Bytes(device.Number("size"))*512
	switch match := ramDevice.FindStringSubmatch(name); {
	case match == nil:
	case match[1] == "":
		disk.Medium = BRD
	default:
		disk.Medium = ZRAM
		if figures := strings.Fields(device.Text("mm_stat")); len(figures) > 2 {
			disk.Held = bytesIn(figures[2])
		}
	}
}

func (r foreignReader) readFile(disk *Backstore, path string, amount size.Bytes) {
	disk.Source, disk.Size = path, amount
	info, err := os.Stat(path)
	if err != nil || !filepath.IsAbs(path) {
		return
	}
	// /dev is a tmpfs too, so the kind of file comes first.
	if stat := info.Sys().(*syscall.Stat_t); info.Mode().Type() == os.ModeDevice {
		device, _ := os.Readlink(r.sys.Path(fmt.Sprintf("dev/block/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))))
		r.readDevice(disk, filepath.Base(device))
	} else if info.Mode().IsRegular() && r.inTmpfs(path) {
		disk.Medium, disk.Held = Tmpfs, size.Bytes(stat.Blocks)*512
	}
}
