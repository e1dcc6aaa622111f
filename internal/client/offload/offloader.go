// Package offload moves the cold pages of chosen units to the swap, while the host still has free memory.
// It only ever asks the kernel to reclaim a little, so it may be killed at any moment.
package offload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/protect"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const (
	// The kernel brings a group's counts up to date every 2 s. Each group makes a turn later, so that it costs a large host no more.
	turnInterval, intervalPerGroup = 2 * time.Second, 10 * time.Millisecond
	// mostInATurn bounds what can be on its way when a link fails, and what a fault has ahead of it.
	mostInATurn = 256 * size.MiB
	// lookAgainAfter is how long steps may take before the swaps are looked at anew.
	lookAgainAfter = 250 * time.Millisecond
)

// unit is a leaf that a section names.
type unit struct {
	Part
	law      *law
	lookedAt runstate.Moment
	readTime time.Duration
	outages  int64
	// swapped is what it last had in swap, and moved the part of that which the steps have put there.
	swapped, moved size.Bytes
}

func (u *unit) count(now cgroup.Activity, moved size.Bytes) {
	u.swapped, u.moved = now.Swap, max(u.moved+moved, 0)
	u.Freed = min(u.moved, now.Away())
}

// Offloader looks after all the named units of a host.
type Offloader struct {
	host    area.Host
	cgroups cgroup.Tree
	guard   *protect.Guard
	log     func(line string)
	now     func() runstate.Moment
	try     func(device string) error
	reclaim func(cgroup.Group, size.Bytes) error

	units map[cgroup.Group]*unit
	saved Progress
	// These are of the present turn.
	outlook   outlook
	outlookAt runstate.Moment
	allowance size.Bytes
	// first is where a turn begins, so that the same units do not always use up its allowance.
	first int
}

// New takes over what an earlier offloader has counted.
func New(host area.Host, log func(line string)) *Offloader {
	o := &Offloader{
		host: host, cgroups: host.Cgroups(), guard: protect.New(host, "", nil), log: log, now: runstate.Now,
		try: readHeader, reclaim: host.Cgroups().PageOut, units: map[cgroup.Group]*unit{},
	}
	_ = host.State().Load(progressRecord, &o.saved) // without it, the counts start from 0
	return o
}

// Run never returns.
func (o *Offloader) Run() {
	for trouble := ""; ; time.Sleep(turnInterval + time.Duration(len(o.units))*intervalPerGroup) {
		if err := o.Turn(); err != nil && err.Error() != trouble {
			trouble = err.Error()
			o.log(trouble)
		}
	}
}

// Turn looks at each unit once, and takes a step where that is due.
func (o *Offloader) Turn() error {
	var inForce orders
	badOrders := o.host.State().Load(ordersRecord, &inForce)
	spared, badEssentials := o.guard.Spared()
	info, badInfo := memory.ReadIn(o.host.Proc())
	o.outlook, o.outlookAt, o.allowance = lookAtSwaps(o.host), o.now(), mostInATurn
	if err := cmp.Or(badOrders, badEssentials, badInfo); err != nil {
		o.outlook.pause = errPaused("%v", err)
		return o.publish()
	}
	leaves, units := o.cgroups.Leaves("", nil), map[cgroup.Group]*unit{}
	o.first++
	for i := range leaves {
		leaf := leaves[(o.first+i)%len(leaves)]
		if section, named := sectionOf(leaf, inForce.Offloads); named {
			units[leaf] = o.unitOf(leaf)
			o.tend(leaf, units[leaf], section, spared(leaf), protect.SmallUnit(info.Total))
		}
	}
	o.units = units
	return o.publish()
}

// sectionOf returns the first of those that name the group itself, or else the nearest one above it.
func sectionOf(leaf cgroup.Group, sections []config.Offload) (config.Offload, bool) {
	for _, group := range slices.Backward(leaf.Lineage()) {
		for _, section := range sections {
			if slices.ContainsFunc(section.Units, group.Matches) {
				return section, true
			}
		}
	}
	return config.Offload{}, false
}

func (o *Offloader) unitOf(leaf cgroup.Group) *unit {
	instance := o.cgroups.Instance(leaf)
	if u := o.units[leaf]; u != nil && u.Instance == instance {
		return u
	} else if part := o.saved.Parts[leaf]; part.Instance == instance {
		return &unit{Part: part, moved: part.Freed}
	}
	return &unit{Part: Part{Instance: instance}}
}

func (o *Offloader) tend(leaf cgroup.Group, u *unit, section config.Offload, spared bool, small size.Bytes) {
	if o.outlookIsOld() && o.outlook.pause == nil {
		o.outlook, o.outlookAt = lookAtSwaps(o.host), o.now()
	}
	now, err := o.cgroups.Activity(leaf)
	if err = cmp.Or(err, now.Unknown); err != nil {
		u.State, u.Why, u.law = Paused, fmt.Sprintf("its waiting cannot be measured: %v", err), nil
		return
	}
	elapsed, readTime := time.Duration(o.now()-u.lookedAt), max(o.outlook.readTime-u.readTime, 0)
	u.lookedAt, u.readTime = o.now(), o.outlook.readTime
	u.count(now, min(now.Swap-u.swapped, 0))
	if u.law == nil {
		u.law, elapsed = newLaw(now), 0
	}
	if u.outages != o.outlook.outages {
		u.outages = o.outlook.outages
		u.law.forgive()
		u.law.overlook(now)
	}
	spare := size.Bytes(0)
	switch u.State, u.Why = Kept, ""; {
	case spared:
		u.Why = "it is essential"
	case now.Own+now.Swap <= small:
		u.Why = fmt.Sprintf("a unit of up to %s stays in RAM", small)
	case o.outlook.pause != nil:
		u.State = Paused
	case o.outlook.single != "" && !section.WithoutCopy:
		u.State, u.Why = Paused, o.outlook.single+" has only one whole copy"
	default:
		spare, u.Why = o.spare(leaf, now)
	}
	if spare == 0 {
		u.law.overlook(now)
		return
	}
	step := min(u.law.next(now, elapsed, readTime, section.StallPercent/100), spare, o.allowance, o.outlook.room)
	o.take(leaf, u, now, step.RoundDown(memory.PageSize()))
}

// spare is what a unit's own settings let it give, or why they let it give nothing. The kernel heeds no protection
// of the very group that it is asked to reclaim from.
func (o *Offloader) spare(leaf cgroup.Group, now cgroup.Activity) (size.Bytes, string) {
	spare := size.Largest
	for _, group := range leaf.Lineage() {
		limit, _ := o.cgroups.Amount(group, cgroup.SwapMax)
		swapped, _ := o.cgroups.Amount(group, "memory.swap.current")
		if high, found := o.cgroups.Amount(group, "memory.swap.high"); found {
			limit = min(limit, high)
		}
		// A unit that has used up its swap is killed at its memory limit, so half is left.
		if spare = min(spare, limit/2-swapped); limit == 0 {
			return 0, "it may not swap"
		} else if spare < leastStep {
			return 0, group.Name() + " has used half the swap that it may"
		}
		low, _ := o.cgroups.Amount(group, "memory.low")
		if floor := max(low, o.cgroups.OwnMin(group)); floor > 0 {
			if spare = min(spare, o.cgroups.Current(group)-floor); spare < leastStep {
				return 0, group.Name() + " is down to its MemoryMin or MemoryLow"
			}
		}
	}
	return min(spare, now.Memory), ""
}

func (o *Offloader) take(leaf cgroup.Group, u *unit, before cgroup.Activity, step size.Bytes) {
	switch {
	case step >= leastStep:
	case u.law.regretful:
		u.State = BackingOff
		return
	default:
		u.State = Settled
		return
	}
	if err := o.trySwaps(); err != nil {
		u.State, u.Why = Paused, err.Error()
		return
	}
	u.State, o.allowance, o.outlook.room = Offloading, o.allowance-step, o.outlook.room-step
	if err := o.reclaim(leaf, step); errors.Is(err, cgroup.ErrLittleToReclaim) {
		u.law.foundNothing()
	} else if err != nil {
		u.State, u.Why = Paused, err.Error()
	}
	if after, err := o.cgroups.Activity(leaf); err == nil {
		u.count(after, after.Swap-before.Swap)
	}
}

func (o *Offloader) outlookIsOld() bool { return time.Duration(o.now()-o.outlookAt) > lookAgainAfter }

func (o *Offloader) trySwaps() error {
	if o.outlook.tried {
		return nil
	}
	start := o.now()
	for _, device := range o.outlook.devices {
		if err := o.try(device); err != nil {
			return err
		}
	}
	if o.outlook.tried = time.Duration(o.now()-start) <= lookAgainAfter; !o.outlook.tried {
		return errors.New("the swap is slow to answer")
	}
	return nil
}

func (o *Offloader) publish() error {
	p := Progress{PID: os.Getpid(), Parts: map[cgroup.Group]Part{}}
	if o.outlook.pause != nil {
		p.Pause = report.NoteOf("", o.outlook.pause)
	}
	for leaf, u := range o.units {
		p.Parts[leaf] = u.Part
	}
	switch {
	case p.Pause == o.saved.Pause:
		if p.PID == o.saved.PID && maps.Equal(p.Parts, o.saved.Parts) {
			return nil
		}
	case p.Pause.Reason == "":
		o.log("going on")
	default:
		o.log("paused: " + p.Pause.String())
	}
	o.saved = p
	return o.host.State().Save(progressRecord, p)
}
