# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# For ./dev, after setup.sh: the library for other machines, which the wheel and the jar carry.
: "${root:?}"

# Builds the library for glibc 2.28, or without micromamba, for this machine's. Sets $portable to
# the build's folder, and $toolchain to where its libraries are, or to nothing for the system's.
build_portable() {
	need_python wheel
	if ! command -v micromamba >/dev/null; then
		echo "dev: there is no micromamba, so this is built for $(getconf GNU_LIBC_VERSION), not for 2.28" >&2
		portable=$root/build toolchain=
		configure_in "$portable"
	else
		portable=$root/build/portable
		# This Python runs on glibc 2.28, to try the wheel there.
		need_toolchain portable gcc_impl_PLATFORM=12 isa-l jansson liburing xxhash zstd \
			"python=$("$root/.venv/bin/python" -c 'import sys; print(*sys.version_info[:2], sep=".")')"
		# Debian has some headers of Python, CUDA and NCCL in /usr/include.
		configure_in "$portable" --with-liburing CC="${toolchain_cc:?}" CFLAGS=-O2 \
			CPPFLAGS="-idirafter /usr/include" LDFLAGS="-Wl,-rpath-link,$toolchain/lib" \
			PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR="$toolchain/lib/pkgconfig"
	fi
	make -C "$portable" liblazytensor.la >&2
}

# copy_licences FOLDER: those of the libraries that are carried, and of xxHash, which is compiled in.
copy_licences() {
	for pair in isal:isa-l jansson:jansson uring:liburing xxhash:xxhash zstd:zstd; do
		licence=/usr/share/doc/lib${pair%:*}-dev/copyright
		[ -z "$toolchain" ] || licence=$toolchain/licenses/${pair#*:}
		cp "$licence" "$1/lib${pair%:*}"
	done
}

# gather_portable FOLDER: the library, and beside it all that it needs but glibc. Those get new
# names, so that the loader does not take another version that the process has for one of them.
gather_portable() {
	rm -rf "$1"
	mkdir -p "$1/licenses"
	copy_licences "$1/licenses"
	library=$1/liblazytensor.so.0 patchelf=$root/.venv/bin/patchelf
	strip --strip-debug -o "$library" "$portable/.libs/liblazytensor.so.0"
	ldd "$library" | awk '$1 ~ /^lib(isal|jansson|uring|zstd)\./ { print $1, $3 }' |
		while read -r name path; do
			copy=liblazytensor-${name#lib}
			cp "$path" "$1/$copy"
			"$patchelf" --set-soname "$copy" "$1/$copy"
			"$patchelf" --replace-needed "$name" "$copy" "$library"
		done
	# shellcheck disable=SC2016 # the loader's variable
	"$patchelf" --force-rpath --set-rpath '$ORIGIN' "$library"
	if "$patchelf" --print-needed "$1"/*.so* |
		grep -Ev '^(liblazytensor-|ld-linux|lib(c|dl|m|pthread|rt)\.so)'; then
		echo "dev: the library needs those too, and $1 lacks them" >&2
		return 1
	fi
}
