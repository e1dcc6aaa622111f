package config

import "testing"

var groupPaths = map[string]string{
	"/lxc/101": "/lxc/101", "/lxc//101/": "/lxc/101", "/sys/fs/cgroup/lxc/101": "/lxc/101", "/sys/fs/cgroups": "/sys/fs/cgroups",
	"/": "", "/sys/fs/cgroup": "", "/lxc/../..": "", "/lxc/*": "/lxc/*", "/lxc/[1": "", "job-[]": "", "docker-*": "docker-*", "*.Scope": "*.scope", "a b*": "", "lxc/101": "",
}

func TestSelectors(t *testing.T) {
	for text, want := range groupPaths {
		if got, err := parseSelector(" " + text + " "); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func FuzzParseSelector(f *testing.F) {
	for text := range groupPaths {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := parseSelector(text); err == nil && (name == "" || name[len(name)-1] == '/' || !groupPattern.MatchString(name)) {
			t.Errorf("%q gives %q", text, name)
		}
	})
}
