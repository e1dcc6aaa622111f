package lio

import (
	"crypto/rand"
	"encoding/binary"
	"strconv"
	"strings"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/sabotage"
)

// Label is kept in a backstore's alias, which dies with the memory and which targetcli does not save.
type Label struct {
	// LUN is the fence: no other memory is ever mapped at this number, so an old session's I/O fails.
	LUN uint64
	// Owners are the client ports that the memory was lent to.
	Owners []address.InitiatorID
}

// MostOwners is how many client ports fit in an alias, with room to spare.
const MostOwners = 8

const labelVersion = "ramswap1"

func (l Label) String() string {
	return strings.Join(append([]string{labelVersion, strconv.FormatUint(l.LUN, 10)}, address.Strings(l.Owners)...), " ")
}

// parseLabel gives the zero Label for any text that String did not write.
func parseLabel(text string) Label {
	fields := strings.Fields(text)
	if len(fields) < 3 || fields[0] != labelVersion {
		return Label{}
	}
	lun, err := strconv.ParseUint(fields[1], 10, 64)
	if err != nil || lun == 0 {
		return Label{}
	}
	label := Label{LUN: lun}
	for _, field := range fields[2:] {
		owner, err := address.ParseInitiatorID(field)
		if err != nil {
			return Label{}
		}
		label.Owners = append(label.Owners, owner)
	}
	return label
}

// freshLUN has 47 random bits. Its low 16 keep it from being LUN 0 or a well-known LUN.
func freshLUN(place scsi.Piece) uint64 {
	if sabotage.FixedLUN {
		return place.LUN(0)
	}
	return place.LUN(binary.BigEndian.Uint64(randomBytes(8)) >> 1)
}

func randomBytes(count int) []byte {
	raw := make([]byte, count)
	_, _ = rand.Read(raw) // never fails
	return raw
}
