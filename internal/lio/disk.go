package lio

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"

	"ramswap/internal/address"
	"ramswap/internal/memory"
	"ramswap/internal/scsi"
	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

// MostPages is the largest RAM disk that rd_mcp can count.
const MostPages = math.MaxInt32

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

// Disks lists our RAM disks.
func Disks() ([]Disk, error) {
	var disks []Disk
	for _, dir := range hba.Glob(diskPrefix + "*") {
		disk, err := ReadDisk(strings.TrimPrefix(dir.Name(), diskPrefix))
		if err == nil {
			disks = append(disks, disk)
		} else if dir.Exists() {
			return nil, err
		}
	}
	return disks, nil
}

// Lending reports whether there is any.
func Lending() bool { return len(hba.Glob(diskPrefix+"*")) > 0 }

// ReadDisk fails rather than take a disk that it cannot read for one that is free.
func ReadDisk(name string) (Disk, error) {
	dir := diskDir(name)
	alias, err := dir.Read("alias")
	if err != nil {
		return Disk{}, err
	}
	disk := Disk{Name: name, Label: parseLabel(alias), Closing: dir.Number(closingBit) == 1}
	if match := pageCount.FindStringSubmatch(dir.Text("info")); match != nil {
		pages, _ := strconv.ParseInt(match[1], 10, 64)
		disk.Size = size.Bytes(pages) * memory.PageSize()
	}
	keys, err := dir.Read("pr/res_pr_registered_i_pts")
	disk.Users, disk.Staying = parseUsers(keys)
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

// CreateDisk allocates and zeroes every page, which cannot be interrupted. The pages come from the NUMA node
// that the calling thread prefers.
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
		{"attrib/optimal_sectors", "1024"},            // the default makes every client log a warning
		{"alias", Label{freshLUN(), owners}.String()}, // last, as it marks the disk ready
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
