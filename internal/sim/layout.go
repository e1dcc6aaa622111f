package sim

import (
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"sync"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
)

const localName = "z"

// layout is what the client's config asks for.
type layout struct {
	// copies has a bit for each target, from a on, and ways one for each of their two ports.
	copies, ways             uint8
	hasDisk, encrypted, byIP bool
}

func (l layout) members() int {
	if l.hasDisk {
		return bits.OnesCount8(l.copies) + 1
	}
	return bits.OnesCount8(l.copies)
}

func (l layout) has(t *target) bool {
	return t.local && l.hasDisk || !t.local && l.copies&(1<<(t.name[0]-'a')) != 0
}

// wayTo gives each cable its own port or address at the target.
func (l layout) wayTo(t *target, cable int) config.Way {
	if index := t.name[0] - 'a'; l.byIP {
		return config.Way{Address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(10*cable) + index + 1}), address.DefaultCMPort)}
	}
	return config.Way{From: clientPort, To: t.port + address.GUID(cable)<<8}
}

func destinationOf(way config.Way) string {
	if way.Address.IsValid() {
		return way.Address.String()
	}
	return address.GID{Prefix: address.DefaultPrefix, GUID: way.To}.String()
}

var clientConfigs sync.Map

// config has one swap, under the name that the client began with.
func (c *client) config() config.Config {
	type key struct {
		layout
		name    string
		lending uint64
	}
	if parsed, known := clientConfigs.Load(key{c.layout, c.swapName, c.disk.lending}); known {
		return parsed.(config.Config)
	}
	var text string
	var names []string
	for _, t := range append(slices.Clone(c.w.targets), c.disk) {
		if c.has(t) {
			text, names = text+c.section(t), append(names, t.name)
		}
	}
	if len(names) > 1 {
		text += "[[mirror]]\nname = 'safe'\n" + conf.Line("targets", names...)
	}
	parsed, err := config.Parse(conf.Tree{Files: []conf.File{{Text: []byte(text)}}}, config.Self{})
	if err != nil {
		panic(err)
	}
	parsed.Areas[0].Name = c.swapName
	clientConfigs.Store(key{c.layout, c.swapName, c.disk.lending}, parsed)
	return parsed
}

func (c *client) section(t *target) string {
	if t.local {
		return fmt.Sprintf("[[disk]]\nname = %q\nid = '%032x'\n", t.name, t.lending)
	}
	var places []string
	for cable := range cables {
		if c.ways&(1<<cable) != 0 {
			places = append(places, destinationOf(c.wayTo(t, cable)))
		}
	}
	way := conf.Line(map[bool]string{true: "address", false: "port"}[c.byIP], places...)
	return fmt.Sprintf("[[target]]\nname = %q\n%sservice_guid = '%s'\nencrypt = %t\n", t.name, way, t.port, c.encrypted)
}

// rearrange edits the config and applies it, unless that would leave no target or too many copies.
func (c *client) rearrange(edit func(*layout)) {
	next := c.layout
	if edit(&next); next.copies != 0 && next.members() <= config.MostCopies {
		c.layout = next
		c.apply()
	}
}

// spareTarget returns the bit of one that the config does not have, and starts that host if it is new.
func (w *World) spareTarget() uint8 {
	index := bits.TrailingZeros8(^w.client.copies)
	if index == len(w.targets) {
		w.targets = append(w.targets, newTarget(w, index))
	}
	return 1 << index
}

func bitOf(t *target) uint8 { return 1 << (t.name[0] - 'a') }

func (t *target) setCable(cable int, out bool) {
	strays := t.strays[cable]
	if t.cut[cable] = out; out {
		return
	}
	t.strays[cable] = nil
	for _, land := range strays {
		land()
	}
	t.w.client.plugged()
}

func (c *client) keepOnlyWay(cable int) {
	c.wayDropped = true
	c.rearrange(func(l *layout) { l.ways = 1 << cable })
}
