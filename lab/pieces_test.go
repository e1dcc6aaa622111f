//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/client"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
)

// sgClient defines `pieces`, which lists those that are shown now as GENERATION.NUMBER=MIB, and `key PIECE HEX`.
const sgClient = `pieces() {
		echo 1 | tee /sys/class/scsi_device/*:*:*:???????*/device/delete >/dev/null 2>&1 || true
		for host in /sys/class/srp_host/*; do echo '- - -' >/sys/class/scsi_host/host${host##*host}/scan; done
		for dir in /sys/class/scsi_device/*:*:*:???????*; do
			until test -d $dir/device/block/sd*; do sleep 0.2; done
			lun=${dir##*:}; piece=$((lun >> 8 & 255)).$((lun & 255)); disk=$(ls $dir/device/block); ln -sf /dev/$disk /run/piece-$piece
			sg_turs -n 3 /dev/$disk >/dev/null 2>&1 || true; echo $piece=$(($(cat /sys/block/$disk/size) / 2048))
		done | sort | xargs
	}
	register() { sg_turs -n 3 /run/piece-$1 >/dev/null 2>&1 || true; sg_persist -n --out --register-ignore --param-sark=$2 /run/piece-$1; }
# Exit code 6 is a unit attention, which comes whenever the target maps or frees a piece.
key() { register $1 $2 2>/run/key.err || { [ $? = 6 ] && register $1 $2; } || { cat /run/key.err; false; }; }
	closing() { sg_turs -n 3 /run/piece-$1 >/dev/null 2>&1 || true; sg_rtpg /run/piece-$1 | sed -n 's/.*Pref=\(.\).*/\1/p'; }
	`

func (p pair) sgKey(answer scsi.Answer) string {
	port, err := address.ParseGUID(p.port("node1"))
	if err != nil {
		p.T.Fatalf("%v", err)
	}
	return fmt.Sprintf("%x", answer.Key(uint64(port)))
}

func (p pair) lendToSG(amount string) {
	p.node.Run(p.node.Init("ramswap-client") + "; modprobe ib_srp")
	p.store.Run(p.store.Init("ramswap-target") + "; ramswap-target add node1 " + p.port("node1") + " " + amount + " --initiator-ext 1")
}

func (p pair) logInAs(extension address.Extension) {
	p.node.Run(fmt.Sprintf("echo %s,ch_count=1,initiator_ext=%x%s", p.loginLine(p.store, serviceGUID(p.store), 5555), uint64(extension), addTarget))
}

// beginSet returns a function that waits for the command's end, and checks it.
func (p pair) beginSet(t *testing.T, amount string) func(code int, patterns ...string) {
	p.store.Run("rm -f /run/set.code; systemd-run -q sh -c 'ramswap-target set node1 --size " + amount + " >/run/set.log 2>&1; echo $$? >/run/set.code'")
	return func(code int, patterns ...string) {
		t.Helper()
		p.awaitOutput(p.store, "ls /run | grep -cx set.code || true", "1")
		t.Log(expect(t, p.store, "cat /run/set.log; exit $(cat /run/set.code)", code, patterns...))
	}
}

func (p pair) resizeUnderSG(t *testing.T) {
	sg := func(commands string) string {
		return sgClient + strings.NewReplacer("KEY", p.sgKey(scsi.NoAnswer), "UNFIT", p.sgKey(scsi.NoRoomToShrink), "NOROOM", p.sgKey(scsi.NoRoom)).Replace(commands)
	}
	const file = "cat /etc/ramswap/target.d/node1.toml"
	p.lendToSG("64MiB")
	p.logInAs(1)
	expect(t, p.node, sg("pieces; key 0.1 KEY; sg_persist -n --out --reserve --prout-type=1 --param-rk=KEY /run/piece-0.1"), 0, "^0.1=64$")

	ended := p.beginSet(t, "96MiB")
	p.awaitOutput(p.node, sg("pieces"), "0.1=64 0.2=32")
	expect(t, p.store, "ramswap-target status; ramswap-target status --json", 0, "node1 +pending", "resizing from 64 MiB to 96 MiB: offered", `"to_bytes": 100663296`)
	p.node.Run(sg("key 0.2 KEY"))
	ended(0, "allocating 32 MiB beside")
	expect(t, p.store, "ramswap-target status; targetcli ls >/dev/null", 0, "node1 +in-use +96 MiB")
	before := p.store.Run(file)
	expect(t, p.store, "ramswap-target set node1 --size 2GiB", 2, "does not fit")

	ended = p.beginSet(t, "16MiB")
	p.awaitOutput(p.node, sg("pieces"), "0.1=64 0.2=32 1.1=16")
	p.node.Run(sg("key 0.1 UNFIT; key 0.2 UNFIT"))
	ended(2, "its pages do not fit in that size and its own memory")
	expect(t, p.store, file+"; ramswap-target status", 0, "^"+strings.ReplaceAll(before, "[", `\[`), "node1 +in-use +96 MiB")
	expect(t, p.node, sg("pieces; closing 0.1; key 0.1 KEY; key 0.2 KEY"), 0, "^0.1=64 0.2=32\n0$")

	// The service finishes what a killed command began.
	p.store.Run("timeout -s KILL 4 ramswap-target set node1 --size 48MiB || true; systemctl restart ramswap-target")
	p.awaitOutput(p.node, sg("pieces"), "0.1=64 0.2=32 1.1=48")
	p.node.Run(sg("key 1.1 KEY; dd if=/run/piece-0.2 of=/dev/null bs=1M count=4 iflag=direct"))
	expect(t, p.store, "ramswap-target status", 0, `from 96 MiB to 48 MiB: moving, \d+ MiB read back`)
	p.node.Run(sg("key 0.1 0; key 0.2 0"))
	p.awaitOutput(p.store, targetDisks, "ramswap-node1@1.1")

	// With no room for both sizes, the client is asked to leave.
	p.store.Run(`echo 'reserve = "1MiB"' >/etc/ramswap/target.toml`)
	ended = p.beginSet(t, "500MiB")
	p.awaitOutput(p.node, sg("pieces"), "1.1=48 1.2=452")
	p.node.Run(sg("key 1.2 NOROOM; key 1.1 NOROOM"))
	ended(0)
	expect(t, p.store, "ramswap-target set node1 --size 400MiB", 2, "no room for both sizes")
	p.node.Run(sg("key 1.2 KEY; key 1.1 KEY; sg_persist -n --out --reserve --prout-type=1 --param-rk=KEY /run/piece-1.1"))
	ended = p.beginSet(t, "400MiB")
	p.awaitOutput(p.node, sg("closing 1.1; closing 1.2"), "1\n1")
	p.node.Run(sg("key 1.2 0; key 1.1 0"))
	ended(0, "asking it to swap off")
	expect(t, p.store, targetDisks+"; ramswap-target status", 0, "^ramswap-node1\n", "node1 +ready +400 MiB")
}

func (p pair) piecesAndLanes(t *testing.T) {
	p.store.Run(stopService)
	p.store.Put(p.Build("cmd/ramswap-target", "sabotage_smallpieces"), "/usr/sbin/ramswap-target")
	p.lendToSG("150MiB")
	expect(t, p.store, `ip link add eth2 up type dummy; ip address add 198.51.100.1/24 dev eth2; ramswap-target init --soft-roce eth2
		ramswap-target client-config node1`, 0, "admitting a further path", `address = \["192.0.2.1:5555", "198.51.100.1:5555"\]`)
	p.logInAs(address.Extension(1).Lane(1))
	key := p.sgKey(scsi.NoAnswer)
	expect(t, p.node, sgClient+"pieces; for piece in 0.{1,2,3}; do key $piece "+key+"; done; sg_persist -n --out --reserve --prout-type=1 --param-rk="+key+" /run/piece-0.3", 0, "^0.1=50 0.2=50 0.3=50$")
	serials := remoteDisks(p.node)
	if len(serials) != 3 || serials[0] == serials[1] || !scsi.SameLending(serials[0], serials[1]) || !scsi.SameLending(serials[0], serials[2]) {
		t.Errorf("the serials are %v", serials)
	}
	expect(t, p.store, "ramswap-target status; ramswap-target drain --timeout 1s", 1, "node1 +in-use +150 MiB +connected", "has not yet")
	expect(t, p.node, sgClient+"closing 0.1; closing 0.2; closing 0.3", 0, "^1\n1\n1$")
	expect(t, p.store, "ramswap-target drain --force --timeout 1s; "+targetDisks, 0, "150 MiB of RAM came back$")
}

// resizeUnderAnOlderClient shows it further pieces, which it knows nothing of, across a reconnect.
func (p pair) resizeUnderAnOlderClient(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.install(t, p.store)
	for _, amount := range []string{"64MiB", "400MiB"} {
		t.Log(expect(t, p.store, "timeout 6 ramswap-target set node1 --size "+amount, 124, "offered"))
		p.pullBriefly()
		same()
	}
	expect(t, p.store, "ramswap-target status", 0, "node1 +pending", "from 320 MiB to 400 MiB: offered", "up to version 0.2.0")
	intact(t, witness)
	p.node.Run("ramswap-client down")
	p.awaitOutput(p.store, targetDisks, "ramswap-node1")
	p.node.Run("ramswap-client up")
	p.node.AwaitSwap("store1", "grown", func(s client.Swap) bool { return s.State == "active" && s.SizeBytes > 390<<20 })
}
