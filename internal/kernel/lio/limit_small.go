//go:build sabotage_smallpieces

package lio

// MostPages is 64 MiB of the usual pages, so that the lab can afford a fresh disk of several pieces.
const MostPages = 16384
