package localdisk

import (
	"bytes"
	"strings"
	"testing"

	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func FuzzOnlyWhatWasEncodedIsALabel(f *testing.F) {
	f.Add(Label{strings.Repeat("a", 32), strings.Repeat("b", 32), size.GiB}.Encode()[:128])
	f.Add([]byte("ramswap disk 2\n"))
	f.Fuzz(func(t *testing.T, start []byte) {
		block := make([]byte, Block)
		copy(block, start)
		if label, found := Decode(block); found && !bytes.Equal(label.Encode(), block) {
			t.Errorf("%q was read as %+v", start, label)
		}
	})
}

func TestALabelWithAnyByteChangedIsAnotherOrNone(t *testing.T) {
	label := Label{strings.Repeat("a", 32), strings.Repeat("b", 32), size.GiB}
	if got, found := Decode(label.Encode()); got != label || !found {
		t.Fatalf("got %+v", got)
	}
	for i := range Block {
		block := label.Encode()
		block[i] ^= 0x55
		if got, found := Decode(block); found && got == label {
			t.Errorf("byte %d does not count", i)
		}
	}
}

func TestThePagesKeepClearOfBothEnds(t *testing.T) {
	for device, want := range map[size.Bytes]size.Bytes{0: 0, 8 * size.MiB: 0, 9*size.MiB - 512: 0, size.GiB + 512: size.GiB - 8*size.MiB} {
		if got := Room(device); got != want {
			t.Errorf("%s has room for %s", device, got)
		}
	}
}

func TestWhichDevicesSuit(t *testing.T) {
	const large = "2097152"
	sys := testkit.Tree(t, map[string]string{
		"class/block/sda/size": large, "class/block/sda/sda1/partition": "1", "class/block/sdb/size": large,
		"class/block/sdc/size": large, "class/block/sdc/holders/md0": "", "class/block/sdd/size": large, "class/block/sdd/ro": "1",
		"class/block/sde/size": "16384", "class/block/sdf/size": large, "class/block/sdf/device/model": "ramswap",
		"class/block/loop0/size": large, "class/block/zd0/size": large, "class/block/md1/size": large, "class/block/md1/slaves/loop0": "",
		"class/block/md2/size": large, "class/block/md2/slaves/sdb": "",
	})
	for name, want := range map[string]string{
		"sdb": "", "md2": "", "sda": "has partitions: sda1", "sdc": "is in use", "sdd": "read-only", "sde": "has only 8 MiB", "sdf": "ramswap's own",
		"loop0": "loop device", "md1": "loop device", "zd0": "may need memory",
	} {
		err := unsuited(blockdev.Device{Dir: sys.Sub("class/block", name)}, name)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || !fault.Is(err, fault.BadInput)) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
