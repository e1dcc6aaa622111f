package lio

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// MostPages is the largest RAM disk. rd_mcp lists its tables of 2048 pages in one block, which holds 65536 at most.
const MostPages = 65536*2048 - 1

const diskPrefix = "ramswap-"

// Disk is one client's RAM disk.
type Disk struct {
	Name string
	Size size.Bytes
	Label
	// Users have registered a reservation key, which says "I have pages here".
	Users []address.InitiatorID
	// Closing is the ALUA preferred bit, which asks a client to leave. Staying is its answer, if it cannot.
	Closing bool
	Staying scsi.Answer
}

// Ready reports whether the disk was made to the end.
func (d Disk) Ready() bool { return d.LUN != 0 }

// InUse reports whether a client has pages on the disk.
func (d Disk) InUse() bool { return len(d.Users) > 0 }

func diskDir(name string) sysfs.Dir { return hba.Sub(diskPrefix + name) }

const closingBit = "alua/default_tg_pt_gp/preferred"

var (
	pageCount  = regexp.MustCompile(`PAGES/PAGE_SIZE: (\d+)\*`)
	registrant = regexp.MustCompile(`Node: (\S*).*Key: 0x([0-9a-f]+)`)
)

// Disks lists our RAM disks, or fails: one that it left out would seem to have no client.
func Disks() ([]Disk, error) { return disksIn(hba) }

func disksIn(hba sysfs.Dir) ([]Disk, error) {
	dirs, err := list(hba, diskPrefix)
	if err != nil {
		return nil, err
	}
	var disks []Disk
	for _, dir := range dirs {
		disk, err := readDisk(dir)
		if err == nil {
			disks = append(disks, disk)
			continue
		}
		// A disk that is being freed cannot be read. Unlike a stat, a listing waits until it has gone.
		if left, unlisted := list(hba, diskPrefix); unlisted != nil || slices.Contains(left, dir) {
			return nil, err
		}
	}
	return disks, nil
}

// ReadDisk fails rather than take a disk that it cannot read for one that is free.
func ReadDisk(name string) (Disk, error) { return readDisk(diskDir(name)) }

func readDisk(dir sysfs.Dir) (Disk, error) {
	alias, badAlias := dir.Read("alias")
	info, badInfo := dir.Read("info")
	// The bit comes before the keys, so a closing disk with no key stays so.
	closing, badBit := dir.Read(closingBit)
	keys, badKeys := dir.Read("pr/res_pr_registered_i_pts")
	if err := cmp.Or(badAlias, badInfo, badBit, badKeys); err != nil {
		return Disk{}, err
	}
	disk := Disk{Name: strings.TrimPrefix(dir.Name(), diskPrefix), Label: parseLabel(alias), Closing: closing == "1"}
	disk.Users, disk.Staying = parseUsers(keys)
	match := pageCount.FindStringSubmatch(info)
	if match == nil || !disk.InUse() && !strings.HasSuffix(keys, "\nNone") {
		return Disk{}, fmt.Errorf("the kernel gives the size or the keys of %s in an unknown form", dir)
	}
	pages, err := strconv.ParseInt(match[1], 10, 64)
	disk.Size = size.Bytes(pages) * memory.PageSize()
	return disk, err
}

// parseUsers counts a key even if its owner's name is not one of ours.
func parseUsers(text string) (users []address.InitiatorID, staying scsi.Answer) {
	for _, match := range registrant.FindAllStringSubmatch(text, -1) {
		id, _ := address.ParseInitiatorID(match[1])
		key, _ := strconv.ParseUint(match[2], 16, 64)
		answer, _ := scsi.AnswerOf(key, uint64(id.Port))
		users, staying = append(users, id), cmp.Or(staying, answer)
	}
	return users, staying
}

// CreateDisk allocates and zeroes every page, which cannot be interrupted. The pages come from the NUMA nodes
// that the calling thread has chosen.
func CreateDisk(name string, amount size.Bytes, owners []address.InitiatorID) error {
	dir := diskDir(name)
	if err := makeDir(hba); err != nil {
		return err
	}
	if err := os.Mkdir(string(dir), 0o755); err != nil {
		return err
	}
	if err := dir.Write("control", fmt.Sprintf("rd_pages=%d", amount/memory.PageSize())); err != nil {
		return err
	}
	// The kernel ignores a count that it cannot parse.
	if disk, err := ReadDisk(name); err != nil {
		return err
	} else if disk.Size != amount {
		return fmt.Errorf("the kernel took a size of %s for %s", amount, disk.Size)
	}
	for _, setting := range [][2]string{
		{"enable", "1"},
		{"wwn/vpd_unit_serial", scsi.Serial(randomBytes(16))},
		{"wwn/product_id", scsi.Model},
		{"attrib/optimal_sectors", "1024"},              // the default makes every client log a warning
		{"alua/default_tg_pt_gp/alua_access_type", "0"}, // or scsi_dh_alua would take part in each resume
		{"alias", Label{freshLUN(), owners}.String()},   // last, as it marks the disk ready
	} {
		if err := dir.Write(setting[0], setting[1]); err != nil {
			return err
		}
	}
	return nil
}

// Relabel changes whom a disk is lent to.
func Relabel(name string, label Label) error { return diskDir(name).Write("alias", label) }

// SetClosing sets or clears the bit that asks a client to leave, and keeps it from swapping on.
func SetClosing(name string, closing bool) error {
	if closing {
		return diskDir(name).Write(closingBit, 1)
	}
	return diskDir(name).Write(closingBit, 0)
}

// FreeDisk gives back the memory of a disk that is not exported.
func FreeDisk(name string) error {
	dir := diskDir(name)
	if serial := serialOf(dir); scsi.IsSerial(serial) {
		return remove(reservationFile(serial), dir)
	}
	return remove(dir)
}
