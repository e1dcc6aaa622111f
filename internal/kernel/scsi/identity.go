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

// Answer is what a client's key says to a drain. The key is the port's GUID with these bits inverted.
type Answer uint64

const (
	// NoAnswer says only "I have pages here".
	NoAnswer Answer = 0
	// NoRoom says "my pages do not fit".
	NoRoom = ^NoAnswer
	// Copying says "this is my mirror's only whole copy, and I am filling another".
	Copying Answer = 0x5555555555555555
	// OnlyCopy says "this is my mirror's only whole copy, no other is on its way, and my pages do not fit".
	OnlyCopy = ^Copying
	// NoRoomToShrink says "my pages do not fit in my memory and the new generation together".
	NoRoomToShrink Answer = 0x3333333333333333
	// TakingOver and its inverse say nothing. They tell a path's key from that of another which leaves by the same port.
	TakingOver Answer = 0x0f0f0f0f0f0f0f0f
)

// Key is the one that a port registers to give the answer.
func (a Answer) Key(port uint64) uint64 { return port ^ uint64(a) }

// AnswerOf reports whether a key is one of a port's, and what it says.
func AnswerOf(key, port uint64) (Answer, bool) {
	switch answer := Answer(key ^ port); answer {
	case NoAnswer, NoRoom, Copying, OnlyCopy, NoRoomToShrink:
		return answer, true
	case TakingOver, ^TakingOver:
		return NoAnswer, true
	}
	return NoAnswer, false
}
