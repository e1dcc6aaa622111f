package guard

import (
	"runtime/debug"
	"testing"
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
