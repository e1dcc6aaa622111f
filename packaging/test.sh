#!/bin/sh
# Builds the last commit twice for both architectures, compares the packages, and runs each program's check.
set -eu
cd "$(dirname "$(readlink -f "$0")")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The second build differs in all that should not matter: its path, history, file times, umask, time zone, locale and Go's cache.
git clone -q . "$work/first"
"$work/first/packaging/build.sh" amd64 arm64 >/dev/null
(
	umask 077
	mkdir "$work/the second"
	git archive HEAD | tar -C "$work/the second" -x --no-same-permissions
	find "$work/the second" -exec touch -h -d 2001-01-01 {} +
	TZ=Pacific/Auckland LC_ALL=C.UTF-8 GOCACHE=$work/cache "$work/the second/packaging/build.sh" amd64 arm64 >/dev/null
)
diff -r "$work/first/dist" "$work/the second/dist"
(cd "$work/first/dist" && sha256sum ./*.deb)

# Each emulator refuses a program of another architecture.
for pair in amd64:qemu-x86_64 arm64:qemu-aarch64; do
	architecture=${pair%:*} emulator=${pair#*:}
	for side in target client; do
		root=$work/$side-$architecture
		dpkg-deb --extract "$work"/first/dist/ramswap-"$side"_*_"$architecture".deb "$root"
		"$emulator" "$root/usr/sbin/ramswap-$side" --version | grep -F "(commit $(git rev-parse --short=12 HEAD))"
		"$emulator" "$root/usr/sbin/ramswap-$side" check "$root/usr/share/doc/ramswap-$side/examples/$side.toml"
		zgrep -q soft_roce "$root/usr/share/man/man5/ramswap-$side.toml.5.gz"
	done
done
echo "Two builds are identical, and the programs run on amd64 and arm64."
