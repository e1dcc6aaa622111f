package config

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Area is one swap area: a mirror, or a target that is in none.
type Area struct {
	Name     string
	Targets  []Target
	Priority int
	Encrypt  bool
	// CipherWorkqueues is set if any of the targets has it.
	CipherWorkqueues bool
	FillSpeed        size.Bytes
	Table            *conf.Table
}

// Mirrored reports whether the area has a mirror layer.
func (a Area) Mirrored() bool { return len(a.Targets) > 1 }

// Stacked reports whether any layer lies between the queues and the swap.
func (a Area) Stacked() bool { return a.Mirrored() || a.Encrypt }

// Target returns the one with a name.
func (a Area) Target(name string) (Target, bool) {
	if i := slices.IndexFunc(a.Targets, func(t Target) bool { return t.Name == name }); i >= 0 {
		return a.Targets[i], true
	}
	return Target{}, false
}

// TargetNames are in the order of the copies.
func (a Area) TargetNames() []string {
	var names []string
	for _, target := range a.Targets {
		names = append(names, target.Name)
	}
	return names
}

// Fingerprint describes the area as it is brought up.
func (a Area) Fingerprint() string {
	if !a.Stacked() {
		return a.Targets[0].Fingerprint()
	}
	fingerprint := fmt.Sprint(a.TargetNames(), a.Priority, a.Encrypt)
	if a.Encrypt && a.CipherWorkqueues {
		fingerprint += workqueuesMark
	}
	return fingerprint
}

const workqueuesMark = " workqueues"

// HasCipherOf reports whether the cipher of a swap that came up with a fingerprint runs as this area's should.
func (a Area) HasCipherOf(fingerprint string) bool {
	_, settings, _ := strings.Cut(fingerprint, "]")
	return !a.Encrypt || a.CipherWorkqueues == strings.Contains(settings, workqueuesMark)
}

// CopyID names the session and the queue of an area's copy. The map that the swap is on has the area's own name,
// so a queue has that only if nothing lies above it.
func CopyID(area string, stacked bool, index int) string {
	if !stacked {
		return area
	}
	return fmt.Sprintf("%s@%d", area, index+1)
}

// CopyIDs lists all that an area's copies can have, whatever its layout.
func CopyIDs(area string) []string {
	ids := []string{area}
	for index := range MostCopies {
		ids = append(ids, CopyID(area, true, index))
	}
	return ids
}

// AreaOfCopy is the reverse of CopyID. It also takes the names that a live change makes of one.
func AreaOfCopy(id string) string {
	if end := strings.IndexAny(id, "@+"); end >= 0 {
		return id[:end]
	}
	return id
}

// arrange works out the areas, and gives each target its place in one.
func (c *Config) arrange() error {
	mirrored := conf.Unique[string]{}
	for _, mirror := range c.Mirrors {
		area, err := mirror.area(*c, mirrored)
		if err != nil {
			return err
		}
		c.Areas = append(c.Areas, area)
	}
	for _, target := range c.Targets {
		if _, taken := mirrored[target.Name]; !taken {
			c.Areas = append(c.Areas, Area{target.Name, []Target{target}, target.Priority, target.Encrypt, target.CipherWorkqueues, FastestFill, target.Table})
		}
	}
	tags := conf.Unique[srp.Tag]{}
	for _, area := range c.Areas {
		ids := []string{area.Name}
		for index, target := range area.Targets {
			target.Copy = CopyID(area.Name, area.Stacked(), index)
			area.Targets[index], ids = target, append(ids, target.Copy)
			holders := c.Targets
			if target.IsLocal() {
				holders = c.Disks
			}
			holders[slices.IndexFunc(holders, func(t Target) bool { return t.Name == target.Name })] = target
		}
		for _, id := range slices.Compact(ids) {
			tags.Claim(area.Table, "name", srp.TagOf(id), "the session tag that "+area.Name+" hashes to", "rename one of the two")
		}
		if err := area.Table.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Area returns the area with a name.
func (c Config) Area(name string) (Area, bool) {
	if i := slices.IndexFunc(c.Areas, func(a Area) bool { return a.Name == name }); i >= 0 {
		return c.Areas[i], true
	}
	return Area{}, false
}

// AreaOf returns the area that has a name, or a target of that name.
func (c Config) AreaOf(name string) (Area, bool) {
	if target, isTarget := c.Find(name); isTarget {
		name = AreaOfCopy(target.Copy)
	}
	return c.Area(name)
}

// Names lists the areas.
func (c Config) Names() []string {
	var names []string
	for _, area := range c.Areas {
		names = append(names, area.Name)
	}
	return names
}

// Risk is an error if the swap lies unmirrored on several hosts, so that the crash of any one kills programs.
func (c Config) Risk() error {
	var hosts []Target
	for _, area := range c.Areas {
		target := area.Targets[0]
		if !area.Mirrored() && !slices.ContainsFunc(hosts, func(t Target) bool { return t.SharedWith(target) != "" }) {
			hosts = append(hosts, target)
		}
	}
	if len(hosts) < 2 {
		return nil
	}
	risk := "doubles the risk"
	if len(hosts) > 2 {
		risk = fmt.Sprintf("makes the risk %d times as high", len(hosts))
	}
	return fault.New(fault.NotMirrored, "%s are not mirrored, so a crash of any one kills the programs that have pages there, which %s",
		strings.Join(Area{Targets: hosts}.TargetNames(), " and "), risk).
		WithFix("to outlive a crash, with half the room, add a [[mirror]] with name = \"safe\" and targets = [%q, %q]", hosts[0].Name, hosts[1].Name)
}
