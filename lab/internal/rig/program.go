package rig

import (
	"fmt"
	"os"
	"runtime"
)

// stage stands in for a test, which the rig expects.
type stage struct {
	name     string
	failed   bool
	cleanups []func()
}

func (*stage) Helper()                         {}
func (s *stage) Name() string                  { return s.name }
func (*stage) Logf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (s *stage) Failed() bool                  { return s.failed }
func (s *stage) Cleanup(cleanup func())        { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) Errorf(format string, args ...any) {
	s.failed = true
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (s *stage) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// Play gives a program that is no test a lab, and reports whether all went well in it.
func Play(name string, fabric Fabric, play func(*Lab)) bool {
	s, ended := &stage{name: name}, make(chan struct{})
	go func() {
		defer close(ended)
		defer func() {
			for _, cleanup := range s.cleanups {
				cleanup()
			}
		}()
		play(New(s, fabric))
	}()
	<-ended
	return !s.failed
}
