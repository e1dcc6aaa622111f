// Package rig runs stock Debian guests under QEMU, joined by one Ethernet.
package rig

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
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
)

// Lab is a fabric and the guests on it. None outlives T.
type Lab struct {
	// T may be pointed at a subtest for as long as that runs.
	T      T
	source string
	dir    string
	fabric *fabric
	guests []*Guest
	// saved are the guests that Restore brings back.
	saved  []*Guest
	closed bool
}

// New makes a lab with no guests yet.
func New(t T) *Lab {
	l := &Lab{T: t}
	l.source = filepath.Dir(l.host(nil, "go", "env", "GOMOD"))
	var err error
	l.dir, err = os.MkdirTemp("", "ramswap-lab-")
	l.must(err)
	l.fabric = &fabric{}
	t.Cleanup(func() {
		l.T = t
		l.Close()
	})
	return l
}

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

// Packages lists the built .debs. RAMSWAP_LAB_PACKAGES names another directory, to see a scenario fail on an older build.
func (l *Lab) Packages() []string {
	dir := cmp.Or(os.Getenv("RAMSWAP_LAB_PACKAGES"), l.Source("dist"))
	packages, _ := filepath.Glob(filepath.Join(dir, "ramswap-*.deb"))
	if len(packages) != 2 {
		l.T.Fatalf("%s does not hold the two packages; run `make deb`", dir)
	}
	return packages
}

// PreviousPackage builds one package of the release before this one, from the git history.
func (l *Lab) PreviousPackage(name string) string {
	paths, _ := filepath.Glob(filepath.Join(l.host(nil, l.Source("lab/previous.sh")), name+"_*.deb"))
	if len(paths) != 1 {
		l.T.Fatalf("the previous release has %d packages named %s", len(paths), name)
	}
	return paths[0]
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
	for start := time.Now(); !done(); time.Sleep(time.Second) {
		if time.Since(start) > limit {
			l.T.Fatalf("waited %s for %s", limit, what)
		}
	}
}

// Inspect fails T over anything alarming in the guests' logs. If T has failed, it keeps them.
func (l *Lab) Inspect() {
	logs := l.Source(filepath.Join("build/lab", strings.ReplaceAll(l.T.Name(), "/", "-")))
	_ = os.RemoveAll(logs)
	journals := map[string]string{}
	for _, guest := range l.guests {
		journals[guest.Name] = guest.inspect()
	}
	if l.T.Failed() && os.MkdirAll(logs, 0o755) == nil {
		for _, guest := range l.guests {
			_ = os.WriteFile(filepath.Join(logs, guest.Name+".console"), []byte(guest.Console()), 0o644)
			_ = os.WriteFile(filepath.Join(logs, guest.Name+".journal"), []byte(journals[guest.Name]), 0o644)
		}
		l.T.Logf("the guests' consoles and journals are in %s", logs)
	}
}

// Close ends the guests. It inspects them first, unless they were saved: then that is done before each Restore.
func (l *Lab) Close() {
	if l.closed {
		return
	}
	if l.closed = true; l.saved == nil {
		l.Inspect()
	}
	// Only now, since a client's open login may have pages on the target.
	for _, guest := range l.guests {
		guest.Crash()
	}
	l.fabric.close()
	_ = os.RemoveAll(l.dir)
}
