// Package sysfs reads and writes the one-value files of sysfs, procfs, cgroupfs and configfs.
package sysfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"ramswap/internal/plumbing/sabotage"
)

// Dir is a directory of attributes. Tests point one at a tree of their own.
type Dir string

// Sys is the running kernel's sysfs.
const Sys Dir = "/sys"

// Sub returns a directory below d.
func (d Dir) Sub(parts ...string) Dir {
	return Dir(filepath.Join(string(d), filepath.Join(parts...)))
}

// Path returns the path of a file below d.
func (d Dir) Path(name string) string { return string(d.Sub(name)) }

// Name returns the last part of d.
func (d Dir) Name() string { return filepath.Base(string(d)) }

// Exists reports whether d is there.
func (d Dir) Exists() bool {
	_, err := os.Stat(string(d))
	return err == nil
}

// Inode tells an object from a later one of the same name, and outlasts a rename. It is 0 if d is not there.
func (d Dir) Inode() uint64 {
	info, err := os.Stat(string(d))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// Glob lists what matches below d. Kernel objects come and go, so a missing directory is an empty one.
func (d Dir) Glob(pattern string) []Dir {
	names, _ := fs.Glob(os.DirFS(string(d)), pattern) // fails only on a malformed pattern
	dirs := make([]Dir, len(names))
	for i, name := range names {
		dirs[i] = d.Sub(name)
	}
	return dirs
}

// Read returns an attribute without the space around it.
func (d Dir) Read(name string) (string, error) {
	file, err := d.openUnpolled(name, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	raw, err := io.ReadAll(file)
	return strings.TrimSpace(string(raw)), err
}

// openUnpolled exists because Go polls a file that it opens itself. That would double the system calls of a read,
// and wait for ever after the EAGAIN of memory.reclaim.
func (d Dir) openUnpolled(name string, flag int) (*os.File, error) {
	attribute, err := d.Open(name, flag)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(attribute.fd), d.Path(name)), nil
}

// Text is Read for an attribute that may be absent, which gives "".
func (d Dir) Text(name string) string {
	text, _ := d.Read(name)
	return text
}

// Number is Text for a decimal number, and gives 0 for anything else.
func (d Dir) Number(name string) int64 {
	number, _ := strconv.ParseInt(d.Text(name), 10, 64)
	return number
}

// Write sets an attribute that exists.
func (d Dir) Write(name string, value any) error {
	sabotage.Step("writing " + d.Path(name))
	file, err := d.openUnpolled(name, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(file, value)
	return errors.Join(err, file.Close())
}
