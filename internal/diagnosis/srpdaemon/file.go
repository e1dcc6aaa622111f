package srpdaemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"ramswap/internal/plumbing/conf"
)

// readRules gives no text for a missing file, with which srp_daemon allows everything.
func readRules(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	file, err := conf.Open(path)
	return string(file.Text), err
}

// replace keeps the mode and the owner, and returns the backup's path, or "" if there was no file.
func replace(path, text string) (backup string, err error) {
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", conf.File{Path: path, Text: []byte(text)}.Save()
	} else if err != nil {
		return "", err
	}
	if !old.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(old.Mode().Perm()))
	if err != nil {
		return "", err
	}
	defer file.Cleanup() //nolint:errcheck // it only removes a file that went unused
	owner := old.Sys().(*syscall.Stat_t)
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Chown(int(owner.Uid), int(owner.Gid))); err != nil {
		return "", err
	}
	if backup, err = keep(path); err != nil {
		return "", err
	}
	return backup, file.CloseAtomicallyReplace()
}

// keep gives the file a second name. A link never overwrites, and is never half written.
func keep(path string) (string, error) {
	backup := path + ".ramswap.bak"
	for n := 2; ; n++ {
		if err := os.Link(path, backup); !errors.Is(err, fs.ErrExist) {
			return backup, err
		}
		backup = fmt.Sprintf("%s.ramswap.%d.bak", path, n)
	}
}
