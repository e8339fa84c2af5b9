#!/bin/sh
# SPDX-License-Identifier: MIT
# Builds for aarch64 in build/aarch64/, and runs the C tests under qemu-user. Run by ./dev cross-test.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/scripts/setup.sh"
folder=$root/build/aarch64
sysroot=$folder/sysroot
libs=$sysroot/usr/lib/aarch64-linux-gnu

# The libraries are unpacked, not installed, so the host's packages stay as they are.
fetch_libraries() {
	mkdir -p "$folder/apt/lists/partial" "$sysroot"
	cd "$folder/apt"
	set -- -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$PWD" \
		-o Dir::State::status=/dev/null -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)"
	apt-get "$@" update
	apt-get "$@" download check libsubunit-dev libsubunit0 libisal-dev libisal2 libjansson-dev \
		libjansson4 liburing-dev liburing2 libxxhash-dev libxxhash0 libzstd-dev libzstd1 \
		zlib1g-dev zlib1g libopenblas0-pthread libgfortran5 libcurl4-openssl-dev
	for package in *.deb; do
		dpkg -x "$package" "$sysroot"
	done
	mv "$sysroot"/lib/aarch64-linux-gnu/* "$libs"/openblas-pthread/* "$libs"
	ln -sf libz.so.1 "$libs/libz.so"
}

need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
[ -e "$libs/libz.so" ] || (fetch_libraries)
export PKG_CONFIG_SYSROOT_DIR="$sysroot" PKG_CONFIG_LIBDIR="$libs/pkgconfig"
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_SET_ENV="LD_LIBRARY_PATH=$libs"
# With no shared library, the tests are programs and not libtool's scripts.
build "$folder" --host=aarch64-linux-gnu --enable-static --disable-shared --enable-werror \
	--without-cuda \
	CPPFLAGS="-isystem $sysroot/usr/include -isystem $sysroot/usr/include/aarch64-linux-gnu" \
	LDFLAGS="-Wl,-rpath-link,$libs"

# leave_out REASON TEST...
leave_out() {
	reason=$1
	shift
	for test; do
		echo "SKIP: tests/$test: under qemu-user, $reason"
		left_out="${left_out:-} tests/$test"
	done
}

leave_out "there is no seccomp" api/base/test-base api/tensor/test-view api/store/test-writer \
	api/dataset/test-loader-damage
leave_out "a fork of a process with threads crashes" api/io/test-pin \
	api/dataset/test-loader-limits api/dataset/test-mix api/dataset/test-stack \
	api/base/test-process faults/test-fork api/store/test-save-users
leave_out "mincore() and madvise() are not the kernel's" api/load/test-cold-threads \
	api/load/test-slice-threads api/io/test-sums-threads api/dataset/test-loader-threads \
	api/streamer/test-streamer-process api/base/test-limits api/format/test-dcp \
	api/load/test-mapped
leave_out "the emulator's memory counts as the test's" api/store/test-save-process
make -C "$folder" check LOG_COMPILER=qemu-aarch64 \
	TESTS="\$(filter-out $left_out,\$(check_PROGRAMS))"
