# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# For ./dev: installing what is missing, and building. Progress goes to stderr.
: "${root:?}"
# With -s, and with libtool told so too, make prints only what goes wrong.
MAKEFLAGS="-s -j$(nproc) V=1 LIBTOOLFLAGS=--silent"
# libtool starts once for each object, and does so faster in sh than in bash.
CONFIG_SHELL=/bin/sh
export MAKEFLAGS CONFIG_SHELL
# uv installs no bytecode, and without any, each import of PyTorch takes seconds longer.
unset PYTHONDONTWRITEBYTECODE

# need_packages NAMES...: each argument is one or more Debian packages.
need_packages() {
	if ! command -v apt-get >/dev/null; then
		echo "dev: no apt-get here, so assuming that the equivalents of these are installed: $*" >&2
		return
	fi
	missing=
	# shellcheck disable=SC2048
	for package in $*; do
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

# need_python NAME...: .venv, with each scripts/requirements-NAME.txt installed.
need_python() {
	venv=$root/.venv
	for name; do
		wanted=$root/scripts/requirements-$name.txt
		! cmp -s "$wanted" "$venv/requirements-$name.txt" || continue
		need_packages python3 python3-dev python3-venv ca-certificates
		echo "dev: installing the Python packages for $name into .venv" >&2
		[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
		# pip itself takes minutes to unpack PyTorch.
		[ -x "$venv/bin/uv" ] || "$venv/bin/pip" install -q uv >&2
		"$venv/bin/uv" pip install -q --no-cache --python "$venv/bin/python" -r "$wanted" >&2
		cp "$wanted" "$venv/requirements-$name.txt"
	done
}

# rclone, and .venv/conda with two S3 servers and a libcurl that is newer than Debian's.
need_servers() {
	need_packages openssl fuse3 rclone
	need_python remote
	[ ! -e "$root/.venv/conda/installed" ] || return 0
	echo "dev: installing MinIO, Garage and libcurl from conda-forge into .venv/conda" >&2
	if micromamba create -q -y -p "$(realpath "$root/.venv")/conda" --override-channels \
		-c conda-forge minio-server 'garage=2' 'libcurl>=8.19' >&2; then
		touch "$root/.venv/conda/installed"
	else
		echo "dev: that takes micromamba; going on, and skipping what needs them" >&2
	fi
}

# need_toolchain NAME PACKAGE...: .venv/NAME, with conda-forge's glibc 2.28 and these, in which
# PLATFORM stands for this machine's. Sets $toolchain, $sysroot and $toolchain_cc.
# shellcheck disable=SC2034 # for the caller
need_toolchain() {
	mkdir -p "$root/.venv"
	toolchain=$(realpath "$root/.venv")/$1
	shift
	sysroot=$toolchain/$(uname -m)-conda-linux-gnu/sysroot
	toolchain_cc=$toolchain/bin/$(uname -m)-conda-linux-gnu-gcc
	wanted=$(echo sysroot_PLATFORM=2.28 "$@" | sed "s/PLATFORM/linux-$(uname -m | sed s/x86_//)/g")
	[ "$(cat "$toolchain/installed" 2>/dev/null)" != "$wanted" ] || return 0
	echo "dev: installing $wanted from conda-forge into $toolchain" >&2
	# shellcheck disable=SC2086
	micromamba create -q -y -p "$toolchain" --override-channels -c conda-forge $wanted >&2
	# Licences are in micromamba's cache, which may be emptied.
	mkdir -p "$toolchain/licenses"
	for record in "$toolchain"/conda-meta/*.json; do
		licence=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")/info/licenses/LICENSE
		[ ! -f "$licence" ] || cp "$licence" "$toolchain/licenses/$(basename "${record%-*-*}")"
	done
	echo "$wanted" >"$toolchain/installed"
}

# Sets $jdk to JAVA_HOME if that is JDK 22 or later, or else to one in .venv/jdk, or to nothing.
need_jdk() {
	jdk=${JAVA_HOME:-}
	major=$("$jdk/bin/javac" -version 2>/dev/null | sed -n 's/^javac \([0-9]*\).*/\1/p')
	[ -z "$jdk" ] || [ "${major:-0}" -lt 22 ] || return 0
	mkdir -p "$root/.venv"
	prefix=$(realpath "$root/.venv")/jdk
	jdk=$prefix/lib/jvm
	[ ! -e "$prefix/installed" ] || return 0
	echo "dev: JAVA_HOME names no JDK 22 or later; installing 25 from conda-forge into .venv/jdk" >&2
	if micromamba create -q -y -p "$prefix" --override-channels -c conda-forge 'openjdk=25' >&2; then
		touch "$prefix/installed"
	else
		jdk=
	fi
}

# The benchmark goes on without a peer that does not install.
need_peers() {
	need_packages zstd
	peers="runai-model-streamer runai-model-streamer-s3 fastsafetensors ztensor flashpack zipnn"
	[ "$(cat "$root/.venv/peers" 2>/dev/null)" != "$peers litdata" ] || return 0
	for peer in $peers; do
		"$root/.venv/bin/pip" install -q "$peer" >&2 || echo "dev: going on without $peer" >&2
	done
	# It has many requirements, none of which may move what the other suites measure.
	"$root/.venv/bin/pip" list --format=freeze >"$root/.venv/installed.txt"
	"$root/.venv/bin/pip" install -q -c "$root/.venv/installed.txt" litdata >&2 ||
		echo "dev: going on without litdata" >&2
	echo "$peers litdata" >"$root/.venv/peers"
}

# configure_in FOLDER [ARGUMENT...]. A static library would have every file compiled twice.
configure_in() {
	folder=$1
	shift
	need_packages gcc libc6-dev make autoconf automake libtool pkg-config check liburing-dev \
		libcurl4-openssl-dev libisal-dev libjansson-dev libopenblas0-pthread libxxhash-dev \
		libzstd-dev zlib1g-dev
	[ -x "$root/configure" ] || (cd "$root" && autoreconf -i >/dev/null 2>&1) ||
		(cd "$root" && autoreconf -i)
	mkdir -p "$folder"
	# A relative source path keeps the build working when the checkout is moved.
	[ -f "$folder/Makefile" ] || (cd "$folder" &&
		"$(realpath --relative-to=. "$root")/configure" -q --disable-static ${CI:+--enable-werror} \
			"$@" >&2)
}

# build FOLDER [CONFIGURE ARGUMENT...]
build() {
	configure_in "$@"
	make -C "$1" >&2
}

# package_in FOLDER: makes FOLDER/python/lazytensor, for the Python of .venv.
package_in() {
	make -C "$1" PYTHON="$root/.venv/bin/python" python-package >&2
}
