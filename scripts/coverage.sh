#!/bin/sh
# Prints how many of the statements in each side's core a coverage profile has run, and fails below 75%.
# The core is all but the code for config, diagnosis and benchmarks.
set -eu

awk '
	NR == 1 || $1 !~ /^ramswap\/internal\/(client|target)\// { next }
	$1 ~ /\/(config|discovery|takeover|examine|bench|clienttest)\// { next }
	$1 ~ /\/(client|target)\/(edit|input|mirror|discover|import|clientconfig|check|doctor|bench|idle)\.go:/ { next }
	# Each test program lists every block again.
	{ statements[$1] = $2; runs[$1] += $3 }
	END {
		for (block in statements) {
			split(block, path, "/")
			all[path[3]] += statements[block]
			if (runs[block] > 0) run[path[3]] += statements[block]
		}
		split("client target", sides)
		for (i = 1; i <= 2; i++) {
			side = sides[i]
			share = all[side] ? 100 * run[side] / all[side] : 0
			printf "%s: tests run %.1f%% of the %d statements in its core\n", side, share, all[side]
			if (share < 75) failed = 1
		}
		if (failed) print "that is below 75%; go tool cover -html=" FILENAME " shows what no test runs"
		exit failed
	}
' "$1"
