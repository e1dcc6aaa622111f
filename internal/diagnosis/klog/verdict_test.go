package klog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

func afterALogin(more ...string) string {
	return "[10.000000] " + strings.Join(lines(loggedIn, "sd 3:0:0:9: [sdc] Attached SCSI disk", more), "\n[10.000000] ")
}

func TestAnErrorThatIsNotUnderstoodIsNoHealth(t *testing.T) {
	for _, line := range []string{
		"scsi host3: ib_srp: Unhandled SRP opcode 0x7f",
		"scsi host3: Null scmnd for RSP w/tag 0x00000000000001 received on ch 0 / QP 0x11",
		"ib_srp: words of a kernel that is yet to be written",
		"ib_srpt IB completion has been received too late for wr_id = 3.",
		"ib_srpt srpt_rdma_read_done[1437]: wrong state = 4",
		"ib_srpt received unrecognized IB event 14",
		"infiniband mlx5_0: Couldn't create ib_mad QP1",
		"mlx4_core 0000:03:00.0: command 0x49 failed: fw status = 0x2",
		"rdma_rxe: rxe_reg_fast_mr: mr->lkey = 0x1234 not free",
		"DMAR: [DMA Read NO_PASID] Request device [03:00.0] fault addr 0x7f000 [fault reason 0x06] PTE Read access is not set",
		"swap_info_get: Bad swap offset entry 3ffffffffff",
		"RIP: 0010:srp_send_done+0x4e/0x90 [ib_srp]",
		"sd 3:0:0:9: [sdc] tag#4 FAILED Result: hostbyte=DID_ERROR driverbyte=DRIVER_OK",
		"I/O error, dev sdc, sector 8 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2",
	} {
		if got := diagnose(t, afterALogin(line)); got.Healthy || !slices.Equal(briefs(got), lines("warning not-understood")) || !strings.HasSuffix(got.Findings[0].Evidence[0], line) {
			t.Errorf("%q gives %+v", line, got)
		}
	}
}

func TestNoLabelOrMarkupHidesAnError(t *testing.T) {
	for _, form := range []string{"node1: [10.000000] %s", `"[10.000000] %s",`, "`[10.000000] %s`", "[code][10.000000] %s", "node1: %s", `{"MESSAGE":"%s"}`} {
		for _, failure := range []string{"ib_srpt Received invalid write request", "scsi host3: ib_srp: Unhandled CM event 9", "infiniband mlx5_0: QP fatal error"} {
			var text string
			for _, line := range lines(loggedIn, failure) {
				text += fmt.Sprintf(form, line) + "\n"
			}
			if got := diagnose(t, text); !slices.Equal(briefs(got), lines("warning not-understood")) {
				t.Errorf("%s gives %+v", text, got)
			}
		}
	}
}

func TestALogThatHasLostItsLineBreaksIsRefused(t *testing.T) {
	for _, prefix := range []string{"[10.000000] ", "Mar  1 08:00:01 node1 kernel: "} {
		text := prefix + loggedIn[0] + " " + prefix + "scsi host3: SRP abort called"
		if _, err := Read(strings.NewReader(text)); !fault.Is(err, fault.BadInput) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestRoutineLinesLeaveALogHealthy(t *testing.T) {
	for _, line := range []string{
		"mlx5_core 0000:05:00.0: firmware version: 16.35.3006",
		"mlx5_core 0000:05:00.1: Port module event: module 1, Cable unplugged",
		"infiniband rxe0: set active",
		"Adding 16777212k swap on /dev/mapper/ramswap-store1.  Priority:50 extents:1 across:16777212k SS",
		"kswapd0: page allocation failure: order:3",
		"I/O error, dev sdb, sector 8 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2",
		"ib_srp: Clamping cmd_sg_entries to 255",
		"PM: Image not found (code -6)",
		`dockerd[99]: swap limit failed:\n[1] retry\n\tagain`,
	} {
		if got := diagnose(t, afterALogin(line)); !got.Healthy || !slices.Equal(briefs(got), lines("info healthy")) {
			t.Errorf("%q gives %+v", line, got)
		}
	}
}

func TestHealthIsEarned(t *testing.T) {
	healthy := lines("healthy", "mended", "an outage that ends", "a task that hangs on something else")
	for name, story := range stories {
		if got := diagnose(t, strings.Join(story.log, "\n")); got.Healthy != slices.Contains(healthy, name) {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestARefusedOptionIsNamed(t *testing.T) {
	for line, option := range map[string]string{
		"unknown parameter or missing value 'queue_depth=9' in target creation request": "option queue_depth,",
		"bad dest GID parameter 'dgid=fe80'":                                            "option dgid,",
		"bad max sect parameter 'x'":                                                    "option max_sect,",
		"bad max sg_tablesize parameter '0'":                                            "option sg_tablesize,",
		"bad channel count 0":                                                           "option ch_count,",
		"bad initiator_ext value 'x'":                                                   "option initiator_ext,",
		"invalid id_ext parameter 'x'":                                                  "option id_ext,",
		"match_int() failed for queue_size parameter 'x', Error -22":                    "option queue_size,",
		"target creation request is missing one or more parameters":                     "lacks an option",
	} {
		testkit.Finds(t, diagnose(t, "ib_srp: "+line).Findings, "error bad-login-line: .*"+option)
	}
}

// clockFormats print a time as dmesg, the journal and syslog do.
var clockFormats = []func(time.Time) string{
	func(at time.Time) string { return fmt.Sprintf("[%d.000345] ", at.Unix()%1e6) },
	func(at time.Time) string { return at.Format("[Mon Jan _2 15:04:05 2006] ") },
	func(at time.Time) string { return at.Format("Jan 02 15:04:05") + " node1 kernel: " },
	func(at time.Time) string { return at.Format("2006-01-02T15:04:05,000000-07:00 ") },
	func(at time.Time) string { return at.Format("Mon 2006-01-02 15:04:05 MST") + " node1 kernel: " },
	func(at time.Time) string { return fmt.Sprintf("%d.000345 node1 kernel: ", at.Unix()) },
}

func TestLinesCountByTheirOwnTimes(t *testing.T) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(stories)) {
		// The two hosts' clocks need not agree, so their lines keep their places among each other's.
		if text := strings.Join(stories[name].log, "\n"); !strings.Contains(text, "ib_srpt") || !strings.Contains(text, "scsi host") {
			names = append(names, name)
		}
	}
	testkit.Check(t, func(t *rapid.T) {
		story, format := stories[rapid.SampledFrom(names).Draw(t, "story")], rapid.SampledFrom(clockFormats).Draw(t, "clock")
		at := time.Date(2026, 12, 31, 23, 59, rapid.IntRange(40, 59).Draw(t, "second"), 0, time.UTC)
		var timed []string
		for _, line := range story.log {
			at = at.Add(2 * time.Second)
			timed = append(timed, format(at)+line)
		}
		text := strings.Join(rapid.Permutation(timed).Draw(t, "order"), "\n")
		got := slices.DeleteFunc(briefs(diagnose(t, text)), func(found string) bool { return found == "info not-checked" })
		want := slices.DeleteFunc(slices.Clone(story.want), func(found string) bool { return found == "info not-checked" })
		// Lines that may be from several boots prove no health.
		if !slices.Equal(got, want) && (len(got) > 0 || want[0] != "info healthy") {
			t.Fatalf("%s\ngives %q, want %q", text, got, want)
		}
	})
}

func TestLinesOfOneSecondTurnRoundWithTheirLog(t *testing.T) {
	story := stories["a restart"]
	text := "Mar 01 08:00:00 node1 kernel: usb 1-1: new device"
	for _, line := range story.log {
		text = "Mar 01 09:00:00 node1 kernel: " + line + "\n" + text
	}
	if got := briefs(diagnose(t, text)); !slices.Equal(got, story.want) {
		t.Errorf("got %q", got)
	}
}

func TestUptimesAreComparedOnlyWithinABoot(t *testing.T) {
	before := "[900.000000] " + strings.Join(loggedIn, "\n[900.000000] ") + "\n[1000.000000] scsi host3: ib_srp: reconnect succeeded\n"
	after := "[20.000000] " + strings.Join(turnedAway("0x00010006"), "\n[21.000000] ") + "\n[25.000000] usb 1-1: new device"
	if got := briefs(diagnose(t, before+"[0.000000] Linux version 6.12\n"+after)); !slices.Equal(got, lines(aclOfOne)) {
		t.Errorf("got %q", got)
	}
	if got := diagnose(t, before+after); got.Healthy {
		t.Errorf("without the boot's first line, got %+v", got)
	}
}

func TestOnlyTimesThatWereReadMakeALoop(t *testing.T) {
	for want, stamp := range map[string]func(int) string{
		"error reconnect-loop; false":                func(i int) string { return fmt.Sprintf("[%d.000000] ", 100+i) },
		"warning link-lost; true":                    func(i int) string { return fmt.Sprintf("[Mar%2d 08:00] ", 1+i) },
		"warning link-lost, info not-checked; false": func(int) string { return "[  +0.000012] " },
	} {
		var text string
		for i := range 4 {
			text += stamp(2*i) + "scsi host3: ib_srp: failed RECV status WR flushed (5) for CQE 1\n" + stamp(2*i+1) + "scsi host3: ib_srp: reconnect succeeded\n"
		}
		got := diagnose(t, text)
		if first, _, _ := strings.Cut(want, ";"); !strings.HasPrefix(strings.Join(briefs(got), ", "), first) || !strings.HasSuffix(want, fmt.Sprint(got.Healthy)) {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func TestAFlushAfterACardsFailureIsNoLostLink(t *testing.T) {
	const failure, flush = "mlx4_core 0000:03:00.0: Internal error detected:", "scsi host3: ib_srp: failed RECV status WR flushed (5) for CQE 1"
	for later, findings := range map[string]int{"[11.000000] ": 1, "[9000.000000] ": 2} {
		if got := diagnose(t, afterALogin(failure)+"\n"+later+flush).Findings; got[0].Cause != "card-reset" || len(got) != findings {
			t.Errorf("got %+v", got)
		}
	}
}

func TestALongLogThatRunsBackwardsIsRefused(t *testing.T) {
	var text strings.Builder
	for i := mostUnordered + 1; i > 0; i-- {
		fmt.Fprintf(&text, "[%d.000000] scsi host3: SRP abort called\n", i)
	}
	if _, err := Read(strings.NewReader(text.String())); !fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), "`tac FILE`") {
		t.Errorf("got %v", err)
	}
}
