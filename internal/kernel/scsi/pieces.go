package scsi

// What a target lends one client is made of pieces, each a RAM disk at a LUN of its own. More pieces let it grow, and
// be larger than one disk can. It shrinks by a new generation of pieces, which takes the place of the old.

// MostPieces is for one generation. All of a session's disks share its commands, and must leave the owner some.
const MostPieces = 8

// generations keeps a LUN's second byte away from 0xc1, which would make it a well-known LUN.
const generations = 128

// Generation counts round.
type Generation uint8

// Next is the generation that replaces this one.
func (g Generation) Next() Generation { return (g + 1) % generations }

// Piece is the low 16 bits of a LUN. Numbers start at 1 and have no gaps, and the first piece is mapped last.
type Piece struct {
	Generation Generation
	Number     uint8
}

// FirstPiece is a disk that has never been resized.
var FirstPiece = Piece{0, 1}

// PieceAt reads a LUN.
func PieceAt(lun uint64) Piece { return Piece{Generation(lun >> 8), uint8(lun)} }

// LUN keeps all but the low 16 bits of random.
func (p Piece) LUN(random uint64) uint64 {
	return random>>16<<16 | uint64(p.Generation)<<8 | uint64(p.Number)
}

// ownDigits lead a serial, since LIO makes a disk's WWN of the first digits alone.
const ownDigits = 2

// SiblingSerial is for a further piece, of any generation. Its own byte must be one that no other piece has.
func SiblingSerial(serial string, own byte) string {
	const digits = "0123456789abcdef"
	return string([]byte{digits[own>>4], digits[own&0xf]}) + serial[ownDigits:]
}

// SameLending reports whether two serials are those of one disk's pieces.
func SameLending(serial, other string) bool {
	return len(serial) > ownDigits && len(other) > ownDigits && serial[ownDigits:] == other[ownDigits:]
}
