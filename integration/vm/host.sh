# shellcheck shell=bash
# What the scripts that boot a machine share. Sets work, a directory that is removed at exit, and cache.
set -Eeuo pipefail

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() { say "$@"; exit 125; }

work=$(mktemp -d) vm=
trap 'if [[ $vm ]]; then kill "$vm"; wait; fi; rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP
trap 'die "failed at line $LINENO"' ERR

cache=${XDG_CACHE_HOME:-$HOME/.cache}/${0##*/}
mkdir -p "$cache"

# unpack ARCH DIR PACKAGE...: Debian's packages for that processor, as plain files.
# apt gets a state of its own, so nothing is installed on this machine and no service starts.
unpack() {
	local state=$work/apt-$1 package real
	local options=(
		-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o APT::Sandbox::User=root
		-o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null
		-o "Dir::Cache=$state" -o Dir::Cache::pkgcache=packages.bin
	)
	if [[ ! -d $state ]]; then
		mkdir -p "$state/lists/partial"
		# A source that is not Debian's may fail, and is not needed.
		apt-get "${options[@]}" update >&2 || true
	fi
	for package in "${@:3}"; do
		real=
		if [[ $package == linux-image-* ]]; then
			real=$(apt-cache "${options[@]}" depends "$package" | awk '/Depends: linux-image-/ {print $2}')
		fi
		(cd "$state" && apt-get "${options[@]}" download "${real:-$package}" >&2)
		dpkg -x "$state"/*.deb "$2"
		rm "$state"/*.deb
	done
}

# pack_initrd: $work/initrd becomes $work/initrd.cpio.
pack_initrd() {
	chmod 755 "$work/initrd" "$work/initrd/init"
	(cd "$work/initrd" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd.cpio"
}

# boot SECONDS QEMU [ARG...]: starts an offline machine in the background, and sets vm.
boot() {
	timeout -k 5 "$@" -nodefaults -no-user-config -nic none -display none -no-reboot \
		-accel tcg,thread=multi -serial "file:$work/console" -initrd "$work/initrd.cpio" </dev/null >&2 &
	vm=$!
}

# await_machine: waits for it and for the other children, and sets rc to qemu's status.
await_machine() {
	rc=0
	wait "$vm" || rc=$?
	vm=
	wait
}

# finish STATUS: exits with the guest's status, which is empty if it gave none.
finish() {
	[[ -z $1 ]] || exit "$1"
	((rc != 124)) || { say "timed out"; exit 124; }
	die "the machine stopped before the command finished (qemu status $rc)"
}
