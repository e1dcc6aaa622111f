package config

import "testing"

var groupPaths = map[string]string{
	"/lxc/101": "/lxc/101", "/lxc//101/": "/lxc/101", "/sys/fs/cgroup/lxc/101": "/lxc/101", "/sys/fs/cgroups": "/sys/fs/cgroups",
	"/": "", "/sys/fs/cgroup": "", "/lxc/../..": "", "/lxc/*": "", "lxc/101": "",
}

func TestEssentialTakesPaths(t *testing.T) {
	for text, want := range groupPaths {
		if got, err := parseUnit(" " + text + " "); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func FuzzParseUnit(f *testing.F) {
	for text := range groupPaths {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := parseUnit(text); err == nil && (len(name) < 2 || name[len(name)-1] == '/' || !groupPattern.MatchString(name)) {
			t.Errorf("%q gives %q", text, name)
		}
	})
}
