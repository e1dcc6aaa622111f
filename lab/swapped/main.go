// Command swapped prints how many KiB of the files under /run are in swap, and how many they have in all.
// It reads none of them.
package main

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func residentKiB(path string, length int) (kib int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	mapping, err := unix.Mmap(int(file.Fd()), 0, length, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	pages := make([]byte, (length+4095)/4096)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(length), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		return 0, errno
	}
	for _, page := range pages {
		kib += 4 * int64(page&1)
	}
	return kib, unix.Munmap(mapping)
}

func main() {
	var swapped, total int64
	err := filepath.WalkDir("/run", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // files come and go
		}
		if info, err := entry.Info(); err == nil && info.Size() > 0 {
			if resident, err := residentKiB(path, int(info.Size())); err == nil {
				stored := info.Sys().(*syscall.Stat_t).Blocks / 2
				swapped, total = swapped+max(stored-resident, 0), total+stored
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(swapped, "of", total)
}
