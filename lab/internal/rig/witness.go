package rig

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"
)

// Witness is a run of lab/witness in a guest.
type Witness struct {
	guest      *Guest
	seed, mib  int
	checks     int
	pagesOutAt int
	pagesInAt  int
}

// Findings counts the witness's pages, and those that the guest moved to and from swap since the witness began.
type Findings struct {
	Intact, SIGBUS, Wrong int
	PagesOut, PagesIn     int
}

func (f Findings) String() string {
	return fmt.Sprintf("%d pages intact, %d SIGBUS, %d wrong; %d pages went out to swap and %d came back",
		f.Intact, f.SIGBUS, f.Wrong, f.PagesOut, f.PagesIn)
}

// StartWitness begins to fill memory, under a cgroup limit unless limitMiB is 0.
func (g *Guest) StartWitness(mib, limitMiB int) *Witness {
	g.lab.T.Helper()
	if _, missing := g.Try("test -x /usr/local/bin/witness"); missing != 0 {
		g.Put(g.lab.Build("lab/witness", ""), "/usr/local/bin/witness")
	}
	w := &Witness{guest: g, seed: rand.N(1 << 20), mib: mib}
	w.pagesOutAt, w.pagesInAt = g.swapCounters()
	limit := "infinity"
	if limitMiB > 0 {
		limit = fmt.Sprintf("%dM", limitMiB)
	}
	g.Run(fmt.Sprintf("systemd-run -q -u %s -p MemoryMax=%s /usr/local/bin/witness -mib %d -seed %d", w.Unit(), limit, mib, w.seed))
	return w
}

func (g *Guest) swapCounters() (out, in int) {
	_, err := fmt.Sscanf(g.Run("grep -E '^pswp(in|out) ' /proc/vmstat"), "pswpin %d\npswpout %d", &in, &out)
	g.lab.must(err)
	return out, in
}

// Unit is the witness's service.
func (w *Witness) Unit() string { return fmt.Sprintf("witness-%d.service", w.seed) }

func (w *Witness) lastReport(pattern string) []int {
	matches := regexp.MustCompile(fmt.Sprintf("witness %d: %s", w.seed, pattern)).FindAllStringSubmatch(w.guest.Console(), -1)
	if len(matches) == 0 {
		return nil
	}
	var numbers []int
	for _, text := range matches[len(matches)-1][1:] {
		number, _ := strconv.Atoi(text) // the pattern admits only digits
		numbers = append(numbers, number)
	}
	return numbers
}

// FilledMiB says how far the witness has come.
func (w *Witness) FilledMiB() int { return append(w.lastReport(`filled (\d+) MiB`), 0)[0] }

// patience allows for paging at under 1 MiB/s.
func (w *Witness) patience() time.Duration { return 6*time.Minute + time.Duration(w.mib)*time.Second }

// AwaitFilled returns once the witness has filled that much, or all for 0.
func (w *Witness) AwaitFilled(mib int) {
	w.guest.lab.T.Helper()
	if mib == 0 {
		mib = w.mib
	}
	w.guest.lab.Await(fmt.Sprintf("the witness to fill %d MiB", mib), w.patience(), func() bool { return w.FilledMiB() >= mib })
}

// LiftLimit lets the witness read its pages back without writing others out.
func (w *Witness) LiftLimit() {
	w.guest.Run("systemctl set-property --runtime " + w.Unit() + " MemoryMax=infinity")
}

// StartCheck has the witness begin to read every page.
func (w *Witness) StartCheck() {
	w.checks++
	w.guest.Run("systemctl kill -s USR1 " + w.Unit())
}

// AwaitCheck returns what the check found.
func (w *Witness) AwaitCheck() Findings {
	w.guest.lab.T.Helper()
	var counts []int
	w.guest.lab.Await("the witness's check", w.patience(), func() bool {
		counts = w.lastReport(fmt.Sprintf(`check %d: intact=(\d+) sigbus=(\d+) wrong=(\d+)\.`, w.checks))
		return counts != nil
	})
	out, in := w.guest.swapCounters()
	return Findings{counts[0], counts[1], counts[2], out - w.pagesOutAt, in - w.pagesInAt}
}

// RequireIntact checks every page, of which at least swappedMiB must have gone out and come back.
func (w *Witness) RequireIntact(swappedMiB int) Findings {
	w.guest.lab.T.Helper()
	const pagesPerMiB = 256
	w.StartCheck()
	found := w.AwaitCheck()
	if found.Intact != w.mib*pagesPerMiB || min(found.PagesOut, found.PagesIn) < swappedMiB*pagesPerMiB {
		w.guest.lab.T.Fatalf("the witness found %s", found)
	}
	return found
}

// Stop ends the witness.
func (w *Witness) Stop() { w.guest.Run("systemctl stop " + w.Unit()) }
