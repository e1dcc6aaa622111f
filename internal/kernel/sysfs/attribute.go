package sysfs

import (
	"bytes"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// Attribute is a file kept open, because opening takes locks that a task stuck on swap may hold. Reading and writing
// it allocate nothing, so their errors are bare errnos. It must not be closed while it is in use.
type Attribute struct {
	fd   int
	open bool
}

// Open opens an attribute with a flag such as os.O_RDONLY.
func (d Dir) Open(name string, flag int) (Attribute, error) {
	fd, err := unix.Open(d.Path(name), flag|unix.O_CLOEXEC, 0)
	if err != nil {
		return Attribute{}, &fs.PathError{Op: "open", Path: d.Path(name), Err: err}
	}
	return Attribute{fd, true}, nil
}

// Read returns the current value in a part of the buffer, without the space around it.
func (a Attribute) Read(buffer []byte) ([]byte, error) {
	if !a.open {
		return nil, unix.EBADF
	}
	length, err := unix.Pread(a.fd, buffer, 0)
	return bytes.TrimSpace(buffer[:max(length, 0)]), err
}

// Numbers reads the decimal numbers that the value begins with, as many as are asked for.
func (a Attribute) Numbers(numbers []int64) error {
	var buffer [256]byte
	text, err := a.Read(buffer[:])
	for i := 0; i < len(numbers) && err == nil; i++ {
		var word []byte
		word, text = NextWord(text)
		numbers[i], err = Decimal(word)
	}
	return err
}

// Number reads a value that is one decimal number.
func (a Attribute) Number() (int64, error) {
	var number [1]int64
	err := a.Numbers(number[:])
	return number[0], err
}

// Write sets the value.
func (a Attribute) Write(text string) error {
	var buffer [64]byte
	return a.write(append(buffer[:0], text...))
}

// WriteNumber sets the value.
func (a Attribute) WriteNumber(number int64) error {
	var buffer [64]byte
	return a.write(strconv.AppendInt(buffer[:0], number, 10))
}

func (a Attribute) write(text []byte) error {
	if !a.open {
		return unix.EBADF
	}
	for text = append(text, '\n'); ; {
		if _, err := unix.Pwrite(a.fd, text, 0); err != unix.EINTR {
			return err
		}
	}
}

// Close lets go of the file, if one was opened.
func (a Attribute) Close() {
	if a.open {
		_ = unix.Close(a.fd) // nothing is buffered
	}
}

// NextWord splits a text at the first space, tab or line end after a word. The kernel escapes only those in a path.
func NextWord(text []byte) (word, rest []byte) {
	const spaces = " \t\n"
	text = bytes.TrimLeft(text, spaces)
	if end := bytes.IndexAny(text, spaces); end >= 0 {
		return text[:end], text[end:]
	}
	return text, nil
}

// Decimal parses a number, and gives EINVAL for anything else.
func Decimal(word []byte) (int64, error) {
	number, err := strconv.ParseInt(string(word), 10, 64)
	if err != nil {
		return 0, unix.EINVAL
	}
	return number, nil
}
