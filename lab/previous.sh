#!/bin/sh
# Prints the cached directory with the packages of the last release, after building them if need be.
set -eu
cd "$(dirname "$(readlink -f "$0")")/.."
commit=7e45ea3 # 0.2.0
out=${XDG_CACHE_HOME:-$HOME/.cache}/ramswap/release-$commit

# Both pairings ask at once.
mkdir -p "$(dirname "$out")"
exec 9>"$out.lock"
flock 9
if [ ! -d "$out" ]; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	git archive "$commit" | tar -C "$work" -x
	"$work/packaging/build.sh" >/dev/null
	mv -T "$work/dist" "$out"
fi
echo "$out"
