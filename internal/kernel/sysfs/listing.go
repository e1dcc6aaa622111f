package sysfs

import (
	"errors"
	"io"
	"os"
	"sync"
)

// Listing is an Attribute of any length, such as /proc/zoneinfo. It keeps its buffer from one read to the next.
type Listing struct {
	mutex  sync.Mutex
	file   *os.File
	buffer []byte
}

// OpenListing also reads once, so that the kernel's buffer and ours are there before memory is short.
func (d Dir) OpenListing(name string) (*Listing, error) {
	file, err := os.Open(d.Path(name))
	if err != nil {
		return nil, err
	}
	l := &Listing{file: file, buffer: make([]byte, 4096)}
	return l, l.Read(func([]byte) error { return nil })
}

// Read hands the current text to parse, which must not keep it.
func (l *Listing) Read(parse func([]byte) error) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for {
		length, err := l.file.ReadAt(l.buffer, 0)
		if errors.Is(err, io.EOF) {
			return parse(l.buffer[:length])
		} else if err != nil {
			return err
		}
		l.buffer = make([]byte, 2*len(l.buffer))
	}
}
