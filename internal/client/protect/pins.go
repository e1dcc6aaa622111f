package protect

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

const (
	largestPin = size.MiB
	mostPinned = 12 * size.MiB
)

type pinKey struct {
	device, inode uint64
	size          size.Bytes
}

// Pins keeps the small files of /run out of swap. Their pages are charged to whoever wrote them, and so can
// leave although an essential unit needs them: a login waits for /run/utmp.
type Pins struct {
	mappings map[pinKey][]byte
}

// Refresh pins what is new and lets go of what is gone. It may wait for swap.
func (p *Pins) Refresh(dir string) {
	run, _ := identify(dir)
	kept, total := map[pinKey][]byte{}, size.Bytes(0)
	// Shallow files first, as udev's and the journal's could use up the allowance.
	for dirs := []string{dir}; len(dirs) > 0 && total < mostPinned; dirs = dirs[1:] {
		entries, _ := os.ReadDir(dirs[0]) // files come and go
		for _, entry := range entries {
			path := filepath.Join(dirs[0], entry.Name())
			if entry.Type()&^fs.ModeDir != 0 {
				continue
			}
			switch key, err := identify(path); {
			case err != nil || key.device != run.device:
			case entry.IsDir():
				dirs = append(dirs, path)
			case key.size == 0 || key.size > largestPin || total >= mostPinned || kept[key] != nil:
			default:
				if kept[key] = p.mappings[key]; kept[key] == nil {
					kept[key] = pin(path, int64(key.size))
				}
				delete(p.mappings, key)
				total += key.size.RoundDown(memory.PageSize()) + memory.PageSize()
			}
		}
	}
	p.unmap()
	p.mappings = kept
}

// identify does not ask a network file system that is mounted under /run, which might never answer.
func identify(path string) (pinKey, error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_DONT_SYNC
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, flags, unix.STATX_INO|unix.STATX_SIZE, &stat)
	return pinKey{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino, size.Bytes(stat.Size)}, err
}

// pin returns nil for a file that cannot be pinned.
func pin(path string, length int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	// Read first: a fault that waits for swap would hold this process's memory map, and so stop the rescue.
	if _, err := io.CopyN(io.Discard, file, length); err != nil {
		return nil
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(length), unix.PROT_READ, unix.MAP_SHARED)
	if err == nil {
		_ = unix.Mlock(mapping) // fails if the file has shrunk
	}
	return mapping
}

func (p *Pins) unmap() {
	for _, mapping := range p.mappings {
		_ = unix.Munmap(mapping) // refuses only nil
	}
}

// Release lets go of all.
func (p *Pins) Release() {
	p.unmap()
	*p = Pins{}
}
