// Package kmod loads kernel modules.
package kmod

import (
	"cmp"
	"fmt"
	"os/exec"
	"path"
	"strings"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
)

// Loaded reports whether a module is in the kernel.
func Loaded(module string) bool { return sysfs.Sys.Sub("module", module).Text("initstate") == "live" }

// Load loads the modules that are not loaded yet.
func Load(modules ...string) error {
	for _, module := range modules {
		var err error
		if !Loaded(module) {
			_, err = modprobe(module)
		}
		// Check knows more than modprobe says, which even succeeds under "install MODULE /bin/true".
		if err := cmp.Or(Check(module), err); err != nil {
			return err
		}
	}
	return nil
}

// Check says why a module could not be loaded, and loads nothing.
func Check(module string) error {
	if Loaded(module) {
		return checkLoaded(sysfs.Sys, module)
	}
	steps, err := modprobe("--show-depends", module)
	if err != nil {
		return err
	}
	return cmp.Or(checkSteps(module, steps), checkOrigin(module, steps))
}

func checkSteps(module, steps string) error {
	for step := range strings.Lines(steps) {
		switch words := strings.Fields(step); {
		case len(words) < 2:
		case words[0] == "insmod" && !sysfs.Dir(words[1]).Exists():
			return errMissing(module, words[1]+" is gone", Release())
		case words[0] == "install" && (path.Base(words[1]) == "false" || path.Base(words[1]) == "true"):
			return fault.New(fault.ModuleMissing, "the kernel module %s is turned off by an install line for modprobe", module).
				WithFix("remove the line that `grep -r ^install /etc/modprobe.d` finds for it")
		}
	}
	return nil
}

// modprobe takes the module last.
func modprobe(args ...string) (string, error) {
	output, err := exec.Command("/sbin/modprobe", args...).CombinedOutput()
	if err != nil {
		return "", errMissing(args[len(args)-1], cmp.Or(strings.Join(strings.Fields(string(output)), " "), err.Error()), Release())
	}
	return string(output), nil
}

// Release names the running kernel.
func Release() string { return sysfs.Dir("/proc/sys/kernel").Text("osrelease") }

// Before reports whether a kernel's release is older than a version. One that has no version is not.
func Before(release string, major, minor int) bool {
	var its [2]int
	_, err := fmt.Sscanf(release, "%d.%d", &its[0], &its[1])
	return err == nil && (its[0] < major || its[0] == major && its[1] < minor)
}

func errMissing(module, detail, release string) error {
	missing := fault.New(fault.ModuleMissing, "the kernel module %s cannot be loaded (%s)", module, detail)
	if strings.Contains(release, "-cloud-") {
		missing.Reason += "; this is Debian's cloud kernel, which has no SRP"
		return missing.WithFix("install the generic one (linux-image-amd64), remove the cloud one, and reboot")
	}
	return missing.WithFix("after a kernel upgrade, reboot; else install Debian's generic kernel (linux-image-amd64), or reinstall linux-image-%s", release)
}
