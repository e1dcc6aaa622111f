#!/bin/sh
# Prints the cached directory with the packages of the release before this one, after building them if need be.
set -eu
cd "$(dirname "$(readlink -f "$0")")/.."
heading=$(head -n 1 packaging/deb/changelog | cut -d ' ' -f 1-2)
bump=$(git log --format=%H -S "$heading" -- packaging/deb/changelog | tail -n 1)
commit=$(git rev-parse --short "${bump:-HEAD}${bump:+^}")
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
