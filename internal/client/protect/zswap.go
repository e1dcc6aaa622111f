package protect

import (
	"errors"
	"maps"
	"slices"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// zswapSettings are zswap's parameters under compress. A full pool is otherwise emptied by a tenth in one go. Each page
// then grows to its full size until it is written, which in a stall would use up the reserve.
var zswapSettings = map[string]string{"accept_threshold_percent": "100", "enabled": "Y"}

func (g *Guard) zswap() sysfs.Dir { return g.root.Sub("sys/module/zswap/parameters") }

// zswapCaps keep the compressed pages of each group with a memory limit to half of it. They count against that limit,
// and reclaim does not free them, so they would fill it and get the group killed.
func (g *Guard) zswapCaps(record essentials) map[cgroup.Group]size.Bytes {
	if !record.Compress {
		return nil
	}
	caps := map[cgroup.Group]size.Bytes{}
	for _, limit := range g.cgroups.Limits() {
		caps[limit.Group] = min((limit.Lowest() / 2).RoundDown(memory.PageSize()), g.cgroups.OwnValue(limit.Group, cgroup.ZswapMax))
	}
	return caps
}

// setZswap gives zswap the settings that the record calls for, or puts the host's own back.
func (g *Guard) setZswap(record *essentials) error {
	if !record.Compress {
		var errs []error
		for name, own := range record.OwnZswap {
			if g.zswap().Text(name) == zswapSettings[name] {
				errs = append(errs, g.zswap().Write(name, own))
			}
		}
		if errors.Join(errs...) == nil {
			record.OwnZswap = nil
		}
		return errors.Join(errs...)
	}
	if record.OwnZswap == nil {
		record.OwnZswap = map[string]string{}
		for name := range zswapSettings {
			record.OwnZswap[name] = g.zswap().Text(name)
		}
		if err := g.state.Save(essentialRecord, record); err != nil {
			return err
		}
	}
	for group, most := range g.zswapCaps(*record) {
		if err := g.cgroups.Lend(group, cgroup.ZswapMax, most); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(zswapSettings)) { // so it is turned on last
		if err := g.zswap().Write(name, zswapSettings[name]); err != nil {
			return err
		}
	}
	return nil
}
