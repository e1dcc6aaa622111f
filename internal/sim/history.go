package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// faults are what a history is drawn from, each with what ends it. T stands for a target, N for a count of calls,
// and W for a worker. One that is listed twice is twice as likely.
var faults = [][2]string{
	{"pull T", "plug T"}, {"pull T", "plug T"}, {"pull T", "plug T"}, {"pull-client", "plug-client"}, {"kill-channel T"},
	{"remove-port", "add-port"}, {"remove-device T", "add-device T"}, {"delay-writes T", "land-writes T"},
	{"crash T"}, {"reboot T"}, {"snapshot T", "roll-back T"}, {"snapshot T", "roll-back T"},
	{"drain T", "resume T"}, {"drain T", "resume T"}, {"drain-by-force T", "resume T"},
	{"shrink T", "grow T"}, {"shrink T", "apply-by-force T"}, {"export-by-hand T", "mend T"}, {"mark-faulty T"},
	{"slow-down T", "mend T"}, {"fail-calls-on T", "mend T"}, {"kill-in T N"},
	{"kill-owner"}, {"kill-in owner N"}, {"kill-in owner N"}, {"restart-owner"}, {"stop-owner", "start-owner"}, {"upgrade"},
	{"block W", "mend-client"}, {"block W", "mend-client"}, {"block W"}, {"fail-calls", "mend-client"}, {"slow-client", "mend-client"},
	{"hide-maps", "mend-client"}, {"break-config", "mend-client"}, {"delete-record"}, {"stray-mark"}, {"set-sysctls"},
	{"down", "up"}, {"down-by-force", "up"}, {"swapoff", "up"}, {"apply"}, {"give-up-after 12s", "give-up-after 0s"},
	{"crash-client"}, {"shut-down"}, {"snapshot-client", "roll-back-client"},
	{"pull-first T", "plug-first T"}, {"pull-first T", "plug-first T"}, {"pull-second T", "plug-second T"},
	{"both-paths"}, {"second-path", "both-paths"}, {"first-path"}, {"enlarge T"}, {"enlarge T", "grow T"}, {"shrink T"},
	{"add-copy"}, {"add-copy", "remove-copy T"}, {"remove-copy T"}, {"move T"}, {"add-disk"}, {"add-disk", "remove-disk"},
	{"fail-disk", "mend-disk"}, {"pull-disk", "mend-disk"},
	{"fill-memory", "free-memory"}, {"fill-memory", "free-memory"}, {"idle", "page"}, {"preempt-tasks", "mend-client"},
}

var workerNames = slices.Sorted(maps.Keys(workers))

// History draws the story of a seed.
func History(seed uint64) Story {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	// Faults meet each other at every scale, from one call to a timeout.
	length := func() time.Duration {
		longest := []time.Duration{50 * time.Millisecond, time.Second, 5 * time.Second, 15 * time.Second, 45 * time.Second}[random.IntN(5)]
		return time.Duration(random.Int64N(int64(longest))).Round(time.Millisecond)
	}
	members := []int{1, 1, 1, 2, 2, 2, 3, 4}[random.IntN(8)]
	type timed struct {
		at   time.Duration
		line string
	}
	var lines []timed
	at := time.Duration(random.IntN(8000)) * time.Millisecond
	for range 1 + random.IntN(8) {
		target := string(rune('a' + random.IntN(members)))
		fill := strings.NewReplacer("T", target, "N", fmt.Sprint(1+random.IntN(60)), "W", pick(workerNames...)+":"+target)
		fault := faults[random.IntN(len(faults))]
		lines = append(lines, timed{at, fill.Replace(fault[0])})
		if fault[1] != "" {
			lines = append(lines, timed{at + length(), fill.Replace(fault[1])})
		}
		at += length() / 2
	}
	slices.SortStableFunc(lines, func(a, b timed) int { return int(a.at - b.at) })
	story := Story{fmt.Sprint("seed ", seed), fmt.Sprint("targets ", members, " ", pick("plain", "encrypted"), " ", pick("roce", "infiniband"))}
	// These would seldom be there in time for a fault.
	for _, early := range []string{"both-paths", "add-disk"} {
		if random.IntN(4) == 0 {
			story = append(story, early)
		}
	}
	at = 0
	for _, next := range lines {
		story, at = append(story, fmt.Sprint("wait ", next.at-at), next.line), next.at
	}
	story = append(story, fmt.Sprint("wait ", length()))
	// By chance alone, a login almost never meets a target that is half-way through taking the disk away.
	if random.IntN(32) == 0 {
		story = append(story, "down", "wait 5s", "slow-down a", pick("drain a", "shrink a", "enlarge a"), fmt.Sprint("wait ", length()), "up", "wait 15s")
	}
	return story
}

// Shorten leaves out each line that the story fails without.
func (s Story) Shorten() Story {
	for shorter := true; shorter; {
		shorter = false
		for i := len(s) - 1; i >= 2; i-- {
			if without := slices.Delete(slices.Clone(s), i, i+1); without.Play(nil).Violation != nil {
				s, shorter = without, true
			}
		}
	}
	return s
}
