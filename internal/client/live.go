package client

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// A change under load is a change of the config, which the owner follows. The commands vet it first, give the swap its
// new name if it has one, and then only watch. So one that is killed leaves a change that goes on by itself.

// predecessor returns the live swap that is to become a declared one: itself, or the fullest of those that have
// a whole copy on one of its targets and are declared no more. It is not On if there is none.
func predecessor(c config.Config, declared config.Area) (area.Snapshot, error) {
	best, err := owners.Look(declared.Name)
	if best.On || err != nil || best.MarkedDown && !best.Stack.Empty() {
		return best, err
	}
	overlapping, err := owners.Overlapping(declared)
	for _, other := range overlapping {
		if _, stays := c.Area(other.Name); !stays && canBecome(other, declared) && (!best.On || other.Swap.Used > best.Swap.Used) &&
			slices.ContainsFunc(other.Copies(), func(part area.Copy) bool {
				_, kept := declared.Target(part.Name)
				return kept && part.State == machine.CopyWhole
			}) {
			best = other
		}
	}
	return best, err
}

// canBecome is false of plain pages that are to be encrypted, as nothing can put a cipher under them.
func canBecome(live area.Snapshot, declared config.Area) bool {
	return live.Serving() && live.Owned && !live.MarkedDown && (live.Stack.Encrypted() || !declared.Encrypt)
}

// makeWay takes down the other swaps that are on the declared one's targets. Their pages go to memory, or to the live one.
func makeWay(c config.Config, declared config.Area, live area.Snapshot, options Options) error {
	overlapping, err := owners.Overlapping(declared)
	own, badOwn := owners.Look(declared.Name)
	if err := cmp.Or(err, badOwn); err != nil {
		return err
	}
	overlapping = slices.DeleteFunc(overlapping, func(other area.Snapshot) bool { return slices.Contains(c.Names(), other.Name) })
	if own.Owned || !own.Stack.Empty() {
		overlapping = append(overlapping, own)
	}
	for _, other := range overlapping {
		if other.Name == live.Name {
			continue
		}
		options.say(other.Name + ": " + progressTexts[remove])
		if _, err := takeDown([]string{other.Name}, Options{Progress: options.Progress}); err != nil {
			return err
		}
		if err := owners.Forget(other.Name); err != nil {
			return err
		}
	}
	return nil
}

// follow has the owner take up the config.
func follow(declared config.Area, live area.Snapshot) error {
	if live.Name == declared.Name {
		return owners.RequestUp(declared.Name)
	}
	return owners.Rename(live.Name, declared.Name)
}

// changePatience is how long a command waits for a change that does not get on. A silent target takes 100 s to fail.
const changePatience = 2 * time.Minute

// awaitChange returns once the swap has the config's copies, the new ones whole, or with a note of why it has not yet.
func awaitChange(declared config.Area, before area.Snapshot, options Options) (pending []Note, err error) {
	said, saidAt := "", time.Now()
	for ; ; time.Sleep(owners.PollInterval) {
		s, err := owners.Look(declared.Name)
		if err != nil {
			return nil, err
		}
		swap := describe(declared.Name, config.Config{Areas: []config.Area{declared}}, true, s, true)
		awake := s.Owned && !owners.State().Has(declared.Name+area.WakeSuffix)
		progress := remaining(swap, before)
		switch {
		case s.LastLoss != nil && !s.LastLoss.Same(before.LastLoss):
			return nil, fault.New(fault.PagesLost, "the pages of %s were lost meanwhile: %s", s.Name, s.LastLoss.Reason).WithFix("see `ramswap-client status`")
		case awake && progress == "" && !s.Unsettled(declared):
			return nil, nil
		case awake && progress != said:
			if said, saidAt = progress, time.Now(); progress != "" {
				options.say(declared.Name + ": " + progress)
			}
		case time.Since(saidAt) > changePatience:
			return []Note{report.NoteOf(s.Name, fault.New(fault.Changing, "the change has not ended: %s", cmp.Or(progress, swap.Reason)).
				WithFix("it goes on by itself, and `ramswap-client status` shows how far it is"))}, nil
		}
	}
}

// remaining says what a swap lacks of the copies that it did not have before.
func remaining(swap Swap, before area.Snapshot) string {
	if swap.Mirror == nil {
		return ""
	}
	for _, c := range swap.Mirror.Copies {
		switch _, _, had := before.Copy(c.Name); {
		case had || c.State == machine.CopyWhole:
		case c.State == machine.CopyFilling && c.SizeBytes > 0:
			return fmt.Sprintf("filling the copy on %s, %d%%", c.Name, 100*c.FilledBytes/c.SizeBytes)
		default:
			return c.Name + ": " + c.Reason
		}
	}
	return ""
}

func unsettled(s area.Snapshot) Note {
	return report.NoteOf(s.Name, fault.New(fault.NotApplied, "the swap does not have the config's copies or paths yet").
		WithFix("run `ramswap-client apply`, which changes them under load"))
}
