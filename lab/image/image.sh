#!/bin/sh
# Prints the cached directory of a guest image, after building it if need be.
# Usage: image.sh SUITE [PACKAGE | FILE.deb]...
# The directory holds disk.img, vmlinuz and initrd.img. The guests' ssh key lies beside it.
set -eu
suite=$1
shift
here=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ramswap/lab

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo DEBIAN_MIRROR="${DEBIAN_MIRROR:-}" "$@"; fi
}
digest() { cat "$@" | sha256sum | cut -c 1-12; }

mkdir -p "$cache"
exec 9>"$cache/$suite.lock"
flock 9
flock "$cache" sh -c "[ -f '$cache/id_ed25519' ] || ssh-keygen -q -t ed25519 -N '' -C lab -f '$cache/id_ed25519'"

base=$cache/$suite-$(find "$here/base.sh" "$here/files" -type f | sort | xargs -d '\n' cat | digest)
if [ ! -d "$base" ]; then
	echo "Building the $suite guest image, once. This takes a few minutes." >&2
	as_root "$here/base.sh" "$suite" "$base" >&2
fi
if [ $# = 0 ]; then
	echo "$base"
	exit
fi

describe() {
	for package; do
		case $package in
		*.deb) cat "$package" ;;
		*) echo "$package" ;;
		esac
	done
}
installed=$base+$(describe "$@" | digest - "$here/install.sh")
if [ ! -f "$installed/disk.img" ]; then
	# Those of earlier packages go, once no run can still be using them.
	find "$cache" -maxdepth 1 -name "$suite-*+*" -mmin +180 -exec rm -rf {} +
	rm -rf "$installed"
	mkdir "$installed"
	ln -s "$base/vmlinuz" "$base/initrd.img" "$installed"
	as_root "$here/install.sh" "$base" "$installed/disk.img" "$@" >&2
fi
echo "$installed"
