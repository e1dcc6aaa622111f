package scsi

import (
	"encoding/hex"
	"regexp"
)

// Model is what a ramswap disk calls itself. Any disk can do that, so it proves nothing.
const Model = "ramswap"

var serialPattern = regexp.MustCompile(`^[0-9a-f]{32}-ramswap$`)

// Serial makes a ramswap serial of 16 random bytes.
func Serial(random []byte) string { return hex.EncodeToString(random) + "-ramswap" }

// IsSerial reports whether a disk with this serial was made by ramswap.
func IsSerial(text string) bool { return serialPattern.MatchString(text) }
