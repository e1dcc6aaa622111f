//go:build !sabotage_nopathfence

package sabotage

// NoPathFence is off.
const NoPathFence = false
