package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// The shares of time are in percent.
const (
	defaultStall, leastStall, mostStall = 0.5, 0.01, 10
	mostOffloads                        = 64
)

// OffloadKeys are those of an [[offload]] section.
var OffloadKeys = []string{"units", "stall", "without_copy"}

// Offload names units whose cold pages go to the swap ahead of need.
type Offload struct {
	Units []string `json:"units"`
	// StallPercent is the share of time that each may wait.
	StallPercent float64 `json:"stall_percent"`
	WithoutCopy  bool    `json:"without_copy"`
}

func (c *Config) addOffload(table *conf.Table) error {
	if len(c.Offloads) == mostOffloads {
		return fault.Input("there are more than %d [[offload]] sections", mostOffloads).WithFix("list several units in one").At(table.Where)
	}
	offload := Offload{
		Units:        conf.List(table, "units", parseSelector),
		StallPercent: conf.Get(table, "stall", defaultStall, parseStall),
		WithoutCopy:  conf.Switch(table, "without_copy"),
	}
	table.Require("units", "redis-server.service")
	refuseBoth(table, "units", offload.Units, "never", c.Never)
	refuseBoth(table, "units", offload.Units, "essential", c.Essential)
	for i, earlier := range c.Offloads {
		refuseBoth(table, "units", offload.Units, "the [[offload]] at "+c.offloadTables[i].Where, earlier.Units)
	}
	c.Offloads, c.offloadTables = append(c.Offloads, offload), append(c.offloadTables, table)
	return table.Err(topKeys...)
}

func refuseBoth(table *conf.Table, key string, selectors []string, otherKey string, others []string) {
	for _, selector := range selectors {
		if slices.Contains(others, selector) {
			table.Fail(key, fault.Input("%s is in %s, and also in %s", selector, key, otherKey).WithFix("take it out of one"))
		}
	}
}

var percentage = regexp.MustCompile(`^([-+]?\d*\.?\d+)[\s\p{Zs}]*%$`)

// parseStall insists on the percent sign, since a bare 0.5 could also be a half.
func parseStall(text string) (float64, error) {
	why := fault.Input("%.80q is not a percentage", text)
	if match := percentage.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
		if percent, err := strconv.ParseFloat(match[1], 64); err == nil && percent >= leastStall && percent <= mostStall {
			return percent, nil
		}
		why = fault.Input("%.80q is out of range", text)
	}
	return 0, why.WithFix(`write a share of time from "%g%%" to "%d%%", with a point and a percent sign`, leastStall, mostStall)
}

// CheckOffloads refuses one whose pages would have a single copy. Parse does not, so that it keeps no swap from coming on.
func (c Config) CheckOffloads() error {
	for i, offload := range c.Offloads {
		for _, area := range c.Areas {
			first := !slices.ContainsFunc(c.Areas, func(other Area) bool { return other.Priority > area.Priority })
			if first && !area.Mirrored() && !offload.WithoutCopy {
				return fault.Input("the swap %s has one copy, so a crash of its target would kill the programs that this [[offload]] names", area.Name).
					WithFix("give it a second copy, with `ramswap-client add --copy-of` or `add-disk --copy-of`; or accept that, with without_copy = true").
					At(c.offloadTables[i].Where)
			}
		}
	}
	return nil
}
