package host

import (
	"errors"
	"io/fs"
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Modules lists what the areas are made of.
func Modules(areas ...config.Area) []string {
	modules := []string{"ib_srp", "sd_mod", "sg", "dm_multipath", "dm_round_robin"}
	if slices.ContainsFunc(areas, config.Area.Mirrored) {
		modules = append(modules, "raid1")
	}
	if slices.ContainsFunc(areas, func(a config.Area) bool { return a.Encrypt }) {
		modules = append(modules, "dm_crypt")
	}
	return modules
}

// LoadModules loads them.
func LoadModules(areas ...config.Area) error { return kmod.Load(Modules(areas...)...) }

// loadUnderSwap is for a module that only a change under load needs.
func loadUnderSwap(module string) error {
	if kmod.Loaded(module) {
		return nil
	}
	return realtime.Forking(func() error { return kmod.Load(module) })
}

func withMap(open func() (dm.Control, error), act func(dm.Control) error) error {
	control, err := open()
	if err != nil {
		return err
	}
	defer control.Close()
	return act(control)
}

// named opens a map that is yet to be made.
func named(name string) func() (dm.Control, error) {
	return func() (dm.Control, error) { return dm.Open(name) }
}

// RaiseLayers puts the cipher above the mirror, so that it runs once for all members. A bare mirror gets a linear
// map, which only gives it the area's name: md has no room for that.
func (h *Linux) RaiseLayers(declared config.Area, members [machine.Slots]bool, length size.Bytes) error {
	var devices []md.Device
	for slot, member := range members {
		if !member {
			continue
		}
		queue, err := h.queue(slot)
		if err != nil {
			return err
		}
		devices = append(devices, md.Device{Name: queue.Device(), Number: queue.Number})
	}
	if len(devices) == 0 {
		return errWentAway(h.name)
	}
	below := devices[0].Number
	if array := h.array(); declared.Mirrored() {
		if err := h.createArray(len(declared.Targets), length, declared.FillSpeed, devices); err != nil {
			return err
		}
		if _, err := h.SettleArray(len(declared.Targets), false); err != nil {
			return err
		}
		below = array.Number()
	}
	if !declared.Stacked() {
		return nil
	}
	return h.createHead(h.name, dm.Part{Number: below, Length: length}, declared.Encrypt, declared.CipherWorkqueues)
}

func (h *Linux) createHead(name string, part dm.Part, encrypt, workqueues bool) error {
	part.Stack = h.id
	return withMap(named(name), func(c dm.Control) error {
		if encrypt {
			return c.CreateCrypt(part, workqueues)
		}
		return c.CreateLinear(part)
	})
}

// RemoveLayers asks no config, since that may have changed.
func (h *Linux) RemoveLayers() error {
	h.lifting.Lock()
	defer h.lifting.Unlock()
	stack, err := h.stack()
	if err != nil {
		return err
	}
	if err := h.removeHeads(stack, stack.Heads); err != nil {
		return err
	}
	for _, name := range []string{h.name, h.furtherHeadName(2), h.furtherHeadName(len(stack.Heads) + 1)} {
		if err := dm.RemoveUnfinished(h.roots.Sys(), name); err != nil {
			return err
		}
	}
	return removeArray(stack)
}

// removeHeads takes the bridge along with the head above it. It leaves a head that is a member's queue.
func (h *Linux) removeHeads(stack area.Stack, heads []dm.Map) error {
	for _, head := range heads {
		if head.Kind == dm.Queue && head != stack.Bridge {
			continue
		}
		err := withMap(head.Open, dm.Control.Remove)
		if err == nil && stack.Bridge.Node != "" && head.Below == stack.Bridge.Device() {
			err = withMap(stack.Bridge.Open, dm.Control.Remove)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeArray fails while anything lies on it.
func removeArray(stack area.Stack) error {
	if stack.HasArray {
		if err := stack.Array.Stop(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if stack.Array.Exists() {
			return fault.New(fault.DiskInUse, "the array %s has stopped, but something still has it open", stack.Array).WithFix("`fuser /dev/%s` says what", stack.Array)
		}
	}
	if stack.Scaffold.Node == "" {
		return nil
	}
	return withMap(stack.Scaffold.Open, dm.Control.Remove)
}
