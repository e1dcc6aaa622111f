package supervise

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// treeHost is the real host on a file tree, where no ioctl works. So it has a queue and a clock of its own.
type treeHost struct {
	*host.Linux
	queue fakeQueue
	ahead atomic.Int64
}

type fakeQueue struct{ pauses, failures int }

func (*fakeQueue) Close()                     {}
func (*fakeQueue) Read() machine.QueueReading { return machine.QueueReading{Busy: machine.Yes} }
func (*fakeQueue) Resume() error              { return nil }
func (q *fakeQueue) Pause() error             { q.pauses++; return nil }
func (q *fakeQueue) Fail() error              { q.failures++; return nil }

func (h *treeHost) Now() machine.Time                { return h.Linux.Now() + machine.Time(h.ahead.Load()) }
func (*treeHost) Stopping() (bool, error)            { return false, nil }
func (*treeHost) VetoHibernation() error             { return nil }
func (*treeHost) LoadConfig() (config.Config, error) { return config.Config{}, nil }
func (*treeHost) PinFiles()                          {}
func (h *treeHost) OpenQueue(slot int) (host.Queue, machine.QueueFacts, error) {
	facts, _, err := h.FindQueue(slot)
	return &h.queue, facts, err
}

func openTree(t *testing.T, tree clienttest.Tree) *treeHost {
	h, err := host.Open(tree.Host, "a", "a", systemd.NewJournal(io.Discard), func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	return &treeHost{Linux: h}
}

// Every worker gets stuck just before the outage, so all that happens in it is the fast lane's.
func TestTheFastLaneAllocatesNothing(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	tree.SwapOn(1)
	h, workers := openTree(t, tree), &pool{chores: make(chan machine.Action, 64)}
	for lane := range workers.jobs {
		workers.jobs[lane] = make(chan *machine.Action, 1)
	}
	loop, event := NewLoop(machine.Options{Name: "a"}, h, workers.hand), new(machine.Event)
	loop.Handle(event)
	for range 20 {
		for _, jobs := range workers.jobs {
			if len(jobs) > 0 {
				RunJob(h, "a", <-jobs, event)
				loop.Handle(event)
			}
		}
	}
	tree.SetAvailable(size.MiB)
	tree.Write("sys/class/srp_remote_ports/port-1:1", map[string]string{"state": "fail-fast"})

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for range 100 {
		h.ahead.Add(int64(machine.Tick))
		*event = machine.Event{}
		loop.Handle(event)
	}
	runtime.ReadMemStats(&after)

	delay, scale := tree.Sys().Text("class/srp_remote_ports/port-1:1/reconnect_delay"), tree.Proc().Text("sys/vm/watermark_scale_factor")
	if h.queue.pauses != 1 || h.queue.failures != 0 || !strings.HasPrefix(delay, "1\n") || scale != "1" {
		t.Errorf("got %+v, a reconnect_delay of %q, and a watermark_scale_factor of %q", h.queue, delay, scale)
	}
	if count := after.Mallocs - before.Mallocs; count > 0 {
		t.Errorf("%d allocations", count)
	}
}

func awaitState(t *testing.T, tree clienttest.Tree, state string) {
	t.Helper()
	for range 3000 {
		if s, _ := tree.Look("a"); s.State == state {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("the swap has not become %s", state)
}

func TestAnOwnerWatchesWithARecordThatCannotBeRead(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	tree.SwapOn(1)
	tree.Write("run/ramswap/client", map[string]string{"a.json": "{"})
	h, exit, ended := openTree(t, tree), make(chan os.Signal), make(chan struct{})
	var log bytes.Buffer
	journal := systemd.NewJournal(&log)
	go func() {
		defer close(ended)
		Run(machine.Options{Name: "a"}, h, exit, NewLog("a", journal))
	}()
	awaitState(t, tree, machine.StatusActive)
	tree.Write("sys/class/srp_remote_ports/port-1:1", map[string]string{"state": "blocked"})
	exit <- syscall.SIGTERM
	<-ended
	journal.Flush()
	if s, err := tree.Look("a"); err != nil || s.PID != 0 || !strings.Contains(log.String(), "a.json: unexpected end of JSON input\n") {
		t.Errorf("got %+v, %v, after %q", s.Record, err, &log)
	}
}

func TestAStandInEndsOnceTheSwapIsDown(t *testing.T) {
	tree := clienttest.New(t)
	tree.Write("run/ramswap/client", map[string]string{"a.down": ""})
	Run(machine.Options{Name: "a", UntilDown: true}, openTree(t, tree), nil, func(machine.Line) {})
	if s, err := tree.Look("a"); err != nil || s.State != machine.StatusDown || s.Why.Cause != string(fault.TakenDown) {
		t.Errorf("got %+v, %v", s.Record, err)
	}
}
