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
