package plan

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

// waitFor follows a client with a disk of 1 GiB, and returns when the drain gives up.
func waitFor(answer scsi.Answer, readAt func(second int) size.Bytes) time.Duration {
	disk := lio.Disk{Size: size.GiB, Users: []address.InitiatorID{{Port: 1}}, Staying: answer}
	progress := NewHeadway(time.Minute)
	for second := 0; ; second++ {
		now := time.Duration(second) * time.Second
		if progress.Note(disk, size.TiB+readAt(second), now); now >= progress.Deadline {
			return now
		}
	}
}

func TestADrainWaitsWhileAClientGetsOn(t *testing.T) {
	steady := func(second int) size.Bytes { return size.Bytes(second) * size.MiB }
	for name, c := range map[string]struct {
		answer  scsi.Answer
		readAt  func(int) size.Bytes
		seconds time.Duration
	}{
		"idle":       {scsi.NoAnswer, func(int) size.Bytes { return 0 }, 60},
		"stuck":      {scsi.NoAnswer, func(second int) size.Bytes { return steady(min(second, 600)) }, 660},
		"copying":    {scsi.Copying, func(second int) size.Bytes { return steady(min(second, 600)) }, 660},
		"no room":    {scsi.NoRoom, steady, 60},
		"paging":     {scsi.NoAnswer, steady, 4096 + 60},
		"a trickle":  {scsi.NoAnswer, func(second int) size.Bytes { return steady(second / 50) }, 70},
		"unreadable": {scsi.NoAnswer, func(second int) size.Bytes { return -size.Bytes(second%2) * size.TiB }, 60},
	} {
		if got := waitFor(c.answer, c.readAt); got != c.seconds*time.Second {
			t.Errorf("%s: gives up after %s", name, got)
		}
	}
}

func TestEveryDrainEnds(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		steps, read := rapid.SliceOfN(rapid.IntRange(0, 50), 1, 90).Draw(t, "MiB a second"), size.Bytes(0)
		got := waitFor(scsi.NoAnswer, func(second int) size.Bytes {
			read += size.Bytes(steps[second%len(steps)]) * size.MiB
			return read
		})
		if got < time.Minute || got > time.Minute+mostReadings*1024*timePerMiB {
			t.Fatalf("gives up after %s", got)
		}
	})
}
