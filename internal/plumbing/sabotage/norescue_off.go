//go:build !sabotage_norescue

package sabotage

// NoRescue is off.
const NoRescue = false
