package lio

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func fileBacked(path string) string {
	return "Status: ACTIVATED\n        TCM FILEIO ID: 0        File: " + path + "  Size: 8192  Mode: O_DSYNC Async: 0"
}

func TestOnlyRAMHasAMedium(t *testing.T) {
	files := testkit.Tree(t, map[string]string{"shm/a  b": "", "disk/a": ""})
	reader := foreignReader{
		sys: testkit.Tree(t, map[string]string{
			"class/block/ram0/size": "16", "class/block/ram1p2/size": "4", "class/block/nvram0/size": "8",
			"class/block/zram3/size": "32", "class/block/zram3/mm_stat": "  9000  700  4096  0",
		}),
		inTmpfs: func(path string) bool { return !strings.HasPrefix(path, files.Path("disk")) },
	}
	for _, c := range []struct {
		hba, info string
		medium    Medium
		size      size.Bytes
	}{
		{"rd_mcp_0", "PAGES/PAGE_SIZE: 3*4096  SG_table_count: 1  nullio: 0", RAMDisk, 3 * memory.PageSize()},
		{"rd_mcp_0", "PAGES/PAGE_SIZE: 3*4096  SG_table_count: 0  nullio: 1", "", 0},
		{"iblock_12", "iBlock device: ram0  UDEV PATH: /dev/ram0", BRD, 8192},
		{"iblock_0", "iBlock device: ram1p2  UDEV PATH: /dev/ram1p2", BRD, 2048},
		{"iblock_0", "iBlock device: zram3  UDEV PATH: /dev/disk/by-label/x", ZRAM, 16384},
		{"iblock_0", "iBlock device: nvram0  UDEV PATH: /dev/ram0", "", 4096},
		{"fileio_1", fileBacked(files.Path("shm/a  b")), Tmpfs, 8192},
		{"fileio_1", fileBacked(files.Path("disk/a")), "", 8192},
		{"fileio_1", fileBacked(files.Path("shm/deleted")), "", 8192},
		{"fileio_1", fileBacked("foreign.go"), "", 8192},
		{"fileio_1", fileBacked("/dev/null"), "", 8192},
		{"user_0", "PAGES/PAGE_SIZE: 3*4096", "", 0},
	} {
		disk := reader.backstore(testkit.Tree(t, map[string]string{c.hba + "/d/info": c.info}).Sub(c.hba, "d"))
		if disk.Medium != c.medium || disk.Size != c.size {
			t.Errorf("%s with %q: got %+v", c.hba, c.info, disk)
		}
	}
}

func TestForeignTPGsFollowLinksOfAnyName(t *testing.T) {
	const port, acl = "srpt/0xfe80000000000000a1b2c3d400000011/", "/acls/0x0000000000000000a1b2c3d40000002"
	const session = "/statistics/scsi_att_intr_port/port_ident"
	tree := testkit.Tree(t, map[string]string{
		"core/rd_mcp_0/a/wwn/vpd_unit_serial": "T10 VPD Unit Serial Number: abc", "core/rd_mcp_0/a/attrib/emulate_pr": "1",
		"core/rd_mcp_7277/ramswap-b/info": "",
		port + "mine/lun/lun_0/alua":      "", port + "mine/lun/lun_1/alua": "", port + "ramswap/lun/lun_9/alua": "",
		port + "mine" + acl + "1/lun_5" + session: "x", port + "mine" + acl + "2/lun_0/write_protect": "0",
		"iscsi/iqn.x/tpgt_1/lun/lun_0/alua": "",
	})
	for link, target := range map[string]string{
		port + "mine/lun/lun_0/x": "core/rd_mcp_0/a", port + "mine/lun/lun_1/y": "core/rd_mcp_7277/ramswap-b",
		port + "mine" + acl + "1/lun_5/z": port + "mine/lun/lun_0", "iscsi/iqn.x/tpgt_1/lun/lun_0/w": "core/rd_mcp_0/a",
	} {
		if err := os.Symlink(tree.Path(target), tree.Path(link)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.MkdirAll(tree.Path(port+"tpgt_1/lun"), 0o755); err != nil {
		t.Fatal(err)
	}
	a := Backstore{Dir: tree.Sub("core/rd_mcp_0/a"), Serial: "abc", TakesKeys: true}
	b := Backstore{Dir: tree.Sub("core/rd_mcp_7277/ramswap-b"), Ours: true}
	want := []ForeignTPG{
		{Dir: tree.Sub("iscsi/iqn.x/tpgt_1"), Disks: []Backstore{a}},
		{tree.Sub(port, "mine"), 0xa1b2c3d400000011, []Backstore{a, b}, []ForeignACL{
			{sysfs.Dir(acl + "1").Name(), true, []Backstore{a}}, {sysfs.Dir(acl + "2").Name(), false, nil},
		}},
	}
	if got := (foreignReader{root: tree}).tpgs(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func FuzzBackstoreInfo(f *testing.F) {
	f.Add("iblock_0", "iBlock device: zram0  UDEV PATH: /dev/zram0")
	f.Add("fileio_0", fileBacked("/a"))
	f.Add("rd_mcp_0", "PAGES/PAGE_SIZE: 3*4096")
	reader := foreignReader{sys: sysfs.Dir(f.TempDir()), inTmpfs: func(string) bool { return false }}
	f.Fuzz(func(t *testing.T, hba, info string) {
		disk := Backstore{Dir: sysfs.Dir("/core").Sub(hba, "d")}
		// The steps reset a zram device by this name.
		if reader.readInfo(&disk, info); disk.Medium == Tmpfs || disk.Medium == ZRAM && !strings.HasPrefix(disk.Source, "/dev/zram") {
			t.Errorf("got %+v", disk)
		}
	})
}
