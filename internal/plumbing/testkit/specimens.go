package testkit

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Specimen returns the path of a captured file in the folder that $SPECIMENS names.
func Specimen(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("SPECIMENS"), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run `make test-specimens SPECIMENS=FOLDER`", err)
	}
	return path
}

// EachSpecimen checks each file against its reading, and fails for a file that matches the pattern and has none.
func EachSpecimen[Reading any](t *testing.T, pattern string, readings map[string]Reading, check func(t *testing.T, path string, want Reading)) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("SPECIMENS"), pattern))
	for _, path := range paths {
		if _, known := readings[filepath.Join(filepath.Dir(pattern), filepath.Base(path))]; !known {
			t.Errorf("%s has no reading", path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(readings)) {
		t.Run(filepath.Base(name), func(t *testing.T) { check(t, Specimen(t, name), readings[name]) })
	}
}
