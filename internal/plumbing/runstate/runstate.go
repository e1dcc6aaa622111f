// Package runstate keeps, under /run, the little state that the kernel cannot hold.
package runstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/sabotage"
)

// version changes only when a record can no longer be read by adding fields.
const version = 1

// Dir is a directory of records, marks and locks.
type Dir string

// Each side has its own, since both can be on one host.
const (
	Both   Dir = "/run/ramswap"
	Client     = Both + "/client"
	Target     = Both + "/target"
)

// Path returns the path of a file in d.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

type envelope struct {
	Version int `json:"version"`
	Record  any `json:"record"`
}

// Load fills record, and leaves it alone if there is none.
func (d Dir) Load(name string, record any) error {
	raw, err := readWhole(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	stored := envelope{Record: record}
	if err := json.Unmarshal(raw, &stored); err != nil {
		return fmt.Errorf("%s: %w", d.Path(name), err)
	}
	if stored.Version != version {
		return fmt.Errorf("%s has format %d, which this ramswap cannot read; upgrade it", d.Path(name), stored.Version)
	}
	return nil
}

// Save replaces a record whole or not at all. One that has had room made for it takes one writer at a time.
func (d Dir) Save(name string, record any) error {
	sabotage.Step("saving " + name)
	raw, err := json.Marshal(envelope{version, record})
	if err != nil {
		return err
	}
	if d.saveInRoom(name, raw) == nil {
		return nil
	}
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(d.Path(name), raw, 0o644, renameio.WithTempDir(string(d)))
}

// Mark leaves an empty file. Having no page, it can never be swapped out.
func (d Dir) Mark(name string) error {
	sabotage.Step("marking " + name)
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	return os.WriteFile(d.Path(name), nil, 0o644)
}

// SetMark leaves a mark or removes it.
func (d Dir) SetMark(name string, marked bool) error {
	if marked {
		return d.Mark(name)
	}
	return d.Remove(name)
}

// Has reports whether a mark or record is there.
func (d Dir) Has(name string) bool {
	_, err := os.Stat(d.Path(name))
	return err == nil
}

// Remove deletes marks or records, if they are there.
func (d Dir) Remove(names ...string) error {
	for _, name := range names {
		for _, path := range []string{d.twin(name), d.Path(name)} {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// ErrLocked means that another process has the lock.
var ErrLocked = errors.New("locked by another process")

// Lock waits for a lock, which ends with the process if unlock is never called.
func (d Dir) Lock(name string) (unlock func(), err error) { return d.lock(name, unix.LOCK_EX) }

// TryLock is Lock without the wait.
func (d Dir) TryLock(name string) (unlock func(), err error) {
	return d.lock(name, unix.LOCK_EX|unix.LOCK_NB)
}

func (d Dir) lock(name string, how int) (func(), error) {
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return nil, err
	}
	// Only root may open it, or any user could block a rescue.
	file, err := os.OpenFile(d.Path(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	unlock := func() { _ = file.Close() }
	if err = unix.Flock(int(file.Fd()), how); err != nil {
		unlock()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	return unlock, nil
}
