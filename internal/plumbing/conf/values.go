package conf

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/fault"
)

var (
	namePattern      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	interfacePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}$`)
)

// ParseName reads the name of a client or target, which goes into paths, unit names and device names.
func ParseName(text string) (string, error) {
	name := strings.TrimSpace(text)
	if !namePattern.MatchString(name) {
		return "", fault.Input("the name %.80q is unfit for a path or a unit", text).
			WithFix("use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	return name, nil
}

// ParseInterface reads the name of a network interface.
func ParseInterface(text string) (string, error) {
	name := strings.TrimSpace(text)
	if !interfacePattern.MatchString(name) {
		return "", fault.Input("%.80q is not the name of a network interface", text).WithFix("`ip link` lists them")
	}
	return name, nil
}

// Between returns a parser of whole numbers in a range.
func Between(lowest, highest int) func(string) (int, error) {
	return func(text string) (int, error) {
		number, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, fault.Input("%.80q is not a whole number", text).WithFix("write one from %d to %d, in decimal digits alone", lowest, highest)
		}
		if err != nil || number < lowest || number > highest {
			return 0, fault.Input("%.80q is out of range", text).WithFix("use a whole number from %d to %d", lowest, highest)
		}
		return number, nil
	}
}

// OneOf returns a parser of a few words, in either case.
func OneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(words, word) {
			return "", fault.Input("%.80q is none of the choices", text).WithFix(`use one of "%s"`, strings.Join(words, `", "`))
		}
		return word, nil
	}
}

// Unique remembers where each value was first used.
type Unique[T comparable] map[T]string

// Claim fails the table at key if value is taken. What describes the value.
func (u Unique[T]) Claim(t *Table, key string, value T, what, fix string) {
	if first, taken := u[value]; taken {
		t.Fail(key, fault.Input("%s is already used at %s", what, first).WithFix("%s", fix))
		return
	}
	u[value] = t.WhereIs(key)
}
