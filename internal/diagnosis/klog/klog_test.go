package klog

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/testkit"
)

func diagnose(t interface{ Fatal(...any) }, text string) report.Diagnosis {
	log, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return log.Diagnosis()
}

func brief(f report.Finding) string {
	return strings.TrimSuffix(strings.TrimSpace(fmt.Sprintf("%s %s %s>%s %s", f.Severity, f.Cause, f.Client, f.Target, f.ACL)), " >")
}

func briefs(d report.Diagnosis) []string {
	var all []string
	for _, f := range d.Findings {
		all = append(all, brief(f))
	}
	return all
}

const (
	store, storeNode = "0c42:a103:00aa:0011", "0c42:a103:00aa:0010"
	one, two         = "0c42:a103:00bb:0021", "0c42:a103:00cc:0031"
	noExtension      = "0000:0000:0000:0000"
	gid              = "fe80:0000:0000:0000:"
	aclOfOne         = "error acl-mismatch " + one + ">" + store + " 0x00000000000000000c42a10300bb0021"
)

func received(extension, client string) string {
	return fmt.Sprintf("ib_srpt Received SRP_LOGIN_REQ with i_port_id %s:%s, t_port_id %[3]s:%[3]s and it_iu_len 8260 on port 1 (guid=%s); pkey 0xffff",
		extension, client, storeNode, gid+store)
}

func noACLFor(name string) []string {
	return []string{"ib_srpt Rejected login for initiator " + name + ": ret = -13.", "ib_srpt Rejecting login with reason 0x10006"}
}

func turnedAway(reason string) []string {
	return []string{
		"scsi host3: ib_srp: REJ received",
		"scsi host3: ib_srp: SRP LOGIN from " + gid + one + " to " + gid + store + " REJECTED, reason " + reason,
		"scsi host3: ib_srp: Connection 0/4 to " + gid + store + " failed",
	}
}

var loggedIn = []string{
	"scsi host3: SRP.T10:0C42A10300AA0010",
	"scsi 3:0:0:9: Direct-Access     LIO-ORG  ramswap          4.0  PQ: 0 ANSI: 6",
	"scsi host3: ib_srp: new target: id_ext 0c42a10300aa0010 ioc_guid 0c42a10300aa0010 pkey ffff service_id 0c42a10300aa0010 sgid " + gid + one + " dgid " + gid + store,
}

func lines(parts ...any) []string {
	var all []string
	for _, part := range parts {
		if line, isLine := part.(string); isLine {
			all = append(all, line)
		} else {
			all = append(all, part.([]string)...)
		}
	}
	return all
}

var stories = map[string]struct{ log, want []string }{
	"nothing about SRP": {lines("usb 1-1: new device", "sd 0:0:0:0: Device offlined - not ready after error recovery"), lines("info not-checked")},
	"healthy":           {lines(received(noExtension, one), "infiniband mlx5_0: Create QP type 2 failed", loggedIn), lines("info healthy")},
	"both sides, twice": {
		lines(turnedAway("0x00010006"), turnedAway("0x00010006"), received(noExtension, one), noACLFor(one), received(noExtension, one), noACLFor(one)),
		lines(aclOfOne)},
	"only the client's side": {turnedAway("0x00010006"), lines(aclOfOne)},
	"any extension": {
		lines(received("0000:0000:0000:0007", one), noACLFor(one)),
		lines("error acl-mismatch " + one + ">" + store + " 0x00000000000000070c42a10300bb0021")},
	"by IP, where the target prints its own address": {
		lines(received(noExtension, one), noACLFor("192.0.2.1"),
			"scsi host2: ib_srp: SRP LOGIN REJECTED, reason 0x00010006", "scsi host2: ib_srp: Connection 0/1 to 192.0.2.1 failed"),
		lines(aclOfOne)},
	"two logins at once, of which one works": {lines(received(noExtension, one), received(noExtension, two), noACLFor(one)), lines(aclOfOne)},
	"mended":                                 {lines(turnedAway("0x00010006"), loggedIn), lines("warning" + strings.TrimPrefix(aclOfOne, "error"))},
	"broken since":                           {lines(loggedIn, turnedAway("0x00010006")), lines(aclOfOne)},
	"another extension does not mend": {
		lines(received(noExtension, one), noACLFor(one), received("0000:0000:0000:0007", one)), lines(aclOfOne)},
	"the worst first": {
		lines(received(noExtension, two), "ib_srpt rejected SRP_LOGIN_REQ because it has an invalid target port identifier.",
			"ib_srpt Rejecting login with reason 0x10003", "scsi host9: ib_srp: DREQ received - connection closed", "Read-error on swap-device (254:0:88)"),
		lines("error pages-lost", "error wrong-service-guid "+two+">"+store, "warning closed-by-target")},
	"the target settles a vague code": {
		lines(turnedAway("0x00010001"), received(noExtension, one),
			"ib_srpt rejected SRP_LOGIN_REQ because out of memory.", "ib_srpt Rejecting login with reason 0x10001"),
		lines("error target-out-of-resources " + one + ">" + store)},
	"a disabled port": {
		lines(received(noExtension, one), "ib_srpt rejected SRP_LOGIN_REQ because target port mlx5_0_1 has not yet been enabled"),
		lines("error port-not-enabled " + one + ">" + store)},
	"no listener": {
		lines("scsi host2:   REJ reason 0x8", "scsi host2: ib_srp: Connection 0/1 to 192.0.2.1 failed"), lines("error no-listener >192.0.2.1")},
	"an outage that ends": {
		lines(loggedIn, "fast_io_fail_tmo expired for SRP port-3:1 / host3.", "scsi host3: ib_srp: reconnect succeeded"),
		lines("warning link-lost " + one + ">" + store)},
	"a restart, with the ends of the attempts filtered out": {
		lines(loggedIn, "scsi host3:   REJ reason 0x8", "scsi host3: ib_srp: reconnect succeeded"),
		lines("error target-restarted "+one+">"+store, "warning no-listener "+one+">"+store)},
	"a refused reconnect whose reason was filtered out": {
		lines(loggedIn, "scsi host3: ib_srp: REJ received", "scsi host3: ib_srp: reconnect succeeded"), lines("error reconnect-refused " + one + ">" + store)},
	"a refusal at the end, with no reason": {lines(loggedIn, "scsi host3: ib_srp: REJ received"), lines("error failed " + one + ">" + store)},
	"a request is no success":              {lines(received(noExtension, one)), lines("info not-checked")},
	"a login that never completes": {
		lines(received(noExtension, one), "ib_srpt Received CM REP error for ch "+one+"-17.", received(noExtension, one)), lines("error login-incomplete " + one + ">" + store)},
	"no registrations left": {lines(loggedIn, "scsi host3: ib_srp: Failed to map data (-12)"), lines("error card-limits " + one + ">" + store)},
	"a command that fails":  {lines(loggedIn, "scsi host3: ib_srp: Failed to map data (-5)"), lines("error transfer-failed " + one + ">" + store)},
	"this host's card refuses": {
		lines(loggedIn, "scsi host3: ib_srp: failed RECV status local protection error (4) for CQE 00000000aabbccdd"), lines("error card-error " + one + ">" + store)},
	"the other card refuses":      {lines("ib_srpt sending response for ioctx 0x00000000aabbccdd failed with status 11"), lines("error transfer-failed")},
	"the cable":                   {lines("ib_srpt receiving failed for ioctx 00000000aabbccdd with status 12"), lines("error link-lost")},
	"a card fails":                {lines("mlx5_core 0000:05:00.1: poll_health:797:(pid 0): Fatal error 3 detected"), lines("error card-reset")},
	"a module of another build":   {lines("ib_srp: disagrees about version of symbol ib_dereg_mr_user", "zfs: Unknown symbol spl_panic (err -2)"), lines("error module-missing")},
	"a port number that is taken": {lines("ib_srpt Binding RDMA/CM ID to address 0.0.0.0:5555 failed: -98"), lines("error no-listener")},
	"SCST": {
		lines(received(noExtension, one), "ib_srpt: rejected SRP_LOGIN_REQ because the target "+gid+store+" (mlx4_0) is not enabled"),
		lines("error port-not-enabled " + one + ">" + store)},
	"a task that hangs on swap": {
		lines(loggedIn, "INFO: task java:77 blocked for more than 241 seconds.", "shmem_swapin_folio+0x1f/0x700"), lines("warning stuck-on-swap")},
	"a task that hangs on something else": {lines(loggedIn, "INFO: task java:77 blocked for more than 241 seconds.", "nfs_wait_on_request+0x1f/0x70"), lines("info healthy")},
	"a restart": {
		lines(loggedIn, "scsi host3:   REJ reason 0x8", "scsi host3: reconnect attempt 2 failed (-104)", "scsi host3: ib_srp: reconnect succeeded"),
		lines("error target-restarted "+one+">"+store, "warning no-listener "+one+">"+store, "warning link-lost "+one+">"+store)},
}

func TestStories(t *testing.T) {
	for name, story := range stories {
		if got := briefs(diagnose(t, strings.Join(story.log, "\n"))); !slices.Equal(got, story.want) {
			t.Errorf("%s gives %q, want %q", name, got, story.want)
		}
	}
}

func TestAnUnresolvedAddressIsNoFaultOfTheCard(t *testing.T) {
	const unresolved, noQueuePair = "ib_srp: Resolving address 192.0.2.1:5555 failed (-6)\n", "ib_srp: QP creation failed for dev mlx5_0: -22\n"
	for log, want := range map[string]string{unresolved + noQueuePair: "target-unreachable", noQueuePair: "card-limits"} {
		if got := diagnose(t, log).Findings; len(got) != 1 || got[0].Cause != want {
			t.Errorf("%q gives %+v, want only %s", log, got, want)
		}
	}
}

func TestALineWithSeveralCausesSaysSo(t *testing.T) {
	got := diagnose(t, strings.Join(turnedAway("0x00010001"), "\n")).Findings[0]
	if len(got.Possible) < 2 || !strings.Contains(got.Fix, "ramswap-target doctor") {
		t.Errorf("got %+v", got)
	}
}

var prefixes = []string{
	"", "[ 12.000345] ", "[1234567.000345] ", "[Sun Mar  1 08:00:01 2026] ", "[Mar 1 08:00] ", "[  +0.000012] ", "[   12.000345 <    0.000012>] ",
	"2026-03-01T08:00:01,000345+00:00 ", "kern  :err   : [   12.000345] ", "<3>[   12.000345] ", "3,771,12000345,-;", "\x1b[32m[   12.000345] \x1b[0m",
	"kernel: ", "Mar  1 08:00:01 node1 kernel: ", "Mar 01 08:00:01 node1 kernel: [   12.000345] ", "2026-03-01T08:00:01.000345+01:00 node1 kernel: ",
	"[   12.000345] node1 kernel: ", "1772352001.000345 node1 kernel: ", "Sun 2026-03-01 08:00:01 UTC node1 kernel: ", "[So Mär  1 08:00:01 2026] ",
}

func wrap(line string, width int) []string {
	var parts []string
	for len(line) > width {
		cut := strings.LastIndexByte(line[:width], ' ')
		if cut <= 0 {
			break
		}
		parts, line = append(parts, line[:cut]), line[cut+1:]
	}
	return append(parts, line)
}

func TestTheFormOfALogChangesNothing(t *testing.T) {
	names := slices.Sorted(maps.Keys(stories))
	testkit.Check(t, func(t *rapid.T) {
		story := stories[rapid.SampledFrom(names).Draw(t, "story")]
		prefix, quote := rapid.SampledFrom(prefixes).Draw(t, "prefix"), rapid.SampledFrom([]string{"", "> ", ">> ", "> > ", "    "}).Draw(t, "quote")
		ending, width := rapid.SampledFrom([]string{"\n", "\r\n", " \n"}).Draw(t, "ending"), rapid.IntRange(60, 300).Draw(t, "width")
		var text strings.Builder
		for _, line := range story.log {
			for _, part := range wrap(prefix+line, width) {
				text.WriteString(quote + part + ending)
			}
			if rapid.Bool().Draw(t, "noise") {
				text.WriteString(quote + prefix + "audit: type=1400 nothing of interest" + ending)
			}
		}
		if got := briefs(diagnose(t, text.String())); !slices.Equal(got, story.want) {
			t.Fatalf("%s\ngives %q, want %q", &text, got, story.want)
		}
	})
}

func TestOtherProgramsCannotSpeakForTheKernel(t *testing.T) {
	for _, line := range []string{
		"Mar  1 08:00:01 node1 sshd[812]: Invalid user Read-error on swap-device from 192.0.2.9",
		"Mar  1 08:00:01 node1 sshd[812]: Invalid user kernel: Read-error on swap-device from 192.0.2.9",
		string(asDmesg("12,9,1000,-;Read-error on swap-device (8:0:1)")),
	} {
		if got := diagnose(t, line); got.HasError() {
			t.Errorf("%q gives %+v", line, got)
		}
	}
	if got := diagnose(t, string(asDmesg("1,9,1000,-;Read-error on swap-device (8:0:1)\n SUBSYSTEM=x"))); !got.HasError() {
		t.Error("the kernel's own line was dropped")
	}
}

// crowd is a log in which every login comes from another port, and every session has another host.
func crowd(logins int) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		buffered := bufio.NewWriter(writer)
		for i := range logins {
			client := fmt.Sprintf("0c42:a103:%04x:%04x", 0x100+i>>16, i&0xffff)
			for _, line := range lines(received(noExtension, client), noACLFor(client), fmt.Sprintf("scsi host%d: SRP abort called", i), "usb 1-1: new device") {
				_, _ = fmt.Fprintf(buffered, "[%d.000345] %s\n", i, line) // Flush has the error
			}
		}
		writer.CloseWithError(buffered.Flush())
	}()
	return reader
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	log, err := Read(io.MultiReader(crowd(3*mostCases), strings.NewReader(strings.Repeat("x", 1<<20)+"\nRead-error on swap-device (8:0:1)")))
	got := log.Diagnosis()
	counted := 0
	for _, f := range got.Findings {
		if f.Cause == "acl-mismatch" {
			counted += f.Lines
		}
		if len(f.Evidence) > mostEvidence {
			t.Errorf("%s keeps %d lines", f.Cause, len(f.Evidence))
		}
	}
	if last := got.Findings[len(got.Findings)-1]; err != nil || len(got.Findings) > mostCases+4 || counted != 3*3*mostCases ||
		got.Findings[0].Cause != "pages-lost" || last.Cause != "not-checked" {
		t.Errorf("%d findings count %d lines, and end in %+v: %v", len(got.Findings), counted, last, err)
	}
}

// BenchmarkMillionLines has as its peer a pass that only splits the lines.
func BenchmarkMillionLines(b *testing.B) {
	const logins = 200_000
	b.Run("explain", func(b *testing.B) {
		for b.Loop() {
			log, _ := Read(crowd(logins))
			log.Diagnosis()
		}
	})
	b.Run("split", func(b *testing.B) {
		for b.Loop() {
			for scanner := bufio.NewScanner(crowd(logins)); scanner.Scan(); {
				_ = strings.Fields(scanner.Text())
			}
		}
	})
}

var shellWords = regexp.MustCompile(`^[ -~]*$`)

func FuzzRead(f *testing.F) {
	for _, story := range stories {
		f.Add(strings.Join(story.log, "\n"))
	}
	f.Add("ib_srpt rejected SRP_LOGIN_REQ because target port $(EVIL) has not yet been enabled\nRejected login for initiator `EVIL`: ret = -13")
	f.Fuzz(func(t *testing.T, text string) {
		log, err := Read(strings.NewReader(text))
		if fault.Is(err, fault.BadInput) {
			return
		}
		got := log.Diagnosis()
		if err != nil || len(got.Findings) == 0 || got.Healthy && log.logins == 0 {
			t.Fatalf("got %+v, %v", got, err)
		}
		for _, found := range got.Findings {
			if found.Fix == "" || !shellWords.MatchString(found.Reason+found.Fix) || strings.Contains(found.Fix, "EVIL") ||
				strings.ContainsAny(found.Reason+found.Fix, "{}$") || !utf8.ValidString(strings.Join(found.Evidence, "")) {
				t.Fatalf("got %+v", found)
			}
		}
	})
}
