package protect

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

// withLeaf adds a leaf, and charges it to the groups above.
func withLeaf(groups map[cgroup.Group]standing, leaf cgroup.Group, s standing) {
	s.leaf, s.current = true, s.usage.Own+s.usage.Cache
	if s.limit == 0 {
		s.limit = cgroup.Unlimited
	}
	groups[leaf] = s
	for _, group := range leaf.Parent().Lineage() {
		groups[group] = standing{current: groups[group].current + s.current, limit: cgroup.Unlimited}
	}
}

func owning(mib size.Bytes) cgroup.Usage { return cgroup.Usage{Own: mib * size.MiB} }

func TestClaims(t *testing.T) {
	groups := map[cgroup.Group]standing{}
	for leaf, s := range map[cgroup.Group]standing{
		"/system.slice/cron.service":      {usage: owning(4)},
		"/system.slice/database.service":  {usage: owning(900)},
		"/system.slice/paged.service":     {usage: cgroup.Usage{Own: size.MiB, Swap: 500 * size.MiB}},
		"/system.slice/files.service":     {usage: cgroup.Usage{Own: 8 * size.MiB, Cache: size.GiB}},
		"/system.slice/pacemaker.service": {usage: owning(200), essential: true},
		"/system.slice/admins.service":    {usage: owning(10), ownMin: 64 * size.MiB},
		"/system.slice/tight.service":     {usage: cgroup.Usage{Own: 4 * size.MiB, Cache: 12 * size.MiB}, limit: 16 * size.MiB},
		"/lxc/101":                        {usage: owning(700)},
	} {
		withLeaf(groups, leaf, s)
	}
	want := map[cgroup.Group]size.Bytes{
		"/system.slice/cron.service": 8 * size.MiB, "/system.slice/files.service": 128 * size.MiB,
		"/system.slice/pacemaker.service": 253 * size.MiB, "/system.slice/tight.service": 12 * size.MiB,
		"/system.slice": (4 + 128 + 200 + 12 + 10 + 2) * size.MiB,
	}
	if got := planClaims(groups, 4*size.GiB); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestClaimsNeitherKillNorThinOut(t *testing.T) {
	mib := func(t *rapid.T, most int) size.Bytes {
		return size.Bytes(rapid.IntRange(1, most).Draw(t, "MiB")) * size.MiB
	}
	sometimes := func(t *rapid.T) bool { return rapid.IntRange(0, 5).Draw(t, "die") == 0 }
	parents := []cgroup.Group{"", "/a.slice", "/a.slice/b.slice", "/lxc", "/user.slice/user-0.slice/user@0.service"}
	testkit.Check(t, func(t *rapid.T) {
		ram, groups := 256*size.MiB+mib(t, 16384), map[cgroup.Group]standing{}
		for i := range rapid.IntRange(1, 40).Draw(t, "leaves") {
			usage := cgroup.Usage{Own: mib(t, 300), Cache: mib(t, 300), Swap: mib(t, 4) - size.MiB}
			withLeaf(groups, rapid.SampledFrom(parents).Draw(t, "parent")+cgroup.Group(fmt.Sprint("/", i)),
				standing{usage: usage, barred: sometimes(t), essential: sometimes(t)})
		}
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			s := groups[group]
			if sometimes(t) {
				s.limit = s.current + mib(t, 100)
			} else if sometimes(t) {
				s.ownMin = mib(t, 500)
			}
			groups[group] = s
		}
		claims, used := planClaims(groups, ram), map[cgroup.Group]size.Bytes{}
		for group, claim := range claims {
			s := groups[group]
			if s.ownMin > 0 || claim >= s.limit || claim%size.MiB != 0 {
				t.Fatalf("%s, which is %+v, claims %s", group, s, claim)
			}
			if own := s.usage.Own + s.usage.Swap; s.leaf && (own > 4*SmallUnit(ram) || own > SmallUnit(ram) && !s.essential) {
				t.Fatalf("%s has %s, and still claims %s", group, own, claim)
			}
			for _, above := range append(group.Parent().Lineage(), "") {
				if s.leaf {
					used[above] += min(claim, s.current)
				}
			}
		}
		for group, amount := range used {
			s := groups[group]
			if group == "" && amount > claimBudget(ram) || group != "" && (amount > max(claims[group], s.ownMin) || amount > s.limit/2) {
				t.Fatalf("%s is claimed below %q, which is %+v and claims %s", amount, group, s, claims[group])
			}
		}
	})
}
