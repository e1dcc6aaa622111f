package address

import (
	"fmt"
	"strconv"

	"ramswap/internal/plumbing/fault"
)

// PKey names an InfiniBand partition. Its top bit is the kind of membership, and no part of the name.
type PKey uint16

// DefaultPKey is the default partition, as a full member.
const DefaultPKey PKey = 0xffff

const partitionBits = 0x7fff

// ParsePKey reads up to four hex digits.
func ParsePKey(text string) (PKey, error) {
	value, err := strconv.ParseUint(normalize(text), 16, 16)
	if err != nil || value&partitionBits == 0 {
		return 0, fault.Input("%.80q is not a P_Key", text).WithFix(`write a partition's four hex digits, like "0x8004"`)
	}
	return PKey(value), nil
}

func (p PKey) String() string { return fmt.Sprintf("0x%04x", uint16(p)) }

// SamePartition ignores membership, as the kernel's lookup does.
func (p PKey) SamePartition(other PKey) bool { return (p^other)&partitionBits == 0 }

// Full reports whether the member may talk to limited ones too.
func (p PKey) Full() bool { return p&^partitionBits != 0 }

// AsFull names the same partition, as a full member.
func (p PKey) AsFull() PKey { return p | ^PKey(partitionBits) }
