package address

import (
	"crypto/rand"
	"encoding/binary"
)

// SecretExtension draws an extension that a stranger cannot guess, as it can a GUID. It never starts
// with 0000 or fe80, like the two that are typed by hand.
func SecretExtension() Extension {
	for {
		var raw [8]byte
		_, _ = rand.Read(raw[:]) // never fails
		if drawn := Extension(binary.BigEndian.Uint64(raw[:])); drawn.MayBeSecret() {
			return drawn
		}
	}
}

// MayBeSecret reports whether SecretExtension could have drawn it.
func (e Extension) MayBeSecret() bool { return e>>48 != 0 && uint64(e)>>48 != DefaultPrefix>>48 }

// FromMAC reports whether the GUID has ff:fe in its middle, as that of every RoCE port has.
func (g GUID) FromMAC() bool { return g>>24&0xffff == 0xfffe }

// MostLanes is how many sessions one port of a client can have to one disk, each to another port of the target.
const MostLanes = 4

// Lane is the extension of a port's further session, since ib_srp refuses a second with the same. Lane 0 is e itself,
// and the others are far from any that someone would type.
func (e Extension) Lane(lane int) Extension { return e ^ Extension(lane)*0x9e3779b97f4a7c15 }
