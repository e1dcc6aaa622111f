// Package conf reads and writes config files, and keeps the line of every value for error messages.
package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

const largestFile = 4 << 20

// File is the text of one config file.
type File struct {
	Path string
	Text []byte
}

// Read takes a file's text from r.
func Read(path string, r io.Reader) (File, error) {
	raw, err := io.ReadAll(io.LimitReader(r, largestFile+1))
	if err != nil {
		return File{}, unreadable(path, err)
	}
	if len(raw) > largestFile {
		return File{}, fault.Input("the file is larger than 4 MiB").WithFix("check that it is the right file").At(path)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return File{}, unreadable(path, err)
	}
	return File{path, text}, nil
}

// Open reads one file, or standard input for "-".
func Open(path string) (File, error) {
	if path == "-" {
		return Read("standard input", os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, unreadable(path, err)
	}
	defer file.Close()
	return Read(path, file)
}

func unreadable(path string, err error) error {
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		err = pathError.Err
	}
	return fault.Input("cannot be read: %v", err).WithFix("check the path and its permissions").At(path)
}

// Tree is a main file, such as target.toml, and the drop-ins in target.d beside it.
type Tree struct {
	Main  string
	Files []File
}

// LoadTree reads a tree. Any part of it may be missing.
func LoadTree(main string) (Tree, error) {
	tree := Tree{Main: main}
	var paths []string
	if _, err := os.Lstat(main); main == "-" || !errors.Is(err, fs.ErrNotExist) {
		paths = append(paths, main)
	}
	entries, err := os.ReadDir(tree.dropInDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tree, unreadable(tree.dropInDir(), err)
	}
	for _, entry := range entries {
		// Editors' lock files and half-written files start with a dot.
		if name := entry.Name(); isTOML(name) && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(tree.dropInDir(), name))
		}
	}
	for _, path := range paths {
		file, err := Open(path)
		if err != nil {
			return tree, err
		}
		tree.Files = append(tree.Files, file)
	}
	return tree, nil
}

// LoadTreeOr reads the tree that the user named, which had better exist, or else the standard one.
func LoadTreeOr(named, standard string) (Tree, error) {
	tree, err := LoadTree(cmp.Or(named, standard))
	if err == nil && named != "" && len(tree.Files) == 0 {
		err = unreadable(named, fs.ErrNotExist)
	}
	return tree, err
}

func isTOML(name string) bool { return strings.EqualFold(filepath.Ext(name), ".toml") }

func (t Tree) dropInDir() string {
	if isTOML(t.Main) {
		return strings.TrimSuffix(t.Main, filepath.Ext(t.Main)) + ".d"
	}
	return t.Main + ".d"
}

// DropIn returns the path of the drop-in with the given name.
func (t Tree) DropIn(name string) string { return filepath.Join(t.dropInDir(), name+".toml") }

// Find returns the file at path.
func (t Tree) Find(path string) (File, bool) {
	for _, file := range t.Files {
		if file.Path == path {
			return file, true
		}
	}
	return File{}, false
}

// Without returns the tree as it would be with one file deleted.
func (t Tree) Without(path string) Tree {
	t.Files = slices.DeleteFunc(slices.Clone(t.Files), func(file File) bool { return file.Path == path })
	return t
}

// With returns the tree as it would be with one file saved. That file comes last, so that it gets the
// blame for any clash.
func (t Tree) With(file File) Tree {
	t = t.Without(file.Path)
	t.Files = append(t.Files, file)
	return t
}

// Save replaces the file whole or not at all.
func (f File) Save() error {
	sabotage.Step("saving " + f.Path)
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(f.Path, f.Text, 0o644, renameio.WithTempDir(filepath.Dir(f.Path))); err != nil {
		return fmt.Errorf("saving %s: %w", f.Path, err)
	}
	return syncDir(f.Path)
}

// Delete removes a file for good.
func Delete(path string) error {
	sabotage.Step("deleting " + path)
	if err := os.Remove(path); err != nil {
		return err
	}
	return syncDir(path)
}

// syncDir makes a change to a file's name outlast a crash.
func syncDir(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
