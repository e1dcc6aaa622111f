package sim

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ramswap/internal/client/machine"
)

var (
	histories = flag.Uint64("histories", 1500, "how many seeded histories to run")
	firstSeed = flag.Uint64("seed", 1, "the first of their seeds")
	storyFile = flag.String("story", "", "play only this `file`, and print what happens")
)

// search plays histories on every core until enough have failed, the seeds are used up, or the time is.
func search(count uint64, enough int, limit time.Duration) (failed []uint64, played, outOfScope uint64) {
	var next, early, finished atomic.Uint64
	var mutex sync.Mutex
	var working sync.WaitGroup
	deadline := time.Now().Add(limit)
	for range runtime.GOMAXPROCS(0) {
		working.Add(1)
		go func() {
			defer working.Done()
			for done := false; !done; {
				offset := next.Add(1) - 1
				if offset >= count || time.Now().After(deadline) {
					return
				}
				outcome := History(*firstSeed + offset).Play(nil)
				finished.Add(1)
				if outcome.OutOfScope {
					early.Add(1)
				}
				mutex.Lock()
				if outcome.Violation != nil {
					failed = append(failed, *firstSeed+offset)
				}
				done = len(failed) >= enough
				mutex.Unlock()
			}
		}()
	}
	working.Wait()
	return failed, finished.Load(), early.Load()
}

func TestHistories(t *testing.T) {
	failed, played, outOfScope := search(*histories, 8, 24*time.Hour)
	t.Logf("%d histories were played, of which %d ended early in a window that the design leaves open", played, outOfScope)
	for _, seed := range failed {
		story := History(seed).Shorten()
		t.Errorf("seed %d: %v. To replay it, save this and run `go test ./internal/sim -run Stories -v -story FILE`:\n%s", seed, story.Play(nil).Violation, story)
	}
	if outOfScope > played/100 {
		t.Error("too many histories prove nothing")
	}
}

func TestStories(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.story")
	if *storyFile != "" {
		paths = []string{*storyFile}
	}
	if len(paths) == 0 {
		t.Fatal("there is no story")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".story"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var trace strings.Builder
			outcome := ParseStory(string(text)).Play(func(line string) { trace.WriteString("\n" + line) })
			if outcome != (Outcome{}) {
				t.Errorf("%+v%s", outcome, &trace)
			} else if *storyFile != "" {
				t.Log(&trace)
			}
		})
	}
}

func TestASeedAlwaysPlaysTheSame(t *testing.T) {
	for seed := range uint64(30) {
		var traces [2]strings.Builder
		for i := range traces {
			ParseStory(History(seed).String()).Play(func(line string) { traces[i].WriteString(line) })
		}
		if traces[0].String() != traces[1].String() || traces[0].Len() == 0 {
			t.Errorf("seed %d has gone two ways", seed)
		}
	}
}

func TestEachAssumptionNamesAScenarioOfTheLab(t *testing.T) {
	scenarios, err := os.ReadFile("../../lab/scenarios_test.go")
	if err != nil {
		t.Fatal(err)
	}
	sources, _ := filepath.Glob("*.go")
	found := 0
	for _, source := range sources {
		text, _ := os.ReadFile(source)
		for _, match := range regexp.MustCompile(`// Lab:\s"([^"]+)"`).FindAllStringSubmatch(string(text), -1) {
			if found++; !strings.Contains(string(scenarios), match[1]+`", p`) {
				t.Errorf("%s names %q, which the lab does not have", source, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("the comments were not found")
	}
}

func FuzzNoStoryBreaksAnInvariant(f *testing.F) {
	f.Add(History(1).String())
	f.Fuzz(func(t *testing.T, text string) {
		story := ParseStory(text)
		if len(story) > 40 || strings.Contains(text, "expect") || strings.Contains(text, "still") {
			return
		}
		if err := story.Play(nil).Violation; err != nil && !strings.HasPrefix(err.Error(), "there is no command") && !strings.HasPrefix(err.Error(), "a story begins") {
			t.Error(err)
		}
	})
}

// Each owner's events are played again into a machine by itself, since the model allocates.
func TestStepAllocatesNothing(t *testing.T) {
	type life struct {
		state  *machine.State
		events []machine.Event
	}
	steps := 0
	for seed := range uint64(150) {
		var lives []*life
		story := History(seed)
		w, err := story[:2].Begin(nil)
		if err != nil {
			t.Fatal(err)
		}
		w.tap = func(options machine.Options) func(*machine.Event) {
			l := &life{state: machine.New(options, w.now)}
			lives = append(lives, l)
			return func(e *machine.Event) {
				copied := *e
				if e.Readings != nil {
					readings := *e.Readings
					copied.Readings = &readings
				}
				l.events = append(l.events, copied)
			}
		}
		_ = w.Do(story[2:]...) // TestHistories reports that
		w.checkRecovery()
		w.End()
		var state machine.State
		var event machine.Event
		for _, l := range lives {
			steps += len(l.events)
			// Of several runs, so that a stray allocation of the runtime's rounds down.
			if count := testing.AllocsPerRun(3, func() {
				state = *l.state
				for i := range l.events {
					event = l.events[i]
					machine.Step(&state, &event)
				}
			}); count > 0 {
				t.Fatalf("with seed %d, %d steps made %.0f allocations", seed, len(l.events), count)
			}
		}
	}
	if t.Logf("%d steps", steps); steps < 10_000 {
		t.Error("the events were not kept")
	}
}

func TestEveryLineOfTheLogCanBeWorded(t *testing.T) {
	for seed := range uint64(200) {
		History(seed).Play(func(line string) {
			if strings.Contains(line, "%") {
				t.Errorf("seed %d: %s", seed, line)
			}
		})
	}
}
