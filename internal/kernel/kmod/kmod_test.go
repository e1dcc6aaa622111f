package kmod

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhyAModuleCannotBeLoaded(t *testing.T) {
	here := "insmod " + t.TempDir() + " \n"
	for steps, want := range map[string]string{
		here + "builtin sg\n": "<nil>",
		here + "install /sbin/modprobe --ignore-install ib_srp\n": "<nil>",
		here + "insmod /nowhere/ib_srp.ko.xz \n":                  "/nowhere/ib_srp.ko.xz is gone",
		here + "install /bin/false \n":                            "install line",
	} {
		if got := fmt.Sprint(checkSteps("ib_srp", steps)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", steps, got)
		}
	}
}

func TestOnlyTheCloudKernelIsBlamedForItsFlavour(t *testing.T) {
	for release, blamed := range map[string]bool{"6.1.0-40-cloud-amd64": true, "6.12.57+deb13-cloud-amd64": true, "6.12.57+deb13-amd64": false} {
		if got := errMissing("ib_srp", "not found", release).Error(); strings.Contains(got, "cloud kernel") != blamed {
			t.Errorf("%s gives %s", release, got)
		}
	}
}
