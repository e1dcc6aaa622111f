package size

import (
	"math/big"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// Share is how much a client is to be lent: a fixed amount, a percentage, or "auto".
type Share struct {
	text     string
	fixed    Bytes
	fraction *big.Rat
}

// ParseShare reads "16GiB", "25%" or "auto".
func ParseShare(text string) (Share, error) {
	share := Share{text: strings.TrimSpace(text)}
	if share.IsAuto() {
		return share, nil
	}
	number, unit, err := split(text)
	if err != nil {
		return Share{}, err
	}
	if unit != "%" {
		share.fixed, err = Parse(text)
		return share, err
	}
	hundred := big.NewRat(100, 1)
	if number.Sign() == 0 || number.Cmp(hundred) > 0 {
		return Share{}, fault.Input("the percentage %q is out of range", text).WithFix("use more than 0%% and at most 100%%")
	}
	share.fraction = number.Quo(number, hundred)
	return share, nil
}

// IsAuto reports whether the size is left to ramswap.
func (s Share) IsAuto() bool { return strings.EqualFold(s.text, "auto") }

// Equal reports whether both mean the same, however they are spelt.
func (s Share) Equal(other Share) bool {
	if s.fraction != nil && other.fraction != nil {
		return s.fraction.Cmp(other.fraction) == 0
	}
	return s.fraction == other.fraction && s.fixed == other.fixed && s.IsAuto() == other.IsAuto()
}

// Of works out a share that is not auto.
func (s Share) Of(lendable Bytes) Bytes {
	if s.fraction != nil {
		return Bytes(scale(s.fraction, lendable).Int64())
	}
	return s.fixed
}

// String gives the share as it was typed.
func (s Share) String() string { return s.text }
