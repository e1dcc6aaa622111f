//go:build !sabotage_fixedlun

package sabotage

// FixedLUN is off.
const FixedLUN = false
