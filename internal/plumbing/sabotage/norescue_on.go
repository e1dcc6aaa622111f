//go:build sabotage_norescue

package sabotage

// NoRescue leaves reconnecting to the kernel, with no hold and no release of the reserve.
const NoRescue = true
