//go:build lab

package lab

import (
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

// onMadeUpInfiniBand runs a command that sees one InfiniBand port, and an ibsrpdm that finds one target there.
func onMadeUpInfiniBand(command string) string {
	return `unshare --mount bash -es <<-'END'
		mount -t tmpfs none /sys/class
		mkdir -p /sys/class/{infiniband/ib0/ports/1/{gids,pkeys},infiniband_mad/umad4,bin}
		cd /sys/class/infiniband/ib0/ports/1
		echo fe80:0000:0000:0000:248a:0703:00bb:0001 >gids/0; echo 0xffff >pkeys/0; echo 4: ACTIVE >state; echo InfiniBand >link_layer
		cd /sys/class
		echo ib0 >infiniband_mad/umad4/ibdev; echo 1 >infiniband_mad/umad4/port
		guid=248a070300aa0010
		printf '#!/bin/sh\necho %s\n' id_ext=$guid,ioc_guid=$guid,dgid=fe80000000000000248a070300aa0011,pkey=ffff,service_id=$guid >bin/ibsrpdm
		chmod +x bin/ibsrpdm
		PATH=/sys/class/bin:$PATH ` + command + "\nEND"
}

func TestDiscoverAndLoginLines(t *testing.T) {
	hosts{node: rig.Spec{Extras: []string{"srptools"}}, lentMiB: 64}.meet(t,
		event{"discover", pair.discovers}, event{"add", pair.addsALoginLine})
}

func (p pair) discovers(t *testing.T) {
	if output := expect(t, p.node, "ramswap-client discover", 1, "RoCE", "client-config"); strings.Contains(output, "opensm") {
		t.Errorf("it blames the subnet manager: %s", output)
	}
	expect(t, p.node, "modprobe ib_umad; ibsrpdm -c -d /dev/infiniband/umad0 2>&1 | tee /dev/stderr | ramswap-client add -", 2, "no target", "RoCE")
	expect(t, p.node, onMadeUpInfiniBand("ramswap-client discover"), 0, "port 248a:0703:00aa:0011", "ramswap-client add id_ext=248a070300aa0010,")
	expect(t, p.node, onMadeUpInfiniBand("ramswap-client discover --json --pkey 8004"), 1, `"targets": \[\]`, `"pkey-mismatch"`)
}

func (p pair) addsALoginLine(t *testing.T) {
	service := strings.TrimPrefix(p.store.Run("cat /sys/module/ib_srpt/parameters/srpt_service_guid"), "0x")
	dest := p.store.Run(`ramswap-target client-config node1 | sed -n 's/^address = "\(.*\)"/\1/p'`)
	discovered := "id_ext=" + service + ",ioc_guid=" + service + ",dest=" + dest
	line := discovered + ",initiator_ext=" + p.node1ACL()[2:18]
	expect(t, p.node, "ramswap-client add "+line, 2, "already used at /etc/ramswap/client.d/store1.toml")
	p.node.Run("ramswap-client remove store1")
	expect(t, p.node, "ramswap-client add --timeout 10s --name store1 "+discovered, 1, "wants the initiator_ext", "client-config node1")
	p.node.Run("ramswap-client remove store1")

	byHand := "'echo " + line + ",max_sect=8 > /sys/class/infiniband_srp/srp-rxe0-1/add_target'"
	t.Log(expect(t, p.node, "ramswap-client add --timeout 4min --name store1 "+byHand, 0, "swap is on", "left out max_sect"))
	p.node.AwaitState("store1", "active")
	p.node.Run("grep -w $(readlink -e /dev/mapper/ramswap-store1) /proc/swaps")
	expect(t, p.node, "echo "+line+" | ramswap-client add --name store1 -", 0, "nothing to change")
}
