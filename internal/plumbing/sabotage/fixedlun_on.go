//go:build sabotage_fixedlun

package sabotage

// FixedLUN maps every RAM disk at the same LUN, so that new memory passes for old.
const FixedLUN = true
