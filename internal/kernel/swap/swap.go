// Package swap lists swap areas, and turns them on.
package swap

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

// HighestPriority is the most that swapon's flags can carry.
const HighestPriority = 0x7fff

// Area is one line of /proc/swaps.
type Area struct {
	Path       string
	Number     string // major:minor, for a block device
	Size, Used size.Bytes
	Priority   int
}

// List returns the areas that are on. One that is being swapped off stays listed to the end.
func List() ([]Area, error) { return ListIn("/proc", sysfs.Sys) }

// ListIn is List for a procfs and a sysfs that are mounted elsewhere.
func ListIn(proc, sys sysfs.Dir) ([]Area, error) {
	text, err := os.ReadFile(proc.Path("swaps"))
	if err != nil {
		return nil, err
	}
	areas, err := parse(text)
	for i, area := range areas {
		areas[i].Number = deviceNumber(sys, area.Path)
	}
	return areas, err
}

// deviceNumber goes by the kernel's name where it can, since a node may be deleted under live swap.
func deviceNumber(sys sysfs.Dir, path string) string {
	name, isDevice := strings.CutPrefix(strings.TrimSuffix(path, `\040(deleted)`), "/dev/")
	if !isDevice {
		return ""
	}
	var stat unix.Stat_t
	if number := sys.Sub("class/block", name).Text("dev"); number != "" || unix.Stat(path, &stat) != nil {
		return number
	}
	return fmt.Sprintf("%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
}

func parse(text []byte) ([]Area, error) {
	var areas []Area
	_, rows, _ := bytes.Cut(text, []byte{'\n'})
	for row := range bytes.Lines(rows) {
		path, area, known := parseRow(row)
		if !known {
			return nil, fmt.Errorf("/proc/swaps has the unknown line %q", row)
		}
		area.Path = string(path)
		areas = append(areas, area)
	}
	return areas, nil
}

// parseRow allocates nothing.
func parseRow(row []byte) (path []byte, area Area, known bool) {
	var words [6][]byte
	for i := range words {
		words[i], row = sysfs.NextWord(row)
	}
	total, badTotal := sysfs.Decimal(words[2])
	used, badUsed := sysfs.Decimal(words[3])
	priority, badPriority := sysfs.Decimal(words[4])
	area = Area{Size: size.Bytes(total) * size.KiB, Used: size.Bytes(used) * size.KiB, Priority: int(priority)}
	return words[0], area, len(words[5]) == 0 && cmp.Or(badTotal, badUsed, badPriority) == nil
}

// Spins reports whether the kernel takes the disk under an area, or under its file, for a spinning one.
func (a Area) Spins(sys sysfs.Dir) bool {
	var stat unix.Stat_t
	if a.Number == "" && unix.Stat(strings.ReplaceAll(a.Path, `\040`, " "), &stat) == nil {
		a.Number = fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	}
	device, err := filepath.EvalSymlinks(sys.Sub("dev/block").Path(a.Number))
	// A partition has its disk's queue.
	return err == nil && cmp.Or(sysfs.Dir(device).Text("queue/rotational"), sysfs.Dir(device).Text("../queue/rotational")) == "1"
}

// Among returns the area on a device.
func Among(areas []Area, number string) (Area, bool) {
	for _, area := range areas {
		if area.Number == number && number != "" {
			return area, true
		}
	}
	return Area{}, false
}

// FormatCommand destroys what is on a device.
func FormatCommand(device string) *exec.Cmd {
	return exec.Command("/sbin/mkswap", "--lock", "--label", "ramswap", device)
}

// OffCommand is a process of its own, because the OOM killer takes the caller of swapoff first.
func OffCommand(device string) *exec.Cmd { return exec.Command("/sbin/swapoff", device) }

// On starts swapping to a formatted device.
func On(device string, priority int) error {
	const prefer = 0x8000
	sabotage.Step("swapon")
	path, err := unix.BytePtrFromString(device)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SWAPON, uintptr(unsafe.Pointer(path)), uintptr(prefer|priority), 0); errno != 0 {
		return fmt.Errorf("swapon %s: %w", device, errno)
	}
	return nil
}
