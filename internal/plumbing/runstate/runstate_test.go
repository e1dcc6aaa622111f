package runstate

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"ramswap/internal/kernel/sysfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type note struct{ Text string }

func TestARecordWithRoomNeedsNoNewFile(t *testing.T) {
	const room = 8192
	d := Dir(t.TempDir())
	must(t, d.MakeRoom("a.json", room))
	inode := func(path string) uint64 { return sysfs.Dir(path).Inode() }
	first, second := inode(d.Path("a.json")), inode(d.twin("a.json"))
	for _, text := range []string{strings.Repeat("long", 1000), "short", ""} {
		must(t, d.Save("a.json", note{text}))
		raw, err := os.ReadFile(d.Path("a.json"))
		must(t, err)
		var loaded, plain note
		must(t, d.Load("a.json", &loaded))
		must(t, json.Unmarshal(raw, &envelope{Record: &plain})) // as 0.2.0 reads it
		if first, second = second, first; loaded.Text != text || plain != loaded || len(raw) != room || inode(d.Path("a.json")) != first {
			t.Fatalf("%d bytes hold %q, not %q, or are in a new file", len(raw), loaded.Text, text)
		}
	}
	must(t, d.Remove("a.json"))
	if left, _ := os.ReadDir(string(d)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAReaderNeverSeesHalfASave(t *testing.T) {
	d, done := Dir(t.TempDir()), make(chan error, 1)
	must(t, d.MakeRoom("a.json", 1<<16))
	go func() {
		var err error
		for i := 0; i < 500 && err == nil; i++ {
			err = d.Save("a.json", note{strings.Repeat(string(rune('a'+i%26)), 60000)})
		}
		done <- err
	}()
	for len(done) == 0 {
		var loaded note
		if must(t, d.Load("a.json", &loaded)); loaded.Text != "" && strings.Trim(loaded.Text, loaded.Text[:1]) != "" {
			t.Fatal("two saves are mixed")
		}
	}
	must(t, <-done)
}

func TestAHeldMarkCountsOnlyWhileItIsHeld(t *testing.T) {
	d := Dir(t.TempDir())
	if d.Held("force") || d.Has("force") {
		t.Fatal("asking made the mark")
	}
	first, err := d.Hold("force")
	must(t, err)
	second, err := d.Hold("force")
	must(t, err)
	if first(); !d.Held("force") {
		t.Error("the second holder does not count")
	}
	if second(); d.Held("force") {
		t.Error("a stray file counts")
	}
}
