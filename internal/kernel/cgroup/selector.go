package cgroup

import (
	"path"
	"slices"
	"strings"
)

// A selector is a unit's name, a template's, a group's path, or a glob of a name or a path.

// IsGlob reports whether a selector has a wildcard.
func IsGlob(selector string) bool { return strings.ContainsAny(selector, "*?[") }

// globSyntax keeps systemd's escapes, such as \x2d, as the text that they are.
var globSyntax = strings.NewReplacer(`\`, `\\`, "[!", "[^")

// ValidSelector is false for a malformed glob.
func ValidSelector(selector string) bool {
	_, err := path.Match(globSyntax.Replace(selector), "")
	return err == nil
}

// Matches reports whether a selector names the group itself.
func (g Group) Matches(selector string) bool {
	name := g.Unit()
	if path.IsAbs(selector) {
		name = string(g)
	}
	if !IsGlob(selector) {
		prefix, _, isInstance := strings.Cut(name, "@")
		return name == selector || isInstance && prefix+"@"+path.Ext(name) == selector && !path.IsAbs(selector)
	}
	glob := globSyntax.Replace(selector)
	whole, _ := path.Match(glob, name)
	bare, _ := path.Match(glob, strings.TrimSuffix(name, ".service"))
	return whole || bare
}

// ChosenBy reports whether any selector names the group, or one above it.
func (g Group) ChosenBy(selectors []string) bool {
	return slices.ContainsFunc(g.Lineage(), func(above Group) bool { return slices.ContainsFunc(selectors, above.Matches) })
}

// Branches lists the groups in which a leaf can appear, with "" for the root.
func (t Tree) Branches() []Group {
	groups := []Group{""}
	t.walk("", func(g Group) bool {
		branch := t.isBranch(g)
		if branch {
			groups = append(groups, g)
		}
		return branch
	})
	return groups
}

// shelves are where container managers that bypass systemd keep their containers.
var shelves = []Group{"/lxc", "/docker", "/machine", "/kubepods", "/kubepods/burstable", "/kubepods/besteffort", "/libpod_parent"}

// Workloads lists the services, logins, containers and VMs, each of them whole.
func (t Tree) Workloads() []Group {
	var groups []Group
	t.walk("", func(g Group) bool {
		holdsOthers := g.isSlice() || strings.HasPrefix(g.Unit(), "user@") || slices.Contains(shelves, g)
		if !holdsOthers {
			groups = append(groups, g)
		}
		return holdsOthers
	})
	return groups
}

// Name is the selector that people know a group by: its unit, or its path if PID 1 did not make it.
func (g Group) Name() string {
	if g.IsSystemUnit() {
		return g.Unit()
	}
	return string(g)
}
