package realtime

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// A mirror's copies log in side by side. With the collector left off, the owner's locked memory would grow for ever.
func TestOverlappingPausesLeaveTheCollectorOn(t *testing.T) {
	const usual = 123
	defer debug.SetGCPercent(debug.SetGCPercent(usual))
	first, second := pauseCollector(), pauseCollector()
	first()
	if got := debug.SetGCPercent(-1); got != -1 {
		t.Errorf("the second pause ended with the first, at %d", got)
	}
	second()
	if got := debug.SetGCPercent(usual); got != usual {
		t.Errorf("got %d, want %d", got, usual)
	}
}

func threads(t *testing.T) []string {
	names, err := filepath.Glob("/proc/self/task/*")
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestOrdinaryWorkEndsNoThread(t *testing.T) {
	var last sync.Map
	defer func(kept func(uintptr, unix.SchedAttr) error) { setThread = kept }(setThread)
	setThread = func(_ uintptr, scheduling unix.SchedAttr) error {
		last.Store(unix.Gettid(), scheduling.Policy)
		return nil
	}
	before := threads(t)
	for range 15 {
		if output, err := Output(exec.Command("echo", "hello")); output != "hello\n" || err != nil {
			t.Fatalf("got %q, %v", output, err)
		}
	}
	if err := Run(exec.Command("sh", "-c", "echo why >&2; exit 3")); err == nil || !strings.HasSuffix(err.Error(), "exit status 3: why") {
		t.Errorf("got %v", err)
	}
	after := threads(t)
	last.Range(func(thread, policy any) bool {
		if before = append(before, fmt.Sprint("/proc/self/task/", thread)); policy != uint32(unix.SCHED_RR) {
			t.Errorf("thread %v was left with policy %v", thread, policy)
		}
		return true
	})
	if ended := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) }); len(ended) > 0 {
		t.Errorf("%v have ended", ended)
	}
}
