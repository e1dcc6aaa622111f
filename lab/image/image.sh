#!/bin/sh
# Prints the cached directory of a guest image, after building it if need be.
# Usage: image.sh SUITE [EXTRA]... [FILE.deb]...
# An EXTRA names a directory in extras/, and is cached as a layer on those before it.
# The directory holds disk.img, vmlinux and initrd.img. The guests' ssh key lies beside it.
set -eu
suite=$1
shift
here=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ramswap/lab

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo DEBIAN_MIRROR="${DEBIAN_MIRROR:-}" "$@"; fi
}
digest() { find -L "$@" -type f | sort | xargs -d '\n' cat | sha256sum | cut -c 1-8; }

mkdir -p "$cache"
exec 9>"$cache/$suite.lock"
flock 9
flock "$cache" sh -c "[ -f '$cache/id_ed25519' ] || ssh-keygen -q -t ed25519 -N '' -C lab -f '$cache/id_ed25519'"

layer=$cache/$suite-$(digest "$here/base.sh" "$here/initrd.sh" "$here/unpack.sh" "$here/files")
if [ ! -d "$layer" ]; then
	echo "Building the $suite guest image, once. This takes a few minutes." >&2
	as_root "$here/base.sh" "$suite" "$layer" >&2
fi
while [ $# != 0 ] && [ "${1%.deb}" = "$1" ]; do
	below=$layer
	layer=$below.$1-$(digest "$here/extras/$1" "$here/layer.sh")
	if [ ! -d "$layer" ]; then
		echo "Adding $1 to the $suite guest image, once." >&2
		as_root "$here/layer.sh" "$below" "$layer" "$here/extras/$1" >&2
	fi
	shift
done

image=$layer+$(digest "$here/layer.sh" "$here/trim.sh" "$@")
if [ ! -d "$image" ]; then
	# Those of earlier packages go, once no run can still be using them.
	find "$cache" -maxdepth 1 -name "$suite-*+*" -mmin +180 -exec rm -rf {} +
	as_root "$here/layer.sh" "$layer" "$image" "$@" >&2
fi
touch "$image"
echo "$image"
