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

// StayingKey is registered in place of a port's GUID, to answer a drain with "my pages do not fit".
// It turns that key back into the GUID too.
func StayingKey(port uint64) uint64 { return ^port }
