package area

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// device is what one layer offers the next.
type device struct {
	md.Device
	Size size.Bytes
}

func deviceOf(m dm.Map) device { return device{md.Device{Name: m.Device(), Number: m.Number}, m.Size} }

// layer lies between the queues and the swap.
type layer interface {
	modules() []string
	// raise makes one device of those below, which are all of one size.
	raise(below []device) (device, error)
	// remove does nothing if the layer is not there.
	remove() error
}

// layersOf lists an area's layers from the bottom up. The cipher is above the mirror, so that it runs once for all copies.
func layersOf(area config.Area) []layer {
	var layers []layer
	if area.Mirrored() {
		layers = append(layers, mirrorLayer{arrayOf(area.Name), len(area.Targets), area.FillSpeed})
	}
	if area.Encrypt {
		return append(layers, headLayer{area.Name, dm.Crypt, area.CipherWorkqueues})
	} else if area.Mirrored() {
		return append(layers, headLayer{name: area.Name, kind: dm.Linear})
	}
	return layers
}

// raiseLayers returns the head of the finished stack.
func raiseLayers(area config.Area, devices []device) (dm.Map, error) {
	for _, l := range layersOf(area) {
		top, err := l.raise(devices)
		if err != nil {
			return dm.Map{}, err
		}
		devices = []device{top}
	}
	return findMap(area.Name)
}

// removeLayers asks no config, since that may have changed.
func removeLayers(name string) error {
	for _, l := range []layer{headLayer{name: name}, mirrorLayer{array: arrayOf(name)}} {
		if err := patiently(l.remove); err != nil {
			return err
		}
	}
	return nil
}

// patiently repeats a removal, as udev may have the device open for a moment.
func patiently(remove func() error) error {
	for try := 0; ; try++ {
		if err := remove(); err == nil || try == 20 {
			return err
		}
		time.Sleep(pollInterval)
	}
}

func errWentAway(name string) error {
	return fault.New(fault.NoDisk, "%s went away", dm.Path(name)).WithFix("wait for the next try")
}

// findMap is for a map that has just been made.
func findMap(name string) (dm.Map, error) {
	maps, err := dm.Maps(sysfs.Sys)
	if i := slices.IndexFunc(maps, func(m dm.Map) bool { return m.Name == name }); i >= 0 {
		return maps[i], nil
	}
	return dm.Map{}, cmp.Or(err, errWentAway(name))
}

// named opens a map that is yet to be made.
func named(name string) func() (dm.Control, error) {
	return func() (dm.Control, error) { return dm.Open(name) }
}

func withMap(open func() (dm.Control, error), act func(dm.Control) error) error {
	control, err := open()
	if err != nil {
		return err
	}
	defer control.Close()
	return act(control)
}

// Modules lists what the areas are made of.
func Modules(areas ...config.Area) []string {
	modules := []string{"ib_srp", "sd_mod", "sg", "dm_multipath", "dm_round_robin"}
	for _, area := range areas {
		for _, l := range layersOf(area) {
			for _, module := range l.modules() {
				if !slices.Contains(modules, module) {
					modules = append(modules, module)
				}
			}
		}
	}
	return modules
}

// LoadModules loads them.
func LoadModules(areas ...config.Area) error { return kmod.Load(Modules(areas...)...) }

type mirrorLayer struct {
	array     md.Array
	copies    int
	fillSpeed size.Bytes
}

func (mirrorLayer) modules() []string { return []string{"raid1"} }

func (m mirrorLayer) raise(below []device) (device, error) {
	var founders []md.Device
	for _, d := range below {
		founders = append(founders, d.Device)
	}
	err := m.array.Create(m.copies, below[0].Size, m.fillSpeed, founders)
	return device{md.Device{Name: m.array.String(), Number: m.array.Number()}, below[0].Size}, err
}

func (m mirrorLayer) remove() error {
	if !m.array.Exists() {
		return nil
	}
	if err := m.array.Stop(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if m.array.Exists() {
		return fault.New(fault.DiskInUse, "the array %s has stopped, but something still has it open", m.array).WithFix("`fuser /dev/%s` says what", m.array)
	}
	return nil
}

// headLayer encrypts, or only gives a mirror the area's name: md has no room for it.
type headLayer struct {
	name       string
	kind       dm.Kind
	workqueues bool
}

func (h headLayer) modules() []string {
	if h.kind == dm.Crypt {
		return []string{"dm_crypt"}
	}
	return nil
}

func (h headLayer) raise(below []device) (device, error) {
	if err := withMap(named(h.name), func(c dm.Control) error {
		if h.kind == dm.Crypt {
			return c.CreateCrypt(below[0].Number, below[0].Size, h.workqueues)
		}
		return c.CreateLinear(below[0].Number, below[0].Size)
	}); err != nil {
		return device{}, err
	}
	head, err := findMap(h.name)
	return deviceOf(head), err
}

func (h headLayer) remove() error {
	stack, err := findStack(h.name)
	if err != nil || !stack.HasHead || stack.Head.Kind == dm.Queue {
		return err
	}
	return withMap(stack.Head.Open, dm.Control.Remove)
}
