# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# For ./dev: installing what is missing, and building. Progress goes to stderr.
: "${root:?}"
# With -s, and with libtool told so too, make prints only what goes wrong.
MAKEFLAGS="-s -j$(nproc) V=1 LIBTOOLFLAGS=--silent"
export MAKEFLAGS

need_packages() {
	if ! command -v apt-get >/dev/null; then
		echo "dev: no apt-get here, so assuming that the equivalents of these are installed: $*" >&2
		return
	fi
	missing=
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
			missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	echo "dev: installing$missing" >&2
	sudo=
	[ "$(id -u)" -eq 0 ] || sudo=sudo
	$sudo apt-get -qq update >&2
	# shellcheck disable=SC2086
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $missing >/dev/null
}

# need_venv NAME: .venv/NAME, with scripts/requirements-NAME.txt installed.
need_venv() {
	venv=$root/.venv/$1
	wanted=$root/scripts/requirements-$1.txt
	cmp -s "$wanted" "$venv/requirements.txt" && return
	need_packages python3 python3-venv ca-certificates
	echo "dev: installing Python packages into .venv/$1" >&2
	python3 -m venv "$venv"
	"$venv/bin/pip" install -q -r "$wanted" >&2
	if [ "$1" = bench ]; then
		for peer in runai-model-streamer fastsafetensors ztensor flashpack; do
			"$venv/bin/pip" install -q "$peer" >&2 || echo "dev: going on without $peer" >&2
		done
	fi
	cp "$wanted" "$venv/requirements.txt"
}

# build FOLDER [CONFIGURE ARGUMENT...]
build() {
	folder=$1
	shift
	need_packages gcc libc6-dev make autoconf automake libtool pkg-config check liburing-dev \
		libisal-dev libjansson-dev libxxhash-dev libzstd-dev zlib1g-dev
	[ -x "$root/configure" ] || (cd "$root" && autoreconf -i >/dev/null 2>&1) ||
		(cd "$root" && autoreconf -i)
	mkdir -p "$folder"
	# A relative source path keeps the build working when the checkout is moved.
	[ -f "$folder/Makefile" ] || (cd "$folder" &&
		"$(realpath --relative-to=. "$root")/configure" -q ${CI:+--enable-werror} "$@" >&2)
	make -C "$folder" >&2
}
