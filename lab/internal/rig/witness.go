package rig

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ramswap/internal/kernel/cgroup"
)

const pagesPerMiB = 256

// Witness is a run of lab/witness in a guest.
type Witness struct {
	guest      *Guest
	load       Load
	unit       string
	consoleAt  int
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

// Load describes a witness.
type Load struct {
	// MiB is filled at once, and MoreMiB on Grow. LimitMiB is its MemoryMax, unless it is 0.
	MiB, MoreMiB, LimitMiB int
	// Thrash keeps it paging until its first check, and CheckAtStop has it check as it stops.
	Thrash, CheckAtStop bool
	// Blank only takes the memory, which is quicker, and cannot be checked.
	Blank bool
	// Compressible pages take under half their size in zswap.
	Compressible bool
	// InSession runs it in the present ssh login, and not as a service with these further Properties.
	InSession bool
	// InContainer runs it in an LXC container, which then has the limit.
	InContainer bool
	Properties  []string
}

// StartWitness begins to fill memory, under a cgroup limit unless limitMiB is 0.
func (g *Guest) StartWitness(mib, limitMiB int) *Witness {
	g.lab.T.Helper()
	return g.Start(Load{MiB: mib, LimitMiB: limitMiB})
}

// InstallWitness puts the program on the guest's path.
func (g *Guest) InstallWitness() {
	g.lab.T.Helper()
	if _, missing := g.Try("test -x /usr/local/bin/witness"); missing != 0 {
		g.Put(g.lab.Build("lab/witness", ""), "/usr/local/bin/witness")
	}
}

// Start starts a witness.
func (g *Guest) Start(load Load) *Witness {
	g.lab.T.Helper()
	g.InstallWitness()
	w := &Witness{guest: g, load: load, seed: rand.N(1 << 20), mib: load.MiB, consoleAt: len(g.Console())}
	w.pagesOutAt, w.pagesInAt = g.swapCounters()
	command := fmt.Sprintf("/usr/local/bin/witness -mib %d -more %d -thrash=%t -check-at-stop=%t -blank=%t -compressible=%t -seed %d",
		load.MiB, load.MoreMiB, load.Thrash, load.CheckAtStop, load.Blank, load.Compressible, w.seed)
	if load.InSession {
		w.unit = g.Run("setsid -f " + command + " </dev/null &>/dev/null; basename $(cat /proc/self/cgroup)")
		return w
	}
	if load.InContainer {
		w.unit = fmt.Sprint("lxc.payload.", w.seed)
		g.Run(fmt.Sprintf(`printf 'lxc.%%s\n' net.0.type=none autodev=0 apparmor.profile=unchanged cgroup2.memory.max=%[2]dM >/run/%[1]d.lxc
			systemd-run -q lxc-execute -n %[1]d -f /run/%[1]d.lxc -- %[3]s`, w.seed, load.LimitMiB, command))
		return w
	}
	properties := append([]string{"TimeoutStopSec=10min"}, load.Properties...)
	if load.LimitMiB > 0 {
		properties = append(properties, fmt.Sprintf("MemoryMax=%dM", load.LimitMiB))
	}
	w.unit = fmt.Sprintf("witness-%d.service", w.seed)
	g.Run(fmt.Sprintf("systemd-run -q -u %s -p %s %s", w.unit, strings.Join(properties, " -p "), command))
	return w
}

// signal sends one signal to several witnesses at the same moment.
func (g *Guest) signal(name string, witnesses ...*Witness) {
	g.lab.T.Helper()
	var seeds []string
	for _, w := range witnesses {
		seeds = append(seeds, strconv.Itoa(w.seed))
	}
	g.Run(fmt.Sprintf("pkill -%s -f '^/usr/local/bin/witness .* -seed (%s)$'", name, strings.Join(seeds, "|")))
}

// Grow has the witnesses fill their MoreMiB.
func (g *Guest) Grow(witnesses ...*Witness) {
	g.lab.T.Helper()
	for _, w := range witnesses {
		w.mib = w.load.MiB + w.load.MoreMiB
	}
	g.signal("USR2", witnesses...)
}

// Pulses rises while a witness that thrashes or grows gets on.
func (w *Witness) Pulses() int { return append(w.lastReport(`pulse (\d+)\.`), 0)[0] }

// LongestWait is the longest that one page has taken a witness that thrashes, or 0 if none has taken half a second.
func (w *Witness) LongestWait() time.Duration {
	return time.Duration(append(w.lastReport(`waited (\d+) ms\.`), 0)[0]) * time.Millisecond
}

func (g *Guest) swapCounters() (out, in int) {
	_, err := fmt.Sscanf(g.Run("grep -E '^pswp(in|out) ' /proc/vmstat"), "pswpin %d\npswpout %d", &in, &out)
	g.lab.must(err)
	return out, in
}

// Pages counts those that the witness is to fill.
func (w *Witness) Pages() int { return w.mib * pagesPerMiB }

// Marker is the text that each of the witness's pages starts with.
func (w *Witness) Marker() string { return fmt.Sprintf("witness:%08x", w.seed) }

// Unit is the witness's service or session.
func (w *Witness) Unit() string { return w.unit }

// Group is the cgroup of a service or a container.
func (w *Witness) Group() string {
	if w.load.InContainer {
		return "/" + w.unit
	}
	for _, property := range w.load.Properties {
		if slice, named := strings.CutPrefix(property, "Slice="); named {
			return "/" + slice + "/" + w.unit
		}
	}
	return "/system.slice/" + w.unit
}

// Name is what top calls it.
func (w *Witness) Name() string { return cgroup.Group(w.Group()).Name() }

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

// Full reports whether it has filled all that it is to.
func (w *Witness) Full() bool { return w.FilledMiB() >= w.mib }

// patience allows for paging at under 0.5 MiB/s.
func (w *Witness) patience() time.Duration { return 2*time.Minute + 2*time.Duration(w.mib)*time.Second }

// AwaitFilled returns once the witness has filled that much, or all for 0.
func (w *Witness) AwaitFilled(mib int) {
	w.guest.lab.T.Helper()
	if mib == 0 {
		mib = w.mib
	}
	w.guest.lab.Await(fmt.Sprintf("the witness to fill %d MiB", mib), w.patience(), func() bool {
		w.requireNoKill()
		return w.FilledMiB() >= mib
	})
}

var killed = regexp.MustCompile(`Killed process \d+ \(witness\)`)

func (w *Witness) requireNoKill() {
	w.guest.lab.T.Helper()
	if killed.MatchString(w.guest.Console()[w.consoleAt:]) {
		w.guest.lab.T.Fatalf("a witness was OOM-killed")
	}
}

// LiftLimit lets the witness read its pages back without writing others out.
func (w *Witness) LiftLimit() {
	if w.load.InContainer {
		w.guest.Run(fmt.Sprintf("lxc-cgroup -n %d memory.max max", w.seed))
		return
	}
	w.guest.Run("systemctl set-property --runtime " + w.Unit() + " MemoryMax=infinity")
}

// StartCheck has the witness begin to read every page.
func (w *Witness) StartCheck() {
	w.checks++
	w.guest.signal("USR1", w)
}

func (w *Witness) awaitCounts() Findings {
	w.guest.lab.T.Helper()
	var counts []int
	w.guest.lab.Await("the witness's check", w.patience(), func() bool {
		w.requireNoKill()
		counts = w.lastReport(fmt.Sprintf(`check %d: intact=(\d+) sigbus=(\d+) wrong=(\d+)\.`, w.checks))
		return counts != nil
	})
	return Findings{Intact: counts[0], SIGBUS: counts[1], Wrong: counts[2]}
}

// AwaitCheck returns what the check found.
func (w *Witness) AwaitCheck() Findings {
	w.guest.lab.T.Helper()
	found := w.awaitCounts()
	out, in := w.guest.swapCounters()
	found.PagesOut, found.PagesIn = out-w.pagesOutAt, in-w.pagesInAt
	return found
}

// RequireIntactAtStop reads the console of a guest that has stopped the witness, and may be off.
func (w *Witness) RequireIntactAtStop() {
	w.guest.lab.T.Helper()
	w.checks++
	if found := w.awaitCounts(); found.Intact != w.Pages() {
		w.guest.lab.T.Fatalf("as it stopped, the witness found %s", found)
	}
}

// RequireIntact checks every page, of which at least swappedMiB must have gone out and come back.
func (w *Witness) RequireIntact(swappedMiB int) Findings {
	w.guest.lab.T.Helper()
	w.StartCheck()
	found := w.AwaitCheck()
	if found.Intact != w.Pages() || min(found.PagesOut, found.PagesIn) < swappedMiB*pagesPerMiB {
		w.guest.lab.T.Fatalf("the witness found %s", found)
	}
	return found
}

// Stop ends the witness.
func (w *Witness) Stop() {
	switch {
	case w.load.InSession || w.load.InContainer:
		w.guest.signal("TERM", w)
	case !w.load.Blank:
		w.guest.Run("systemctl stop " + w.Unit())
	default:
		// A ballast's host may thrash, and take long to start systemctl. So the shell sends the signal itself.
		const notLoaded = 5
		w.guest.Run(fmt.Sprintf("kill $(</sys/fs/cgroup/system.slice/%[1]s/cgroup.procs); systemctl stop %[1]s || test $? = %d", w.Unit(), notLoaded))
	}
}
