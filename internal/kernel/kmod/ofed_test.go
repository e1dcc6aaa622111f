package kmod

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestAVendorsModulesAreNamed(t *testing.T) {
	const stock, vendor = "insmod /lib/modules/6.1/kernel/drivers/infiniband/", "insmod /lib/modules/6.1/updates/dkms/"
	for steps, want := range map[string]string{
		stock + "core/ib_core.ko.xz\n" + stock + "ulp/srp/ib_srp.ko.xz\n": "<nil>",
		vendor + "ib_core.ko\n" + vendor + "ib_srp.ko\n":                  "<nil>",
		stock + "ulp/srp/ib_srp.ko\n":                                     "<nil>", // ib_core is built in
		vendor + "ib_core.ko\n" + stock + "ulp/srp/ib_srp.ko\n":           "does not fit /lib/modules/6.1/updates/dkms/ib_core.ko",
		vendor + "mlx_compat.ko\n" + vendor + "ib_srp.ko\n":               "empty stand-in",
	} {
		if got := fmt.Sprint(checkOrigin("ib_srp", steps)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", steps, got)
		}
	}
	sys := testkit.Tree(t, map[string]string{"module/ib_srp/parameters/ch_count": "0", "module/ib_srpt/initstate": "live"})
	if checkLoaded(sys, "ib_srp") != nil || checkLoaded(sys, "sg") != nil || !strings.Contains(fmt.Sprint(checkLoaded(sys, "ib_srpt")), "OFED") {
		t.Error("only the loaded module that has no parameters is a stand-in")
	}
}
