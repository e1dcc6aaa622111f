package protect

import (
	"cmp"
	"slices"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

// SmallUnit is the most that a unit may have of its own, in RAM and swap together, and still count as small.
func SmallUnit(ram size.Bytes) size.Bytes { return min(max(ram/64, 16*size.MiB), 128*size.MiB) }

// claimBudget bounds what the small units can keep from reclaim between them.
func claimBudget(ram size.Bytes) size.Bytes { return ram / 6 }

// standing is what the claims need to know of a group.
type standing struct {
	// current is all that it has in RAM. Limit is its memory.max, and ownMin the memory.min that its admin gave it.
	current, limit, ownMin size.Bytes
	// The rest is only for leaves.
	leaf  bool
	usage cgroup.Usage
	// barred groups cannot swap, and come last, as they claim only to keep their code in RAM.
	// Essential ones that can swap come first, and may be larger.
	barred, essential bool
}

// wish is the memory.min that would keep all of a leaf in RAM while it grows a little, or 0 if it is too large.
// The kernel cannot protect a group's own pages and leave its page cache, so the claim must cover both.
func (s standing) wish(small size.Bytes) size.Bytes {
	own, most := s.usage.Own+s.usage.Swap, 2*small
	switch {
	case s.barred:
		most = min(most, own+small/2)
	case s.essential:
		small, most = 4*small, 5*small
	}
	// Linux 6.1 heeds a claim even when the group is at its own limit, and would kill it for want of pages to reclaim.
	if most = min(most, s.limit-s.limit/4); own > min(small, most) {
		return 0
	}
	all := s.current + s.usage.Swap
	return min(all+all/4+3*size.MiB, most).RoundDown(size.MiB)
}

// planClaims gives memory.min to the small leaves, the cheapest first, and to the groups above them.
// The groups have every ancestor of each. No claim goes to a group that has its admin's.
func planClaims(groups map[cgroup.Group]standing, ram size.Bytes) map[cgroup.Group]size.Bytes {
	small := SmallUnit(ram)
	// allowance is what may still be claimed below each group. Under a limit, something must be left to reclaim.
	allowance := map[cgroup.Group]size.Bytes{"": claimBudget(ram)}
	var leaves, branches []cgroup.Group
	for group, s := range groups {
		if allowance[group] = s.limit / 2; s.ownMin > 0 {
			allowance[group] = min(s.limit/2, s.ownMin)
		}
		if !s.leaf {
			branches = append(branches, group)
		} else if s.ownMin == 0 && s.wish(small) > 0 {
			leaves = append(leaves, group)
		}
	}
	above := func(group cgroup.Group) []cgroup.Group { return append(group.Parent().Lineage(), "") }
	// The admin's claims come first. One that has no claim of the admin's above it draws on ours.
	for group, s := range groups {
		for parent := group.Parent(); s.ownMin > 0 && parent != ""; parent = parent.Parent() {
			if allowance[parent] -= min(s.ownMin, s.current); groups[parent].ownMin > 0 {
				break
			}
		}
	}
	rank := func(s standing) size.Bytes {
		switch {
		case s.barred:
			return s.wish(small) + cgroup.Unlimited
		case s.essential:
			return s.wish(small) - cgroup.Unlimited
		}
		return s.wish(small)
	}
	slices.SortFunc(leaves, func(a, b cgroup.Group) int {
		return cmp.Or(cmp.Compare(rank(groups[a]), rank(groups[b])), cmp.Compare(a, b))
	})
	claims := map[cgroup.Group]size.Bytes{}
	for _, leaf := range leaves {
		wish := groups[leaf].wish(small)
		cost := min(wish, groups[leaf].current+groups[leaf].usage.Swap)
		if slices.ContainsFunc(above(leaf), func(g cgroup.Group) bool { return allowance[g] < cost }) {
			continue
		}
		for _, g := range above(leaf) {
			allowance[g] -= cost
		}
		claims[leaf] = wish
	}
	coverClaims(claims, groups, branches, ram)
	return claims
}

// coverClaims gives each branch what the groups below it use of their claims, as the kernel honours no more than that.
// It adds only a little room, since what is not used goes to the large units beside them.
func coverClaims(claims map[cgroup.Group]size.Bytes, groups map[cgroup.Group]standing, branches []cgroup.Group, ram size.Bytes) {
	ours, admins, tightest := map[cgroup.Group]size.Bytes{}, map[cgroup.Group]size.Bytes{}, map[cgroup.Group]size.Bytes{}
	for group, s := range groups {
		for _, g := range group.Lineage() {
			tightest[g] = min(cmp.Or(tightest[g], cgroup.Unlimited), max(s.limit, 1))
		}
		ours[group.Parent()] += min(claims[group], s.current+s.usage.Swap)
		admins[group.Parent()] += min(s.ownMin, s.current)
	}
	slices.SortFunc(branches, func(a, b cgroup.Group) int { return len(b) - len(a) }) // children first
	for _, branch := range branches {
		s, used := groups[branch], ours[branch]
		if used == 0 || s.ownMin > 0 {
			// Our part of an admin's claim needs cover from above like any other.
			part := min(used, s.ownMin, s.current)
			ours[branch.Parent()] += part
			admins[branch.Parent()] -= part
			continue
		}
		room := min(SmallUnit(ram)/4, tightest[branch]/8, used)
		claim := used + min(admins[branch], claimBudget(ram)) + room + size.MiB - 1
		claims[branch] = min(claim, s.limit-s.limit/4).RoundDown(size.MiB)
		ours[branch.Parent()] += min(claims[branch], max(s.current, used))
	}
}
