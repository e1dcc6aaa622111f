//go:build lab

package lab

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

const (
	// loadSoftdog has the watchdog say that it fired, and leave the guest up to be examined.
	loadSoftdog = "modprobe softdog soft_margin=10 soft_noboot=1"
	services    = "/sys/fs/cgroup/system.slice/"
	longestGap  = 3 * time.Second
	// loginAfter is late in the outage, since under emulation a login takes the CPU from any other new process for seconds.
	loginAfter = 45 * time.Second
)

// clocks are small services that no list names. Each logs the time once a second, in its own way.
var clocks = map[string]string{
	"clock-early":   `exec 3<> <(:); while :; do echo $EPOCHREALTIME >>/var/log/clock-early; read -t 1 -u 3; done`,
	"clock-journal": `exec 3<> <(:); while :; do echo $EPOCHREALTIME; read -t 1 -u 3; done`,
	"clock-forking": `while :; do date +%s.%N >>/var/log/clock-forking; sleep 1; done`,
}

func startScript(g *rig.Guest, unit, script string, properties ...string) {
	g.Run(fmt.Sprintf("cat >/usr/local/bin/%[1]s <<'EOF'\n%[2]s\nEOF\nsystemd-run -q -u %[1]s %[3]s bash /usr/local/bin/%[1]s",
		unit, script, strings.Join(properties, " ")))
}

// startClusterDaemons comes before swapon. daemonsRunThroughOutage starts others after it.
func (p pair) startClusterDaemons() {
	p.node.Run("systemctl start corosync systemd-oomd")
	startScript(p.node, "clock-early", clocks["clock-early"])
}

// exhaust leaves the client with no free memory, and a witness with no limit that keeps paging.
func (p pair) exhaust() (ballast, witness *rig.Witness) {
	ballast = p.ballast(48)
	ballast.AwaitFilled(0)
	witness = p.filled(rig.Load{MiB: 80, Thrash: true})
	return ballast, witness
}

func (p pair) daemonsRunThroughOutage(t *testing.T) {
	p.node.Run("systemctl restart watchdog; ls -l /proc/$(pidof watchdog)/fd | grep /dev/watchdog")
	startScript(p.node, "clock-journal", clocks["clock-journal"])
	startScript(p.node, "clock-forking", clocks["clock-forking"])
	const processes = "systemctl show -p Id,MainPID,ActiveState watchdog corosync systemd-oomd clock-{early,journal,forking}"
	before, log := p.node.Run(processes), logSince(p.node)
	ballast, witness := p.exhaust()
	t.Log(p.node.Run("head -n 3 /proc/meminfo; cd /sys/fs/cgroup; grep -r '^[1-9]' --include=memory.swap.current ."))
	guestTime, _ := strconv.ParseFloat(p.node.Run("echo $EPOCHREALTIME"), 64)
	asked, pulses := p.Now(), witness.Pulses()
	p.Await("the witness to page", time.Minute, func() bool { return witness.Pulses() > pulses+2 })

	p.node.PullCable()
	pulled := p.Now()
	p.Sleep(loginAfter)
	p.node.LogInAgain()
	t.Log(expect(t, p.node, "ramswap-client status", 1, "stalled", "released", "held: .*"+witness.Unit()))
	p.SleepUntil(pulled.Add(time.Minute))
	p.goOn(t, p.node, witness)
	ballast.Stop()
	t.Log(witness.RequireIntact(8))

	if strings.Contains(p.node.Console(), "softdog: Triggered") {
		t.Error("the watchdog fired")
	}
	if after := p.node.Run(processes); after != before || strings.Count(after, "=active") != 6 {
		t.Errorf("the services were\n%s\nand are\n%s", before, after)
	}
	p.requireSteadyClocks(t, guestTime+pulled.Sub(asked).Seconds())
	t.Log(p.node.Run(log + " -u ramswap@store1 -u corosync -o short-monotonic --no-hostname"))
	expect(t, p.node, log+" | grep -iE 'oom-kill|out of memory|Killed /|not scheduled for' || true", 0, "^$")
}

// requireSteadyClocks takes the guest's time of the pull.
func (p pair) requireSteadyClocks(t *testing.T, pull float64) {
	for clock := range clocks {
		read := "cat /var/log/" + clock
		if clock == "clock-journal" {
			read = "journalctl -q -o cat -t bash -u " + clock
		}
		log := p.node.Run(read + "; echo $EPOCHREALTIME")
		gap, at := widestGap(t, log, pull, math.Inf(1))
		t.Logf("%s: the longest gap was %s, from %.0f s after the pull", clock, gap, at-pull)
		// A new process needs more memory, so it waits for the link like any other until the reserve is released.
		if clock == "clock-forking" {
			gap, _ = widestGap(t, log, pull+15, pull+loginAfter.Seconds()-2)
			t.Logf("%s: in the hold it was %s", clock, gap)
		}
		if gap > longestGap {
			t.Errorf("that is over %s", longestGap)
		}
	}
}

// widestGap finds the longest wait between two times of a log that falls, at least in part, between from and to.
func widestGap(t *testing.T, log string, from, to float64) (gap time.Duration, at float64) {
	var last float64
	for line := range strings.FieldsSeq(log) {
		now, err := strconv.ParseFloat(line, 64)
		if err != nil {
			t.Fatal(err)
		}
		if wait := time.Duration((now - last) * float64(time.Second)); now > from && last < to && wait > gap {
			gap, at = wait, last
		}
		last = now
	}
	return gap.Round(100 * time.Millisecond), at
}

// feederOfAnyName has a feeder that locks nothing, starts after swapon, and is too large to count as small.
func (p pair) feederOfAnyName(t *testing.T) {
	p.node.Run(loadSoftdog)
	startScript(p.node, "kennel", `printf -v bulk '%20000000s' ''; exec 3<> <(:) 4>/dev/watchdog; while :; do echo >&4; read -t 1 -u 3; done`)
	p.awaitOutput(p.node, "ls -l /proc/$(systemctl show -P MainPID kennel)/fd | grep -c /dev/watchdog", "1")
	ballast, witness := p.exhaust()
	swapped := p.node.Run("cat " + services + "kennel.service/memory.swap.{max,current}")
	p.node.PullCable()
	p.Sleep(25 * time.Second)
	p.goOn(t, p.node, witness)
	ballast.Stop()
	witness.Stop()
	if strings.Contains(p.node.Console(), "softdog: Triggered") || swapped != "0\n0" {
		t.Fatalf("the feeder's swap limit and use were %q, and the kernel logged %q", swapped, regexp.MustCompile(`softdog: T.*`).FindString(p.node.Console()))
	}
	expect(t, p.node, "ramswap-client down >/dev/null; cat "+services+"kennel.service/memory.swap.max", 0, "max$")
}

func (p pair) misspeltEssential(t *testing.T) {
	const named = `(?s)systemd-journal\.service.*protects nothing.*systemd-journald\.service`
	p.node.Run(`echo 'essential = ["systemd-journal", "sshd", "getty@tty9"]' >/etc/ramswap/client.toml`)
	for _, command := range []string{"check", "apply", "status", "doctor"} {
		output, _ := p.node.Try("ramswap-client " + command)
		if !regexp.MustCompile(named).MatchString(output) || strings.Count(output, "protects nothing") != 1 {
			t.Errorf("%s must name the misspelt unit, and no other:\n%s", command, output)
		}
	}
}

func (p pair) claimsComeAndGo(t *testing.T) {
	const idle = `printf -v bulk '%2000000s' ''; exec 3<> <(:); while :; do read -t 100 -u 3; done`
	const swapped = "grep VmSwap /proc/$(systemctl show -P MainPID small)/status | tr -dc 0-9"
	const claims = "cd /sys/fs/cgroup; grep -r '^[1-9]' --include=memory.min . || true"
	p.node.Run("systemctl mask --runtime --now systemd-oomd.socket systemd-oomd") // it has a claim of its own
	startScript(p.node, "small", idle)
	startScript(p.node, "admins", idle, "-p MemoryMin=7M")
	startScript(p.node, "etcd", idle, "-p MemoryMax=24M")
	p.node.Run(`cd /sys/fs/cgroup; mkdir -p lxc/{101,102}; echo +memory >lxc/cgroup.subtree_control
		for id in 101 102; do setsid -f bash -c "echo 0 >lxc/$id/cgroup.procs; exec sleep 1h" </dev/null &>/dev/null; done
		echo 'essential = ["/lxc/101"]' >/etc/ramswap/client.toml; ramswap-client apply`)
	p.awaitOutput(p.node, `cd /sys/fs/cgroup; echo $(cat lxc/{101,102}/memory.swap.max system.slice/etcd.service/memory.swap.max \
		user.slice/user-0.slice/user@0.service/init.scope/memory.swap.max)`, "0 max max 0")

	// A reload has systemd write its own values again.
	p.node.Run("systemctl daemon-reload")
	p.awaitOutput(p.node, "cd "+services+"; cat memory.min {small,etcd}.service/memory.min | grep -c '^[1-9]'", "3")
	t.Log(p.node.Run(claims))

	p.node.Run("cd " + services + "small.service; echo 0 >memory.min; echo 1 >../memory.reclaim; echo 8M >memory.reclaim || true; grep -qv '^0' memory.swap.current")
	p.awaitOutput(p.node, swapped, "0")

	// Neither a unit that outgrows its limit nor a slice of small ones that do may be killed for a claim's sake.
	ballast := p.ballast(64)
	ballast.AwaitFilled(0)
	p.node.Run("systemctl set-property --runtime system-tight.slice MemoryMax=20M")
	tight := rig.Load{MiB: 2, MoreMiB: 8, Properties: []string{"Slice=system-tight.slice"}}
	growers := []*rig.Witness{p.node.Start(rig.Load{MiB: 2, MoreMiB: 16, LimitMiB: 12}), p.node.Start(tight), p.node.Start(tight)}
	pressure := p.filled(rig.Load{MiB: 72})
	ballast.Stop()
	p.node.Grow(growers...)
	for _, witness := range growers {
		witness.AwaitFilled(0)
	}
	for _, witness := range append(growers, pressure) {
		witness.Stop()
	}
	expect(t, p.node, "cat "+services+"small.service/memory.swap.current; "+swapped, 0, `\n0$`)

	p.node.Run("ramswap-client down")
	expect(t, p.node, claims+"; cat lxc/101/memory.swap.max", 0, `^\./system.slice/admins.service/memory.min:7340032\nmax$`)
}
