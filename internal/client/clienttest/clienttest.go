// Package clienttest makes file trees that look like a client's. It is for unit tests only.
package clienttest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

// Tree is such a host.
type Tree struct {
	area.Host
	t *testing.T
}

// New returns one with 1 GiB of RAM, half of it free, an InfiniBand port, and no swap.
func New(t *testing.T) Tree {
	root := testkit.Tree(t, map[string]string{
		"proc/swaps": "Filename Type Size Used Priority", "proc/vmstat": "pswpout 0",
		"proc/zoneinfo":               "Node 0, zone Normal\n pages free 131072\n min 100\n low 200\n high 300\n managed 262144",
		"proc/sys/vm/min_free_kbytes": "3000", "proc/sys/vm/watermark_scale_factor": "10", "proc/sys/vm/swappiness": "60",
		"proc/sys/vm/watermark_boost_factor": "15000", "proc/sys/vm/page-cluster": "3", "sys/kernel/mm/swap/vma_ra_enabled": "true",
		"sys/fs/cgroup/memory.reclaim": "", "sys/power/resume": "0:0", "dev/mapper/control": "", "run/ramswap/client/_essential.lock": "",
	})
	tree := Tree{area.Host{Root: root}, t}
	tree.SetAvailable(512 * size.MiB)
	tree.Write("sys", testkit.InfiniBandPort("ibp1s0", 1, "5849:560e:5915:0301", "4: ACTIVE"))
	return tree
}

// Write puts files under a directory of the tree.
func (h Tree) Write(dir string, files map[string]string) {
	h.t.Helper()
	for name, text := range files {
		path := h.Root.Sub(dir).Path(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text+"\n"), 0o644)); err != nil {
			h.t.Fatal(err)
		}
	}
}

// Remove deletes a file or a directory.
func (h Tree) Remove(path string) {
	h.t.Helper()
	if err := os.RemoveAll(h.Root.Path(path)); err != nil {
		h.t.Fatal(err)
	}
}

// SetAvailable rewrites /proc/meminfo.
func (h Tree) SetAvailable(amount size.Bytes) {
	const lines = "MemTotal: 1048576 kB\nMemFree: %[1]d kB\nMemAvailable: %[1]d kB\nSwapCached: 0 kB\n" +
		"Active(file): 0 kB\nInactive(file): 0 kB\nDirty: 0 kB\nSReclaimable: 0 kB"
	h.Write("proc", map[string]string{"meminfo": fmt.Sprintf(lines, int64(amount/size.KiB))})
}

// AddUnit makes a cgroup that has so much memory of its own, and no limit.
func (h Tree) AddUnit(group string, own size.Bytes) {
	for _, g := range cgroup.Group("/" + group).Lineage() {
		h.Write("sys/fs/cgroup"+string(g), map[string]string{
			"cgroup.events": "populated 1", "cgroup.freeze": "0", "memory.max": "max", "memory.high": "max", "memory.min": "0", "memory.swap.max": "max",
			"memory.swap.current": "0", "memory.current": fmt.Sprint(int64(own)), "memory.stat": fmt.Sprint("anon ", int64(own), "\nworkingset_refault_anon 0"),
			"memory.pressure": "some avg10=0.00 total=0", "io.pressure": "some avg10=0.00 total=0",
		})
	}
}

// AddSession makes the session of a copy ID as SCSI host number n, with a disk of 64 MiB.
func (h Tree) AddSession(id string, n int) {
	host, disk := fmt.Sprint("sys/class/scsi_host/host", n), fmt.Sprint("block/sd", n, "/")
	h.Write(host, map[string]string{
		"proc_name": "ib_srp", "comp_vector": fmt.Sprint(srp.TagOf(id)), "sgid": "fe80:0000:0000:0000:5849:560e:5915:0301",
		"dgid": "fe80:0000:0000:0000:5849:560e:53b7:0b01", "ch_count": "1", "cmd_per_lun": "8", "can_queue": "127", "scan": "",
	})
	h.Write(host+"/device/target0/0:0:0:1", map[string]string{
		fmt.Sprint("scsi_generic/sg", n, "/dev"): "", disk + "dev": fmt.Sprint("8:", n), disk + "size": "131072", disk + "inflight": "0 0",
		disk + "stat": "3 0 0 0 4", disk + "device/queue_depth": "8", disk + "device/timeout": "30", disk + "queue/scheduler": "[mq-deadline]",
		disk + "queue/nr_requests": "1", disk + "queue/rq_affinity": "1", disk + "holders/.keep": "",
	})
	h.Remove(host + "/device/target0/0:0:0:1/" + disk + "holders/.keep")
	h.Write(fmt.Sprintf("sys/class/srp_remote_ports/port-%d:1", n), map[string]string{"state": "running", "reconnect_delay": "off", "failed_reconnects": "2", "delete": ""})
	h.Write("dev", map[string]string{fmt.Sprint("sg", n): ""})
}

func (h Tree) addMap(n int, name, uuid, below string) {
	h.Write(fmt.Sprint("sys/block/dm-", n), map[string]string{
		"dm/uuid": "RAMSWAP-" + uuid, "dm/name": "ramswap-" + name, "dev": fmt.Sprint("253:", n), "size": "131072", "inflight": "0 1",
		"stat": "1 0 8 0 2 0 16", "slaves/" + below: "",
	})
	h.Write("sys/class/block", map[string]string{fmt.Sprint("dm-", n, "/dev"): fmt.Sprint("253:", n)})
}

// AddQueue makes the session of a copy ID, and its queue as dm-n.
func (h Tree) AddQueue(id string, n int) {
	h.AddSession(id, n)
	h.addMap(n, id, scsi.Serial(make([]byte, 16)), fmt.Sprint("sd", n))
	h.Write(fmt.Sprintf("sys/class/scsi_host/host%d/device/target0/0:0:0:1/block/sd%[1]d/holders", n), map[string]string{fmt.Sprint("dm-", n): ""})
}

// SwapOn lists dm-n as the only swap, with 16 MiB in it.
func (h Tree) SwapOn(n int) {
	h.Write("proc", map[string]string{"swaps": fmt.Sprintf("Filename Type Size Used Priority\n/dev/dm-%d partition 65532 16384 50", n)})
}

// AddMirror makes a live and encrypted one on dm-9, whose first member is whole and whose second is half filled.
func (h Tree) AddMirror(name string) {
	h.AddQueue(name+"@1", 1)
	h.AddQueue(name+"@2", 2)
	h.addMap(9, name, "crypt-ramswap-"+name, h.ArrayOf(name).String())
	h.Write("sys/block/"+h.ArrayOf(name).String()+"/md", map[string]string{
		"raid_disks": "2", "component_size": "65536", "sync_action": "recover", "sync_completed": "65536 / 131072", "new_dev": "",
		"dev-dm-1/state": "in_sync", "dev-dm-2/state": "write_mostly,spare", "dev-dm-2/slot": "1",
	})
	h.SwapOn(9)
}

// SaveRecord leaves that of an owner which is running.
func (h Tree) SaveRecord(name string, record area.Record) {
	h.t.Helper()
	record.PID = 77
	h.Write("proc/77", map[string]string{"cmdline": "ramswap-client"})
	if err := h.State().Save(name+area.RecordSuffix, record); err != nil {
		h.t.Fatal(err)
	}
}

// Declare makes a text the config until the test ends.
func (h Tree) Declare(text string) config.Config {
	h.t.Helper()
	usual := config.Path
	h.t.Cleanup(func() { config.Path = usual })
	h.Write("etc", map[string]string{"client.toml": text})
	config.Path = h.Root.Path("etc/client.toml")
	c, _ := config.LoadAs(config.Self{}) // a test may want a broken one
	return c
}

// Target is the section of the nth.
func Target(name string, n int) string {
	return fmt.Sprintf("[[target]]\nname = %q\nport = '5849:560e:53b7:0b0%d'\nservice_guid = '5849:560e:53b7:0b0%[2]d'\nencrypt = false\n", name, n)
}

// Mirror is a config with the mirror safe, of a and b.
var Mirror = Target("a", 1) + Target("b", 2) + "[[mirror]]\nname = 'safe'\ntargets = ['a', 'b']\nencrypt = true\n"
