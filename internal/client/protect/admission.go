package protect

import (
	"path"
	"slices"
	"strings"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

// Rules are the config's word on who may swap, and how.
type Rules struct {
	Essential, Only, Never []string
	Compress               bool
}

// followsNewGroups reports whether a group that appears anywhere may need a bar or a cap.
func (e essentials) followsNewGroups() bool {
	return e.Compress || len(e.Only)+len(e.Never) > 0 || slices.ContainsFunc(e.Named, func(name string) bool { return !takesDropIn(name) })
}

// globs are those in essential.
func (e essentials) globs() []string {
	return slices.DeleteFunc(slices.Clone(e.Named), func(name string) bool { return !cgroup.IsGlob(name) })
}

func takesDropIn(selector string) bool { return !path.IsAbs(selector) && !cgroup.IsGlob(selector) }

// barByRules adds the bars of only and never, and of the globs in essential.
func barByRules(bars map[cgroup.Group]size.Bytes, groups map[cgroup.Group]standing, record essentials) {
	globs := record.globs()
	for group, now := range groups {
		// A bar on a slice would also hold for a chosen unit that starts in it, and could get that killed at its limit.
		left := len(record.Only) > 0 && now.leaf && !group.ChosenBy(record.Only) && !isOurScope(group)
		if left || among(record.Never, group) || among(globs, group) {
			bars[group] = 0
		}
	}
}

// isOurScope is true of the one in which `bench` pages its own memory.
func isOurScope(g cgroup.Group) bool {
	return strings.HasPrefix(string(g), "/system.slice/ramswap-") && path.Ext(g.Unit()) == ".scope"
}

// isBarred also sees the bars that have been set since the survey.
func isBarred(group cgroup.Group, groups map[cgroup.Group]standing, bars map[cgroup.Group]size.Bytes) bool {
	return groups[group].barred || hasOurBar(group, bars)
}

func hasOurBar(group cgroup.Group, bars map[cgroup.Group]size.Bytes) bool {
	return slices.ContainsFunc(group.Lineage(), func(above cgroup.Group) bool {
		_, barred := bars[above]
		return barred
	})
}
