// Package size parses and prints amounts of memory.
package size

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// Bytes is an amount of memory.
type Bytes int64

// Every unit is a power of two, as RAM is sold.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// Largest keeps sums over every client far from overflow.
const Largest = 1024 * TiB

var (
	amount = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?)[\s\p{Zs}]*([a-z%]*)$`)
	units  = map[string]Bytes{
		"k": KiB, "kb": KiB, "ki": KiB, "kib": KiB, "m": MiB, "mb": MiB, "mi": MiB, "mib": MiB,
		"g": GiB, "gb": GiB, "gi": GiB, "gib": GiB, "t": TiB, "tb": TiB, "ti": TiB, "tib": TiB,
	}
)

func split(text string) (number *big.Rat, unit string, err error) {
	if strings.Contains(text, ",") {
		return nil, "", fault.Input("the comma in %.80q could mark decimals or thousands", text).
			WithFix(`write it like "1.5GiB" or "1500MiB"`)
	}
	match := amount.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return nil, "", fault.Input("%.80q is not a size", text).WithFix(`write it like "16GiB"`)
	}
	if match[2] == "" {
		return nil, "", fault.Input("the size %q has no unit", text).WithFix(`write "%[1]sGiB" or "%[1]sMiB"`, match[1])
	}
	number, _ = new(big.Rat).SetString(match[1]) // the pattern admits only decimals
	return number, match[2], nil
}

func scale(number *big.Rat, by Bytes) *big.Int {
	product := new(big.Int).Mul(number.Num(), big.NewInt(int64(by)))
	return product.Quo(product, number.Denom())
}

// Parse reads a number and a unit, such as "16GiB" or "1.5 g".
func Parse(text string) (Bytes, error) {
	number, unit, err := split(text)
	if err != nil {
		return 0, err
	}
	if units[unit] == 0 {
		return 0, fault.Input("the size %.80q has an unknown unit", text).WithFix("use KiB, MiB, GiB or TiB")
	}
	total := scale(number, units[unit])
	if total.Cmp(big.NewInt(int64(Largest))) > 0 {
		return 0, fault.Input("the size %q is past the limit of %s", text, Largest).WithFix("check its unit")
	}
	return Bytes(total.Int64()), nil
}

// Between returns a parser of sizes in a range.
func Between(lowest, highest Bytes) func(string) (Bytes, error) {
	return func(text string) (Bytes, error) {
		amount, err := Parse(text)
		if err == nil && (amount < lowest || amount > highest) {
			return 0, fault.Input("%.80q is out of range", text).WithFix("use a size from %s to %s", lowest, highest)
		}
		return amount, err
	}
}

// String rounds for people.
func (b Bytes) String() string {
	for i, unit := range []Bytes{TiB, GiB, MiB, KiB} {
		if b >= unit {
			number := strconv.FormatFloat(float64(b)/float64(unit), 'f', 1, 64)
			return fmt.Sprintf("%s %ciB", strings.TrimSuffix(number, ".0"), "TGMK"[i])
		}
	}
	return fmt.Sprintf("%d B", int64(b))
}

// RoundDown returns a whole number of pages.
func (b Bytes) RoundDown(page Bytes) Bytes { return b - b%page }
