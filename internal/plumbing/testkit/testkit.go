// Package testkit is for unit tests only.
package testkit

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/sysfs"
)

// Tree writes files into a fresh directory.
func Tree(t *testing.T, files ...map[string]string) sysfs.Dir {
	t.Helper()
	root := sysfs.Dir(t.TempDir())
	for _, group := range files {
		for name, text := range group {
			if err := os.MkdirAll(filepath.Dir(root.Path(name)), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(root.Path(name), []byte(text+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return root
}

// InfiniBandPort gives the sysfs files of a port in the default partition and in 0x8004.
func InfiniBandPort(device string, number int, guid, state string) map[string]string {
	dir := fmt.Sprintf("class/infiniband/%s/ports/%d/", device, number)
	return map[string]string{
		dir + "gids/0": "fe80:0000:0000:0000:" + guid, dir + "state": state, dir + "link_layer": "InfiniBand",
		dir + "pkeys/0": "0xffff", dir + "pkeys/1": "0x0004", dir + "pkeys/2": "0x0000",
	}
}

// Check runs a property with the same seed every time, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		for name, value := range map[string]string{"rapid.seed": "7277", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}
