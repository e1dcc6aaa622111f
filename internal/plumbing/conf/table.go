package conf

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2/unstable"

	"ramswap/internal/plumbing/fault"
)

const longestList = 1024

func (t *Table) find(key string) *entry {
	for _, e := range t.entries {
		if e.key == key {
			return e
		}
	}
	return nil
}

// Has reports whether key is set.
func (t *Table) Has(key string) bool { return t.find(key) != nil }

// Known lists the keys that have been asked for, whether or not they are set.
func (t *Table) Known() []string { return t.known }

// Keys lists the keys that are set.
func (t *Table) Keys() []string {
	keys := make([]string, len(t.entries))
	for i, e := range t.entries {
		keys[i] = e.key
	}
	return keys
}

// WhereIs returns the line of key, or else of the table.
func (t *Table) WhereIs(key string) string {
	if e := t.find(key); e != nil {
		return e.where
	}
	return t.Where
}

// Fail records an error at key, unless there is one already.
func (t *Table) Fail(key string, err error) {
	if t.err == nil {
		t.err = fault.From(err).At(t.WhereIs(key))
	}
}

// Require fails unless key is set.
func (t *Table) Require(key, example string) {
	if !t.Has(key) {
		t.Fail(key, fault.Input("this [[%s]] has no %s", t.Name, key).WithFix("add a line like %s = %q", key, example))
	}
}

// List reads a key that holds one value or a list of different ones.
func List[T comparable](t *Table, key string, parse func(string) (T, error)) []T {
	t.known = append(t.known, key)
	e := t.find(key)
	if e == nil {
		return nil
	}
	if len(e.values) == 0 || len(e.values) > longestList {
		t.Fail(key, fault.Input("%s lists %d values", key, len(e.values)).WithFix("give from 1 to %d", longestList))
		return nil
	}
	var list []T
	for _, v := range e.values {
		if v.kind != unstable.String && v.kind != unstable.Integer && v.kind != unstable.Float {
			t.Fail(key, fault.Input("%s cannot hold this kind of value (%s)", key, v.kind).WithFix(`write %s = "..."`, key))
			return nil
		}
		parsed, err := parse(v.text)
		if err == nil && slices.Contains(list, parsed) {
			err = fault.Input("%s lists %.80q twice", key, v.text).WithFix("remove one")
		}
		if err != nil {
			t.Fail(key, err)
			return nil
		}
		list = append(list, parsed)
	}
	return list
}

// Set is List for a key where an empty list is as good as none.
func Set[T comparable](t *Table, key string, parse func(string) (T, error)) []T {
	if e := t.find(key); e != nil && len(e.values) == 0 {
		t.known = append(t.known, key)
		return nil
	}
	return List(t, key, parse)
}

// Get reads a key that holds one value.
func Get[T comparable](t *Table, key string, fallback T, parse func(string) (T, error)) T {
	if e := t.find(key); e != nil && e.isList {
		t.Fail(key, fault.Input("%s takes one value, not a list", key).WithFix("remove the brackets"))
	}
	if list := List(t, key, parse); len(list) > 0 {
		return list[0]
	}
	return fallback
}

// Switch reads a key that is true or false, with or without quotes. It is false if it is not set.
func Switch(t *Table, key string) bool {
	if e := t.find(key); e != nil && len(e.values) == 1 && e.values[0].kind == unstable.Bool {
		e.values[0].kind = unstable.String
	}
	return Get(t, key, false, func(text string) (bool, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if word != "true" && word != "false" {
			return false, fault.Input("%.80q is neither true nor false", text).WithFix("write %s = true", key)
		}
		return word == "true", nil
	})
}

// GetHex is Get for hex digits. To TOML a bare 8004 is decimal, so that would be a guess.
func GetHex[T comparable](t *Table, key string, fallback T, parse func(string) (T, error)) T {
	if e := t.find(key); e != nil && len(e.values) == 1 {
		if v := e.values[0]; v.kind != unstable.String && len(v.text) > 1 && !strings.HasPrefix(v.text, "0x") {
			t.Fail(key, fault.Input("%s = %.80s could be decimal or hex", key, v.text).WithFix(`write it in hex, as "0x..."`))
		}
	}
	return Get(t, key, fallback, parse)
}

// Err returns the table's first error. An unknown key comes first, as it explains a missing one.
// The keys in elsewhere are valid, but on the other side of the first [[section]] line.
func (t *Table) Err(elsewhere ...string) error {
	for _, e := range t.entries {
		if slices.Contains(t.known, e.key) {
			continue
		}
		unknown := fault.Input("unknown key %.80q", e.key).At(e.where)
		switch {
		case !slices.Contains(elsewhere, e.key):
			return unknown.WithFix("did you mean %q?", Nearest(e.key, slices.Concat(t.known, elsewhere)))
		case t.Name == "":
			return unknown.WithFix("it belongs under a [[...]] line")
		default:
			return unknown.WithFix("move it above the first [[%s]] line", t.Name)
		}
	}
	return t.err
}

// Nearest returns the choice that typed is most like.
func Nearest(typed string, choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	typed = typed[:min(len(typed), 80)]
	return slices.MinFunc(choices, func(a, b string) int {
		return levenshtein.ComputeDistance(typed, a) - levenshtein.ComputeDistance(typed, b)
	})
}
