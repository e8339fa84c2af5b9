#!/bin/sh
# SPDX-License-Identifier: MIT
# rhel8-test.sh [VARIABLE=VALUE...]: make check in build/rhel8/, with conda-forge's builds of the
# versions that RHEL 8 has. Run by ./dev rhel8-test.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/scripts/setup.sh"
folder=$root/build/rhel8

if ! command -v micromamba >/dev/null; then
	echo "SKIP: rhel8-test: it takes micromamba" >&2
	exit 77
fi
need_toolchain rhel8 gcc_impl_PLATFORM=8.5 isa-l=2.30 jansson=2.14 libcurl=7.61 xxhash=0.8.2 \
	zstd=1.4.4 check libopenblas zlib
: "${toolchain:?}" "${sysroot:?}"
loader=$(echo "$sysroot"/lib64/ld-linux-*)
rpath_link=-Wl,-rpath-link,$toolchain/lib
# Each program names the old loader and C library, so that is what it runs on, as do its children.
# This build of ISA-L has no file for pkg-config.
build "$folder" --enable-werror CC="${toolchain_cc:?}" CFLAGS="-O2 -g1" NVCCFLAGS=-arch=compute_75 \
	PKG_CONFIG_LIBDIR="$toolchain/lib/pkgconfig" DEPS_CFLAGS="-I$toolchain/include" \
	DEPS_LIBS="-L$toolchain/lib -lisal -lzstd -ljansson" \
	LDFLAGS="-Wl,--dynamic-linker=$loader,--disable-new-dtags,-rpath,$sysroot/lib64 $rpath_link"
LD_TRACE_LOADED_OBJECTS=1 LD_LIBRARY_PATH=$folder/.libs "$folder/.libs/tensor-inspect" |
	grep -qF "libc.so.6 => $sysroot/"

make -C "$folder" tests/support/old-kernel
make -C "$folder" check LOG_COMPILER="$folder/tests/support/old-kernel" "$@"
