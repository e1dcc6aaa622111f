package scsi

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

// Fullness is the share of its swap that a client uses, in whole percent plus one. The zero Fullness says nothing.
type Fullness uint8

const fullest Fullness = 101

// FullnessOf rounds up, so that only an empty swap has 0%.
func FullnessOf(used, total int64) Fullness {
	if total <= 0 {
		return 0
	}
	return Fullness((100*min(max(used, 0), total)+total-1)/total) + 1
}

// Percent is not known from a client that does not say.
func (f Fullness) Percent() (percent int, known bool) { return int(f) - 1, f != 0 }

// With adds the fullness to an answer. That changes bits all over the key, since two hosts' GUIDs may differ in any few.
func (a Answer) With(f Fullness) Answer {
	const scatter = 0x9e3779b97f4a7c15
	return a ^ Answer(f)*scatter
}

// ReadKey reports whether a key is one of a port's, and all that it says.
func ReadKey(key, port uint64) (Answer, Fullness, bool) {
	for fullness := range fullest + 1 {
		switch answer := Answer(key ^ port).With(fullness); answer {
		case NoAnswer, NoRoom, Copying, OnlyCopy, NoRoomToShrink:
			return answer, fullness, true
		case TakingOver, ^TakingOver:
			return NoAnswer, fullness, true
		}
	}
	return NoAnswer, 0, false
}

// AnswerOf is ReadKey without the fullness.
func AnswerOf(key, port uint64) (Answer, bool) {
	answer, _, its := ReadKey(key, port)
	return answer, its
}
