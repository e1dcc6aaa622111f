// Package profile sets the host's swap readahead for as long as ramswap has swap on, and then puts it back.
package profile

import (
	"cmp"
	"fmt"
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
)

var readaheads = map[string]swap.Readahead{"balanced": {Cluster: 5}, "latency": {Cluster: 0}, "throughput": {Cluster: 7, ByPlace: true}}

const (
	recordFile = "_readahead.json"
	lockFile   = "_readahead.lock"
)

// record is shared by all areas.
type record struct {
	Areas []string `json:"areas"`
	// Base is the host's own value, and Ours what we put in its place, if anything.
	Base swap.Readahead   `json:"base"`
	Ours []swap.Readahead `json:"ours"`
}

// Host is where the setting lives.
type Host struct {
	root  sysfs.Dir
	state runstate.Dir
	// otherSwap names an area that is not ours, or gives "".
	otherSwap func() (string, error)
}

// On returns the setting of a host.
func On(host area.Host) Host {
	return Host{host.Root, host.State(), func() (string, error) {
		_, others, err := host.SplitSwaps()
		if len(others) > 0 {
			return others[0].Path, err
		}
		return "", err
	}}
}

// Choice is what is to become of the readahead.
type Choice struct {
	From, To, base swap.Readahead
	profile        string
	// LeftAlone is why the default profile does not apply, if it does not.
	LeftAlone string
}

// Changes reports whether there is anything to write.
func (c Choice) Changes() bool { return c.From != c.To }

func (c Choice) String() string {
	switch {
	case c.profile != "":
		return fmt.Sprintf("set %s for all swap on this host, in place of %s, as the %s profile has it", c.To, c.From, c.profile)
	case c.LeftAlone == "":
		return fmt.Sprintf("put %s back", c.To)
	case c.Changes():
		return fmt.Sprintf("put %s back, as %s", c.To, c.LeftAlone)
	}
	return fmt.Sprintf("%s is left alone, as %s", c.To, c.LeftAlone)
}

// choose takes "" for a config that names no profile.
func (h Host) choose(known record, named string, swapping bool) (Choice, error) {
	now, err := swap.ReadReadahead(h.root)
	if err != nil {
		return Choice{}, err
	}
	configured := swap.ConfiguredClusters(h.root)
	c := Choice{From: now, base: now}
	// A value that is not ours is the admin's latest word.
	if slices.Contains(known.Ours, now) {
		c.base = known.Base
		if slices.Contains(configured, now.Cluster) && !slices.Contains(configured, known.Base.Cluster) {
			c.base.Cluster = now.Cluster
		}
	}
	other, err := h.otherSwap()
	switch c.To = c.base; {
	case !swapping:
	case named == "" && (c.base != swap.KernelReadahead || len(configured) > 0):
		c.LeftAlone = "this host has a setting of its own"
	case named == "" && other != "":
		c.LeftAlone = "it would also hold for the swap on " + other
	default:
		c.profile = cmp.Or(named, config.Profiles[0])
		c.To = readaheads[c.profile]
	}
	return c, err
}

// Plan says what Apply would do or, if the host is to have no swap of ours, what Leave would. It needs no root.
func (h Host) Plan(named string, swapping bool) (Choice, error) {
	var known record
	if err := h.state.Load(recordFile, &known); err != nil {
		return Choice{}, err
	}
	return h.choose(known, named, swapping)
}

// Apply puts a profile in force for an area. Call it again whenever the config or the host's swap areas change.
func (h Host) Apply(area, named string) (Choice, error) {
	return h.update(func(known *record) (Choice, error) {
		if !slices.Contains(known.Areas, area) {
			known.Areas = append(known.Areas, area)
		}
		return h.choose(*known, named, true)
	})
}

// Leave puts the host's own value back once no area is left.
func (h Host) Leave(area string) (Choice, error) {
	return h.update(func(known *record) (Choice, error) {
		if known.Areas = slices.DeleteFunc(known.Areas, func(other string) bool { return other == area }); len(known.Areas) > 0 || known.Ours == nil {
			return Choice{}, nil
		}
		return h.choose(*known, "", false)
	})
}

func (h Host) update(decide func(*record) (Choice, error)) (Choice, error) {
	unlock, err := h.state.Lock(lockFile)
	if err != nil {
		return Choice{}, err
	}
	defer unlock()
	var known record
	if err := h.state.Load(recordFile, &known); err != nil {
		return Choice{}, err
	}
	before := fmt.Sprint(known)
	c, err := decide(&known)
	if err != nil {
		return c, err
	}
	if c.Changes() {
		// The two parts are written one by one, and whoever comes after a kill must know each mix of them for ours.
		known.Base, known.Ours = c.base, []swap.Readahead{c.From, {Cluster: c.To.Cluster, ByPlace: c.From.ByPlace}, c.To}
		if err := h.state.Save(recordFile, known); err != nil {
			return c, err
		}
		if err := c.To.Set(h.root); err != nil {
			return c, err
		}
	}
	if c != (Choice{}) {
		if known.Base, known.Ours = c.base, nil; c.To != c.base {
			known.Ours = []swap.Readahead{c.To}
		}
	}
	if !c.Changes() && fmt.Sprint(known) == before {
		return c, nil
	}
	return c, h.state.Save(recordFile, known)
}
