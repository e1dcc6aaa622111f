// Package swap lists swap areas, and turns them on.
package swap

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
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
func List() ([]Area, error) {
	text, err := os.ReadFile("/proc/swaps")
	if err != nil {
		return nil, err
	}
	areas, err := parse(string(text))
	for i, area := range areas {
		areas[i].Number = deviceNumber(sysfs.Sys, area.Path)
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

func parse(text string) ([]Area, error) {
	var areas []Area
	_, rows, _ := strings.Cut(text, "\n")
	for row := range strings.Lines(rows) {
		// The kernel escapes only these in a path, so no other space may split it.
		fields := strings.FieldsFunc(row, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
		if len(fields) != 5 {
			return nil, fmt.Errorf("/proc/swaps has the unknown line %q", row)
		}
		total, badTotal := strconv.ParseInt(fields[2], 10, 64)
		used, badUsed := strconv.ParseInt(fields[3], 10, 64)
		priority, badPriority := strconv.Atoi(fields[4])
		if badTotal != nil || badUsed != nil || badPriority != nil {
			return nil, fmt.Errorf("/proc/swaps has the unknown line %q", row)
		}
		areas = append(areas, Area{Path: fields[0], Size: size.Bytes(total) * size.KiB, Used: size.Bytes(used) * size.KiB, Priority: priority})
	}
	return areas, nil
}

// Find returns the area on a device.
func Find(number string) (Area, bool, error) {
	areas, err := List()
	area, on := Among(areas, number)
	return area, on, err
}

// Among is Find in a list that is at hand.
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
