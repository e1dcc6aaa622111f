package kmod

import (
	"path"
	"slices"
	"strings"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
)

// A vendor's OFED replaces ib_core. It then puts an empty module in the place of each that it leaves out, or
// leaves the kernel's own, which does not fit.
var onRDMACore = []string{"ib_srp", "ib_srpt", "rdma_rxe"}

// checkLoaded knows an empty module by its lack of parameters, which the two for SRP have on every kernel.
func checkLoaded(sys sysfs.Dir, module string) error {
	if strings.HasPrefix(module, "ib_srp") && !sys.Sub("module", module, "parameters").Exists() {
		return errOFED(module, "is an empty stand-in")
	}
	return nil
}

// checkOrigin takes the files that modprobe would load.
func checkOrigin(module, steps string) error {
	files := map[string]string{}
	for step := range strings.Lines(steps) {
		if words := strings.Fields(step); len(words) > 1 && words[0] == "insmod" {
			name, _, _ := strings.Cut(path.Base(words[1]), ".")
			files[name] = words[1]
		}
	}
	own, core := files[module], files["ib_core"]
	stock := func(file string) bool { return strings.Contains(file, "/kernel/drivers/") }
	switch {
	case !slices.Contains(onRDMACore, module) || own == "":
	case core == "" && !stock(own):
		return errOFED(module, "is an empty stand-in, "+own)
	case core != "" && stock(own) && !stock(core):
		return errOFED(module, "does not fit "+core)
	}
	return nil
}

func errOFED(module, what string) error {
	return fault.New(fault.ModuleMissing, "the kernel module %s %s, as a vendor's OFED leaves it", module, what).
		WithFix("remove that OFED and reboot, since the kernel's own drivers have all that ramswap needs; or install its SRP package, if it has one")
}
