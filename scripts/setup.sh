#!/bin/sh
# Installs the Debian packages that are named and missing, and puts a Go in $CACHE if the host's is too old.
# The Makefile sets CACHE, and has that Go on the PATH.
set -eu

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

missing=
for package; do
	if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
		missing="$missing $package"
	fi
done
if [ -n "$missing" ]; then
	echo "Installing$missing"
	as_root apt-get update -qq
	# shellcheck disable=SC2086 # a list of names
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null
fi

version=$(cd / && go env GOVERSION 2>/dev/null) || version=go0
if dpkg --compare-versions "${version#go}" lt 1.24; then
	echo "Unpacking Debian 13's Go into $CACHE/go"
	mkdir -p "$CACHE"
	as_root rm -rf "$CACHE/go" "$CACHE/go.new"
	as_root mmdebstrap --quiet --mode=root --variant=extract --skip=setup/mknod --include=golang-1.24-go \
		trixie "$CACHE/go.new" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
	as_root chown -R --reference="$CACHE" "$CACHE/go.new"
	mv "$CACHE/go.new" "$CACHE/go"
fi
