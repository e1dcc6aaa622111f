package config

import (
	"strings"
	"testing"
)

func onlyTarget(t *testing.T, lines string) Target {
	t.Helper()
	c, err := parse("[[target]]\nname = 'a'\n"+lines, Self{})
	if err != nil {
		t.Fatal(err)
	}
	return c.Targets[0]
}

const service, byPort, byAddress = "service_guid = '5849:560e:53b7:0b00'\n", "port = '5849:560e:53b7:0b01'\n", "address = ['[2001:db8::1]:5555', '192.0.2.1']\n"

func TestOnlyPathsChangeUnderLoad(t *testing.T) {
	usual := onlyTarget(t, service+byPort).Fingerprint()
	for lines, want := range map[string]bool{
		service + byAddress: true, service + "port = ['5849:560e:53b7:0b01', '5849:560e:53b7:0b02']": true, service + byPort + "local_port = '5849:560e:5915:0301'": true,
		service + byPort + "initiator_ext = '0x1'": false, service + byPort + "pkey = '0x8004'": false, service + byPort + "ch_count = 2": false,
		service + byPort + "priority = 1": false, "service_guid = '5849:560e:53b7:0c00'\n" + byPort: false,
	} {
		if got := DifferOnlyInPaths(usual, onlyTarget(t, lines).Fingerprint()); got != want {
			t.Errorf("%q gives %t", lines, got)
		}
	}
}

func TestASectionLeadsToTheSameDisk(t *testing.T) {
	for _, lines := range []string{byAddress, byPort, byPort + "pkey = '0x8004'\nlocal_port = '5849:560e:5915:0301'\ninitiator_ext = '0xabc'"} {
		target := onlyTarget(t, service+lines)
		if got := ParseSection(target.Section()); got == nil || got.Fingerprint() != target.Fingerprint() {
			t.Errorf("%q gives %+v", target.Section(), got)
		}
	}
	if ParseSection("") != nil {
		t.Error("no text gives a target")
	}
}

func TestLocalDisks(t *testing.T) {
	const id = "0123456789abcdef0123456789abcdef"
	disk := func(name, lines string) string { return "[[disk]]\nname = '" + name + "'\n" + lines + "\n" }
	target, usual := "[[target]]\nname = 'a'\n"+service+byPort, disk("ssd", "id = ' "+strings.ToUpper(id)+"'")
	c, err := parse(target+usual+mirror("m", `["ssd", "a"]`, ""), Self{})
	if in, _ := c.AreaOf("ssd"); err != nil || len(c.Areas) != 1 || !in.Encrypt || in.Priority != defaultPriority || in.Targets[1].Disk.ID != id {
		t.Errorf("got %+v, %v", c.Areas, err)
	}
	for text, want := range map[string]string{
		disk("ssd", ""): "needs the id", disk("ssd", "id = 'sdb1'"): "32 hex digits", disk("ssd", "id = '"+id+"'\ndevice = 'sdb1'"): "under /dev",
		usual + disk("hdd", "id = '"+id+"'"): "the disk " + id, target + disk("A", "id = '"+id+"'"): "the name A",
		usual + disk("hdd", "id = '"+strings.Repeat("f", 32)+"'") + mirror("m", `["ssd", "hdd"]`, ""): "only local disks",
	} {
		if _, err := parse(text, Self{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
