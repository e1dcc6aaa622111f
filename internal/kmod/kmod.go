// Package kmod loads kernel modules.
package kmod

import (
	"os/exec"
	"strings"

	"ramswap/internal/fault"
	"ramswap/internal/sysfs"
)

// Load loads the modules that are not loaded yet.
func Load(modules ...string) error {
	for _, module := range modules {
		if sysfs.Sys.Sub("module", module).Text("initstate") == "live" {
			continue
		}
		output, err := exec.Command("/sbin/modprobe", module).CombinedOutput()
		if err == nil {
			continue
		}
		detail := strings.Join(strings.Fields(string(output)), " ")
		if detail == "" {
			detail = err.Error()
		}
		return fault.New(fault.ModuleMissing, "the kernel module %s cannot be loaded (%s)", module, detail).
			WithFix("install and boot Debian's generic kernel (linux-image-amd64), as the cloud flavour has no SRP; " +
				"after a kernel upgrade, reboot")
	}
	return nil
}
