#!/bin/sh
# Builds both Debian packages into dist/.
set -eu
source=$(dirname "$(dirname "$(readlink -f "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/ramswap"
cp -r "$source/packaging/deb" "$work/ramswap/debian"
ln -s "$source" "$work/ramswap/src"
if ! (cd "$work/ramswap" && dpkg-buildpackage --build=binary --no-sign --no-pre-clean) >"$work/log" 2>&1; then
	cat "$work/log" >&2
	exit 1
fi
mkdir -p "$source/dist"
rm -f "$source"/dist/ramswap-*.deb
mv "$work"/*.deb "$source/dist"
ls "$source"/dist/ramswap-*.deb
