//go:build !sabotage_smallpieces

package lio

// MostPages is the largest piece. rd_mcp lists its tables of 2048 pages in one block, which holds 65536 at most.
const MostPages = 65536*2048 - 1
