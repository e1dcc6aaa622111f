package dm

import (
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestMapsAreFoundUnderAnyNameOrNotAtAll(t *testing.T) {
	files := map[string]string{
		"block/dm-0/dm/uuid": "LVM-x", "block/dm-0/dm/name": "ramswap-not-ours",
		"block/dm-1/dm/uuid": "RAMSWAP-12-ramswap", "block/dm-1/dm/name": "renamed", "block/dm-1/dev": "254:1",
		"block/dm-2/dm/uuid": "stratis-1-private-RAMSWAP-crypt-ramswap-a-b", "block/dm-2/dm/name": "other", "block/dm-2/dev": "254:2",
	}
	maps, err := Maps(testkit.Tree(t, files))
	if err != nil || len(maps) != 2 || maps[0].Serial != "12-ramswap" || maps[1].Name != "a-b" || maps[1].Path != "/dev/mapper/other" {
		t.Errorf("got %+v, %v", maps, err)
	}
	files["block/dm-3/dm/uuid/unreadable"] = ""
	if maps, err := Maps(testkit.Tree(t, files)); err == nil {
		t.Errorf("a map that cannot be read was left out of %+v", maps)
	}
}

func TestADiskGetsOneQueueBesideItsBridges(t *testing.T) {
	files := map[string]string{}
	add := func(node, id, below string) {
		dir := "block/" + node
		files[dir+"/dm/uuid"], files[dir+"/dm/name"], files[dir+"/dev"], files[dir+"/slaves/"+below] = privateMark+uuidPrefix+id, node, "254:0", ""
	}
	require := func(want string, wantFree bool) {
		t.Helper()
		maps, err := Maps(testkit.Tree(t, files))
		if id, free := queueID(maps, "12-ramswap"); err != nil || id != want || free != wantFree {
			t.Errorf("got %q, %t, %v", id, free, err)
		}
	}
	add("dm-0", "34-ramswap", "sda")
	require("12-ramswap", true)
	add("dm-1", "12-ramswap", "md_ramswap1")
	require("12-ramswap~", true)
	add("dm-2", "12-ramswap~", "md_ramswap2")
	require("12-ramswap~~", true)
	for _, id := range []string{"12-ramswap~~", "12-ramswap+7"} {
		add("dm-3", id, "sdb")
		require("12-ramswap~~", false)
	}
}
