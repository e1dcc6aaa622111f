package main

import (
	"fmt"
	"strings"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

// swaps turns on one row's swap at a time.
type swaps struct {
	*bench
	peers map[string]string
	// plain and encrypted are the client's section for each.
	plain, encrypted string
}

// ownSettings are the rows that are ramswap's, with their lines in client.toml.
var ownSettings = map[string]string{
	figures.Ramswap: "", figures.WithCipher(figures.Ramswap): "", figures.Compress: "compress = true",
	figures.Latency: `profile = "latency"`, figures.Throughput: `profile = "throughput"`,
}

func (b *bench) openSwaps() swaps {
	return swaps{b, b.connectPeers(), b.store.Run("ramswap-target client-config node1 --encrypt=false"), b.store.Run("ramswap-target client-config node1")}
}

// on gives some work the disk that the row's swap is on.
func (s swaps) on(row string, work func(disk string)) {
	if settings, ours := ownSettings[row]; ours {
		section := s.plain
		if row == figures.WithCipher(figures.Ramswap) {
			section = s.encrypted
		}
		s.node.Run(fmt.Sprintf("ramswap-client down; echo '%s' >/etc/ramswap/client.toml; cat >/etc/ramswap/client.d/store1.toml <<END\n%s\nEND\nramswap-client up", settings, section))
		s.noteSettings(row)
		work(s.diskUnder(s.node, "store1"))
		return
	}
	for peer, disk := range s.peers {
		for variant, name := range map[string]string{"plain": peer, "zswap": figures.WithZswap(peer), "cipher": figures.WithCipher(peer)} {
			if name == row {
				s.script(s.node, "peer_on %s %s", disk, variant)
				s.peer = row
				s.noteSettings(row)
				work(disk)
				s.peer = ""
				s.script(s.node, "peer_off")
			}
		}
	}
}

func (b *bench) noteSettings(row string) {
	settings := map[string]string{}
	for line := range strings.Lines(b.script(b.node, "settings")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		settings[name] = value
	}
	b.results.Settings[row] = settings
}

// connectPeers returns each peer's disk on the client. The one for SRP by hand is exported by ramswap-target;
// it is the rd_mcp disk that targetcli would make.
func (b *bench) connectPeers() map[string]string {
	address, target := b.store.Address(), strings.ReplaceAll(b.Fabric.FirstPort("store1"), ":", "")
	login := fmt.Sprintf("id_ext=%s,ioc_guid=%[1]s,dest=%s:5555", target, address)
	if b.Fabric == rig.InfiniBand {
		address = b.store.SecondAddress()
		service := target[:len(target)-2] + "00"
		login = fmt.Sprintf("id_ext=%s,ioc_guid=%[1]s,service_id=%[1]s,pkey=ffff,dgid=fe80000000000000%s", service, target)
		b.script(b.store, "start_ipoib %s %s", address, b.node.SecondAddress())
		b.script(b.node, "start_ipoib %s %s", b.node.SecondAddress(), address)
	}
	b.script(b.store, "export_peers %s %s", address, b.Fabric.FirstPort("node1"))
	var byHand string
	b.scan(b.script(b.node, "connect_peers %s %s", address, login), &byHand)
	return map[string]string{figures.ByHand: byHand, figures.NVMe: "nvme0n1", figures.NBD: "nbd0"}
}
