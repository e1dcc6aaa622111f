//go:build sabotage_nopathfence

package sabotage

// NoPathFence moves a queue to another path without ending the dead one's writes.
const NoPathFence = true
