#!/bin/sh
# Runs Debian's promtool. It is unpacked and not installed, since Debian 12's comes with a server that would start.
set -eu
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ramswap

if [ ! -x "$cache/promtool" ]; then
	echo "Unpacking Debian's promtool into $cache" >&2
	mkdir -p "$cache"
	(
		work=$(mktemp -d "$cache/promtool.XXXXXX")
		trap 'rm -rf "$work"' EXIT
		cd "$work"
		# Package lists of our own need no root, and are never out of date.
		mkdir -p lists/partial
		set -- -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)"
		apt-get "$@" update
		apt-get "$@" download promtool 2>/dev/null || apt-get "$@" download prometheus
		dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
		mv usr/bin/promtool "$cache"
	) >&2
fi
exec "$cache/promtool" "$@"
