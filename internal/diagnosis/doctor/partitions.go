package doctor

import (
	"fmt"
	"strings"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
)

// Memberships words a port's table of partitions.
func Memberships(port rdma.Port) string {
	var words []string
	for _, pkey := range port.Partitions() {
		words = append(words, fmt.Sprintf("%s (%s)", pkey.AsFull(), Membership(pkey)))
	}
	if len(words) == 0 {
		return "no partition"
	}
	return strings.Join(words, ", ")
}

// Membership is "full" or "limited".
func Membership(pkey address.PKey) string {
	if pkey.Full() {
		return "full"
	}
	return "limited"
}

// PartitionRule gives the lines of OpenSM's partitions.conf that let clients reach a target, and not each other.
func PartitionRule(pkey address.PKey, targets, clients []address.GUID) []string {
	var members []string
	for _, port := range targets {
		members = append(members, "0x"+port.Hex()+"=full")
	}
	for _, port := range clients {
		members = append(members, "0x"+port.Hex()+"=limited")
	}
	name := "ramswap"
	if pkey.SamePartition(address.DefaultPKey) {
		name = "Default"
	}
	// OpenSM reads lines of limited length, and merges the rules of one partition.
	var lines []string
	for _, member := range members {
		lines = append(lines, fmt.Sprintf("%s=%s : %s ;", name, pkey.AsFull(), member))
	}
	return lines
}
