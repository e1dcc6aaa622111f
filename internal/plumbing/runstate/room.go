package runstate

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// twin is the file that a record is written into before the two change places.
func (d Dir) twin(name string) string { return d.Path("." + name + ".room") }

// MakeRoom sets space aside, so that a record of up to that size can be saved on a full file system.
// It makes an empty record if there is none, and must not run beside a Save of the same record.
func (d Dir) MakeRoom(name string, room int) error {
	if !d.Has(name) {
		if err := d.Save(name, struct{}{}); err != nil {
			return err
		}
	}
	if err := errors.Join(pad(d.Path(name), room), pad(d.twin(name), room)); err != nil {
		return fmt.Errorf("setting space aside for %s: %w", d.Path(name), err)
	}
	return nil
}

// pad appends spaces, which mean nothing in JSON.
func pad(path string, length int) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		_, err = file.Write(spaces(length - int(info.Size())))
	}
	return errors.Join(err, file.Chmod(0o644), file.Close())
}

func spaces(count int) []byte { return bytes.Repeat([]byte{' '}, max(count, 0)) }

// saveInRoom fails if no room was made.
func (d Dir) saveInRoom(name string, raw []byte) error {
	file, err := os.OpenFile(d.twin(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		_, err = file.Write(append(raw, spaces(int(info.Size())-len(raw))...))
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return unix.Renameat2(unix.AT_FDCWD, d.twin(name), unix.AT_FDCWD, d.Path(name), unix.RENAME_EXCHANGE)
}

// readWhole reads until it gets the same twice, since the file that it opened may have become the twin, and be
// written again meanwhile.
func readWhole(path string) ([]byte, error) {
	var previous []byte
	for {
		raw, err := os.ReadFile(path)
		if err != nil || previous != nil && bytes.Equal(raw, previous) {
			return bytes.TrimRight(raw, " "), err
		}
		previous = raw
	}
}
