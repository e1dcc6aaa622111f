// Package rig runs stock Debian guests under QEMU, joined by an Ethernet and, if asked, by InfiniBand.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/lab/internal/ibswitch"
)

// T is the part of testing.T that the rig needs. Play has its own.
type T interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// The Debian releases.
const (
	Debian12 = "bookworm"
	Debian13 = "trixie"
	// Backports is Debian 13 with the newest kernel that Debian has for it.
	Backports = "trixie-backports"
)

// Fabric is what carries the paging.
type Fabric string

// The fabrics, by the names that FABRIC takes.
const (
	SoftRoCE   Fabric = "roce"
	InfiniBand Fabric = "infiniband"
)

// InfiniBandLayer is the extra that every guest with a card gets.
const InfiniBandLayer = "infiniband"

// Frames of half a page halve the packets, and still need no allocation of more than a page.
const halfPageMTU = 2200

// PageMTU carries a page in one RoCE packet.
const PageMTU = 4200

// Set makes Fabric a flag.
func (f *Fabric) Set(name string) error {
	if *f = Fabric(name); *f != SoftRoCE && *f != InfiniBand {
		return fmt.Errorf("the fabrics are %s and %s", SoftRoCE, InfiniBand)
	}
	return nil
}

func (f *Fabric) String() string { return string(*f) }

// Lab is a fabric and the guests on it. None outlives T.
type Lab struct {
	clock
	// T may be pointed at a subtest for as long as that runs.
	T      T
	Fabric Fabric
	// MTU is that of the Ethernet, for the guests that boot from then on.
	MTU int
	// CoarseTimers saves much CPU time in the guests that boot from then on. It would distort a benchmark.
	CoarseTimers             bool
	Guests                   []*Guest
	source, dir              string
	ethernet, secondEthernet *ethernet
	subnets                  map[int]*subnet
	cables                   []*cable
	traffic                  traffic
	cpuTime                  atomic.Int64
	began                    time.Time
	// commands has a line for each that a guest ran: when, for how long, and what.
	commands strings.Builder
	closed   bool
	// processes has the guests that are on, by their QEMU's process ID.
	processes sync.Map
	// control is held by whoever starts a guest or uses its monitor, and by a Pacer for the length of a pause.
	control sync.Mutex
	// unbroken keeps a Pacer from pausing the lab.
	unbroken atomic.Bool
}

// New makes a lab with no guests yet.
func New(t T, fabric Fabric) *Lab {
	l := &Lab{T: t, Fabric: fabric, MTU: halfPageMTU, began: time.Now(), ethernet: newEthernet(), secondEthernet: newEthernet()}
	l.subnets = map[int]*subnet{1: {state: ibswitch.New(0x505400fffe0000f1)}, 2: {state: ibswitch.New(0x505400fffe0000f2)}}
	l.source = filepath.Dir(l.host(nil, "go", "env", "GOMOD"))
	var err error
	l.dir, err = os.MkdirTemp("", "ramswap-lab-")
	l.must(err)
	t.Cleanup(func() {
		l.T = t
		l.Close()
	})
	return l
}

// CPUTime is what the guests that have ended took of this machine.
func (l *Lab) CPUTime() time.Duration { return time.Duration(l.cpuTime.Load()) }

func (l *Lab) must(err error) {
	l.T.Helper()
	if err != nil {
		l.T.Fatalf("%v", err)
	}
}

// host runs a program on this machine.
func (l *Lab) host(env []string, name string, args ...string) string {
	l.T.Helper()
	command := exec.Command(name, args...)
	command.Dir, command.Stderr, command.Env = l.source, os.Stderr, append(os.Environ(), env...)
	output, err := command.Output()
	if err != nil {
		l.T.Fatalf("%s: %v", command, err)
	}
	return strings.TrimSpace(string(output))
}

// Source returns the path of a file in the source tree.
func (l *Lab) Source(path string) string { return filepath.Join(l.source, path) }

// Package finds a built .deb. RAMSWAP_LAB_PACKAGES names another directory, to see a scenario fail on an older build.
func (l *Lab) Package(name string) string {
	return l.packageIn(cmp.Or(os.Getenv("RAMSWAP_LAB_PACKAGES"), l.Source("dist")), name)
}

// PreviousPackage builds one package of the release before this one, from the git history.
func (l *Lab) PreviousPackage(name string) string {
	return l.packageIn(l.host(nil, l.Source("lab/previous.sh")), name)
}

func (l *Lab) packageIn(dir, name string) string {
	paths, _ := filepath.Glob(filepath.Join(dir, name+"_*_amd64.deb"))
	if len(paths) != 1 {
		l.T.Fatalf("%s has %d packages named %s; run `make deb`", dir, len(paths), name)
	}
	return paths[0]
}

func (l *Lab) image(spec Spec) string {
	args := append([]string{spec.Release}, spec.Extras...)
	if !spec.Bare {
		args = append(args, l.Package("ramswap-client"), l.Package("ramswap-target"))
	}
	return l.host(nil, l.Source("lab/image/image.sh"), args...)
}

// Build compiles one of the project's programs for the guests.
func (l *Lab) Build(program, tags string) string {
	path := filepath.Join(l.dir, filepath.Base(program)+tags)
	l.host([]string{"CGO_ENABLED=0"}, "go", "build", "-trimpath", "-ldflags=-s -w", "-tags="+tags, "-o", path, "./"+program)
	return path
}

// Await polls until done says so.
func (l *Lab) Await(what string, limit time.Duration, done func() bool) {
	l.T.Helper()
	for start := l.Now(); !done(); l.Sleep(200 * time.Millisecond) {
		if l.Since(start) > limit {
			l.T.Fatalf("waited %s for %s", limit, what)
		}
	}
}

// inspect fails T over anything alarming in the guests' logs. If T has failed, it keeps them.
func (l *Lab) inspect() {
	logs := l.Source(filepath.Join("build/lab", strings.ReplaceAll(l.T.Name(), "/", "-")))
	_ = os.RemoveAll(logs)
	for _, guest := range l.Guests {
		guest.inspect()
	}
	if os.MkdirAll(logs, 0o755) != nil {
		return
	}
	if _ = os.WriteFile(filepath.Join(logs, "commands"), []byte(l.commands.String()), 0o644); !l.T.Failed() {
		return
	}
	for _, guest := range l.Guests {
		journal, _ := guest.journal("")
		_ = os.WriteFile(filepath.Join(logs, guest.Name+".console"), []byte(guest.Console()), 0o644)
		_ = os.WriteFile(filepath.Join(logs, guest.Name+".journal"), []byte(journal), 0o644)
	}
	l.T.Logf("the guests' consoles and journals are in %s", logs)
}

// Close inspects the guests, and ends them.
func (l *Lab) Close() {
	if l.closed {
		return
	}
	l.closed = true
	// Only at the end, since a client's open login may have pages on the target.
	defer func() {
		for _, guest := range l.Guests {
			guest.Crash()
		}
		for _, c := range l.cables {
			c.close()
		}
		_ = os.RemoveAll(l.dir)
	}()
	l.inspect()
}
