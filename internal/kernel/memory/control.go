package memory

import (
	"cmp"
	"errors"
	"os"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Watermarks say how much memory the kernel keeps free, and how.
type Watermarks struct {
	// MinFree is vm.min_free_kbytes, below which an allocation must first reclaim.
	MinFree size.Bytes `json:"min_free"`
	// Scale is vm.watermark_scale_factor: how far above that kswapd starts, in ten-thousandths of RAM.
	Scale int `json:"scale"`
	// Swappiness is vm.swappiness. At 0 the kernel reaches the watermarks by dropping page cache.
	Swappiness int `json:"swappiness"`
	// Boost is vm.watermark_boost_factor: how far fragmentation may raise all the watermarks.
	Boost int `json:"boost"`
}

// Control keeps its files open and allocates nothing, so that it works when memory has run out.
type Control struct {
	meminfo, minFree, scale, swappiness, boost sysfs.Attribute
	zoneinfo                                   *sysfs.Listing
}

// OpenControl needs root.
func OpenControl(proc sysfs.Dir) (*Control, error) {
	var c Control
	var errs [6]error
	c.meminfo, errs[0] = proc.Open("meminfo", os.O_RDONLY)
	c.minFree, errs[1] = proc.Open("sys/vm/min_free_kbytes", os.O_RDWR)
	c.scale, errs[2] = proc.Open("sys/vm/watermark_scale_factor", os.O_RDWR)
	c.swappiness, errs[3] = proc.Open("sys/vm/swappiness", os.O_RDWR)
	c.boost, errs[4] = proc.Open("sys/vm/watermark_boost_factor", os.O_RDWR)
	c.zoneinfo, errs[5] = proc.OpenListing("zoneinfo")
	return &c, errors.Join(errs[:]...)
}

// Info returns the figures of this moment.
func (c *Control) Info() (Info, error) {
	var buffer [4096]byte
	text, err := c.meminfo.Read(buffer[:])
	if err != nil {
		return Info{}, err
	}
	return parse(text)
}

// Zones returns the figures of this moment.
func (c *Control) Zones() (zones Zones, err error) {
	err = c.zoneinfo.Read(func(text []byte) error {
		zones, err = parseZones(text, PageSize())
		return err
	})
	return zones, err
}

// ReadMinFree returns vm.min_free_kbytes, and needs no root.
func ReadMinFree(proc sysfs.Dir) size.Bytes {
	return size.Bytes(proc.Number("sys/vm/min_free_kbytes")) * size.KiB
}

// Watermarks returns those in force.
func (c *Control) Watermarks() (Watermarks, error) {
	kib, badMinFree := c.minFree.Number()
	scale, badScale := c.scale.Number()
	swappiness, badSwappiness := c.swappiness.Number()
	boost, badBoost := c.boost.Number()
	return Watermarks{size.Bytes(kib) * size.KiB, int(scale), int(swappiness), int(boost)}, cmp.Or(badMinFree, badScale, badSwappiness, badBoost)
}

// SetWatermarks also undoes any boost that the kernel has given them.
func (c *Control) SetWatermarks(w Watermarks) error {
	// High watermarks with no swapping would call the OOM killer, even for a moment.
	var err error
	if w.Swappiness > 0 {
		err = c.swappiness.WriteNumber(int64(w.Swappiness))
	}
	return cmp.Or(err, c.scale.WriteNumber(int64(w.Scale)), c.boost.WriteNumber(int64(w.Boost)),
		c.minFree.WriteNumber(int64(w.MinFree/size.KiB)), c.swappiness.WriteNumber(int64(w.Swappiness)))
}
