//go:build lab

package lab

import (
	"regexp"
	"testing"
)

// pastedAddresses needs only the target, on which other Soft-RoCE devices stand in for a client's ports.
func (p pair) pastedAddresses(t *testing.T) {
	p.unlend()
	store := p.store
	store.Run(withoutSoftRoCE("target") + "; " + removeDevice)
	check := func(command string, code int, pattern string) {
		t.Helper()
		if output, got := store.Try(command); got != code || !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("# %s\n%s\nexit %d, want %d and %s", command, output, got, code, pattern)
		}
	}
	pasted := []string{"ibstat", "ibstatus", "ibv_devinfo -v"}

	// This MAC gives a GID whose short form has only three groups.
	const cabled, unplugged = "0000:00ff:fe00:0007", "5054:00ff:fe00:0108"
	store.Run(`modprobe rdma_rxe
			ip link add near address 02:00:00:00:00:07 up type dummy; rdma link add cabled type rxe netdev near
			ip link add far address 52:54:00:00:01:08 up type dummy; rdma link add unplugged type rxe netdev far; ip link set far down`)
	for _, tool := range pasted {
		t.Logf("# %s\n%s", tool, store.Run(tool+" | tee /root/'"+tool+"' | grep -iE 'gu?id|state'"))
		check(tool+" | ramswap-client id --from -", 0, `(?m)^`+cabled+` +cabled/1 +RoCE +active\n\S+ +unplugged/1 +RoCE +down$`)
	}
	check("ramswap-client id | tee /root/id", 0, unplugged)
	check("ibv_devinfo | ramswap-client id --from -", 2, "`ibv_devinfo -v`")
	check("ibv_devices | ramswap-client id --from -", 2, "node GUID")
	check("ip link | ramswap-client id --from -", 2, "MAC address")

	store.Run("rdma link delete cabled; rdma link delete unplugged; ramswap-target init --soft-roce eth1")
	for _, tool := range pasted {
		check(tool+" | ramswap-target add self - 8MiB", 2, p.port("store1")+" is this host's own port")
		check("ramswap-target add a - 8MiB <'/root/"+tool+"' && cat /etc/ramswap/target.d/a.toml", 0, `port = "`+cabled+`"`)
	}
	check("ramswap-target set a --port - </root/id && ls /sys/kernel/config/target/srpt/0x*/*/acls", 0,
		`0x\w{16}000000fffe000007\s+0x\w{16}505400fffe000108`)
}
