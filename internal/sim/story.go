package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"ramswap/internal/target/host"
)

// Story has one command on each line; doc.go lists them. It begins with the seed and the layout.
type Story []string

func (s Story) String() string { return strings.Join(s, "\n") }

// ParseStory leaves out comments and empty lines.
func ParseStory(text string) (story Story) {
	for line := range strings.Lines(text) {
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) != "" {
			story = append(story, strings.TrimSpace(line))
		}
	}
	return story
}

// Outcome is how a story went.
type Outcome struct {
	// Violation is the first invariant or expectation that did not hold.
	Violation error
	// OutOfScope says that the story ended early, in a window that the design leaves open.
	OutOfScope bool
}

// Play runs a story, ends its faults, and checks that the swap recovers. Trace may be nil.
func (s Story) Play(trace func(string)) Outcome {
	w, err := s.Begin(trace)
	if err != nil {
		return Outcome{Violation: err}
	}
	defer w.End()
	if !w.over() {
		w.trace("the faults stop")
		w.checkRecovery()
	}
	return Outcome{w.violation, w.outOfScope}
}

// Begin runs a story and leaves the world as it then is. The caller must End it.
func (s Story) Begin(trace func(string)) (*World, error) {
	var seed uint64
	l, members := layout{ways: 1}, 0
	var cipher, fabric string
	const form = "seed %d\ntargets %d %s %s"
	if _, err := fmt.Sscanf(s.String(), form, &seed, &members, &cipher, &fabric); err != nil || members < 1 || members > 4 {
		return nil, fmt.Errorf("a story begins like %q", "seed 1\ntargets 2 encrypted roce")
	}
	l.copies = 1<<members - 1
	l.encrypted, l.byIP = cipher == "encrypted", fabric == "roce"
	w := newWorld(seed)
	w.Trace = trace
	w.client = newClient(w, l)
	for index := range members {
		w.targets = append(w.targets, newTarget(w, index))
	}
	w.after(w.between(0, time.Second), w.client.startOwner)
	_ = w.Do(s[2:]...) // the world keeps its violation
	return w, nil
}

// Do runs more commands, and returns the violation if there is one by then.
func (w *World) Do(lines ...string) error {
	for _, line := range lines {
		if w.over() {
			break
		}
		w.trace("> %s", line)
		if !w.obey(strings.Fields(line)) {
			w.violate("there is no command %.80q", line)
		}
	}
	return w.violation
}

// OnTarget runs a program on the first target until it returns.
func (w *World) OnTarget(program func(host.Host)) {
	p := w.targets[0].start(program)
	w.runUntil(time.Hour, func() bool { return p.dead })
}

// End frees the goroutines of the processes.
func (w *World) End() {
	w.client.killOwner()
	for _, t := range w.targets {
		t.killAll()
	}
	w.violation, w.outOfScope = nil, false
	w.client.stopped = true
	w.wait(0)
}

func (w *World) target(name string) *target {
	for _, t := range w.targets {
		if t.name == name {
			return t
		}
	}
	return nil
}

// obey reports whether it knows the command.
func (w *World) obey(words []string) bool {
	c := w.client
	words = append(words, "", "", "")
	verb, t := words[0], w.target(words[1])
	length, badLength := time.ParseDuration(words[1])
	count, badCount := strconv.Atoi(words[2])
	switch {
	case clientVerbs[verb] != nil && words[1] == "":
		clientVerbs[verb](c)
	case targetVerbs[verb] != nil && t != nil:
		targetVerbs[verb](t)
	case verb == "wait" && badLength == nil && length >= 0 && length <= time.Hour:
		w.wait(length)
	case verb == "give-up-after" && badLength == nil:
		c.giveUpAfter, c.lossAskedAt = length, w.now
		clientVerbs["apply"](c)
	case verb == "kill-in" && badCount == nil && words[1] == "owner":
		c.hazards.killIn = count
	case verb == "kill-in" && badCount == nil && t != nil:
		t.hazards.killIn = count
	case verb == "block":
		return c.block(words[1])
	case verb == "expect" || verb == "still":
		return w.expect(strings.TrimSpace(strings.Join(words[1:], " ")), verb == "expect")
	default:
		return false
	}
	return true
}

// expect takes a fact, and its value after the first space. With wait it allows that two minutes to come true.
func (w *World) expect(text string, wait bool) bool {
	name, want, _ := strings.Cut(text, " ")
	fact := w.fact(name)
	if fact == nil {
		return false
	}
	holds := func() bool { return w.client.record != nil && fact() == want }
	if wait {
		w.runUntil(2*time.Minute, holds)
	}
	if !holds() {
		w.violate("expected %s, and %s", text, w.client.describe())
	}
	return true
}

func (w *World) fact(name string) func() string {
	c := w.client
	yesOrNo := func(yes bool) string { return map[bool]string{true: "yes", false: "no"}[yes] }
	if t := w.target(strings.TrimPrefix(name, "disk-")); t != nil {
		return t.describeDisk
	}
	return map[string]func() string{
		"state":           c.state,
		"copies":          c.copyStates,
		"paths":           c.pathStates,
		"size":            func() string { return c.swap.length().String() },
		"swapons":         func() string { return fmt.Sprint(c.swapons) },
		"stale-deletions": func() string { return fmt.Sprint(c.staleDeletions) },
		"cause":           func() string { return c.record.Why.Cause },
		"refusal":         func() string { return c.record.Refusal.Cause },
		"held":            func() string { return yesOrNo(c.held) },
		"paused":          func() string { return yesOrNo(len(c.carriers()) > 0 && c.carriers()[0].paused) },
		"pages":           func() string { return yesOrNo(c.swap.used() > 1) },
		"loss": func() string {
			if c.record.LastLoss == nil {
				return "none"
			}
			return c.record.LastLoss.Cause
		},
	}[name]
}

func (t *target) describeDisk() string {
	switch {
	case t.lending == 0:
		return "freed"
	case !t.inUse():
		return "ready"
	case !slices.ContainsFunc(t.disks(), func(d *disk) bool { return slices.ContainsFunc(d.keys[:], onlyClaims) }):
		return "staying"
	}
	return "in-use"
}
