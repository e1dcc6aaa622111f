package lio

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/testkit"
)

func TestWhatCannotBeReadIsNeverFree(t *testing.T) {
	const keys = "ramswap-a/pr/res_pr_registered_i_pts"
	files := map[string]string{
		"ramswap-a/alias": storedLabel, "ramswap-a/info": "PAGES/PAGE_SIZE: 256*4096", "ramswap-a/" + closingBit: "0", keys: "SPC-3 PR Registrations:\nNone",
		"ramswap-a/pr/res_pr_generation": "0x00000000",
	}
	if disks, err := disksIn(testkit.Tree(t, files), ""); err != nil || len(disks) != 1 || !disks[0].Ready() || disks[0].InUse() {
		t.Fatalf("got %+v, %v", disks, err)
	}
	for name := range files {
		hba := testkit.Tree(t, files)
		if err := os.Remove(hba.Path(name)); err != nil {
			t.Fatal(err)
		}
		if disks, err := disksIn(hba, ""); err == nil {
			t.Errorf("without %s, got %+v", name, disks)
		}
	}
	if disks, err := disksIn(testkit.Tree(t, files, map[string]string{keys: "SPC-3 PR Registrations:"}), ""); err == nil {
		t.Errorf("with half a list of keys, got %+v", disks)
	}
	notADir := testkit.Tree(t, files).Sub("ramswap-a/alias")
	if disks, err := disksIn(notADir, ""); err == nil {
		t.Errorf("with no list of disks, got %+v", disks)
	}
	if name, err := diskBehind([]sysfs.Dir{notADir}); err == nil {
		t.Errorf("an unreadable link leads to %q", name)
	}
	if disks, err := disksIn(sysfs.Dir(t.TempDir()).Sub("none"), ""); err != nil || disks != nil {
		t.Errorf("before the first disk, got %+v, %v", disks, err)
	}
}

func TestPiecesMakeOneDisk(t *testing.T) {
	files := map[string]string{}
	for name, alias := range map[string]string{"a@127.1": storedLabel, "a@127.2": storedLabel, "a": storedLabel, "a@0.2": "", "a@0.3": storedLabel, "ab": storedLabel} {
		for file, text := range map[string]string{
			"alias": alias, "info": "PAGES/PAGE_SIZE: 256*4096", closingBit: "1", "pr/res_pr_generation": "0x00000002",
			"pr/res_pr_registered_i_pts": "SPC-3 PR Registrations:\nNone", "statistics/scsi_lu/num_cmds": "3",
		} {
			files[diskPrefix+name+"/"+file] = text
		}
	}
	files["ramswap-a@127.2/pr/res_pr_registered_i_pts"] = fmt.Sprintf("srpt Node: %s Key: 0x%x PRgen: 0x01", node1, scsi.NoRoomToShrink.Key(uint64(node1.Port)))
	files["ramswap-a@0.3/"+closingBit] = "0"
	disks, err := disksIn(testkit.Tree(t, files), "a")
	if err != nil || len(disks) != 1 {
		t.Fatalf("got %+v, %v", disks, err)
	}
	disk, order := disks[0], ""
	for _, piece := range disk.ToMap() {
		order += PieceName("a", piece.Place) + " "
	}
	if order != "a@127.2 a@127.1 a " || len(disk.Current()) != 2 || disk.Closing || disk.Staying != scsi.NoRoom || disk.Traffic.Commands != 15 {
		t.Errorf("got %s and %#v", order, disk)
	}
}

func TestSiblingsHaveSerialsOfTheirOwn(t *testing.T) {
	serials := []string{""}
	for range 200 {
		serial := freshSerial(serials)
		if !scsi.IsSerial(serial) || slices.Contains(serials, serial) || len(serials) > 1 && !scsi.SameLending(serial, serials[1]) {
			t.Fatalf("%s follows %v", serial, serials)
		}
		serials = append(serials, serial)
	}
}
