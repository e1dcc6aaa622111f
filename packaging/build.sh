#!/bin/sh
# Builds both Debian packages into dist/, for each architecture that is named or else for this machine's.
# The result depends only on the commit and on the versions of Go and debhelper.
set -eu
source=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

# git archive fills in packaging/commit, for a tree that has no history.
if [ -e "$source/.git" ]; then
	COMMIT=$(git -C "$source" describe --always --dirty --abbrev=12 --exclude '*')
else
	COMMIT=$(cut -c -12 "$source/packaging/commit" | grep -x '[0-9a-f]*' || echo unknown)
fi
export COMMIT

[ $# != 0 ] || set -- "$(dpkg --print-architecture)"
for architecture; do
	mkdir "$work/$architecture"
	cp -r "$source/packaging/deb" "$work/$architecture/debian"
	ln -s "$source" "$work/$architecture/src"
	# Go needs no cross compiler, so the build dependencies are this machine's own.
	if ! (cd "$work/$architecture" && dpkg-checkbuilddeps &&
		dpkg-buildpackage --build=binary --host-arch "$architecture" --no-check-builddeps --no-sign --no-pre-clean) >"$work/log" 2>&1; then
		cat "$work/log" >&2
		exit 1
	fi
done
mkdir -p "$source/dist"
rm -f "$source"/dist/ramswap-*.deb
mv "$work"/*.deb "$source/dist"
ls "$source"/dist/ramswap-*.deb
