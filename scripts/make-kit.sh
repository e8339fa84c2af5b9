#!/bin/sh
# SPDX-License-Identifier: MIT
# make-kit.sh [FOLDER]: gathers a finished build into FOLDER/gpu-kit/, or build/gpu-kit/.
# Run by ./dev gpu-kit. It needs no network, and carries the peers if fetch-peers.sh has got them.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
kit=$(realpath -m "${1:-$root/build}/gpu-kit")
cd "$root/build"

if [ ! -e bench/gpu ]; then
	echo "gpu-kit: this build has no CUDA; install the toolkit's cuda.h, remove build/ and try again" >&2
	exit 1
fi
grep -q '^NVCCFLAGS = .*sm_' Makefile ||
	echo "gpu-kit: warning: this build has no machine code for any GPU, so its kernels will not be a release's; configure build/ again without NVCCFLAGS" >&2
rm -rf "$kit"
mkdir -p "$kit/bench" "$kit/bin" "$kit/lib" "$kit/libc" "$kit/peers" "$kit/python" "$kit/scripts"
cp .libs/tensor-inspect bench/.libs/batches bench/.libs/driver-probe bench/.libs/gpu \
	bench/.libs/ops bench/limit bench/probe bench/sample "$kit/bin"
cp -L .libs/liblazytensor.so.0 "$kit/lib"
for name in batches gpu_check gpu_loaders ops peers race; do
	cp "$root/bench/$name.py" "$kit/bench"
done
cp "$root"/bench/kit/* "$kit/scripts"
for name in ours run with-python; do
	mv "$kit/scripts/$name.sh" "$kit/$name"
done
if [ -e gpu-peers/versions.txt ]; then
	cp -R gpu-peers/. "$kit/peers"
else
	echo none >"$kit/peers/versions.txt"
fi

# tests.txt has a line for each run of a program. One that this build lacks shows as skipped.
# shellcheck disable=SC2016 # make's variable
buildable=" $(make -s --eval 'listed: ; @echo $(check_PROGRAMS)' listed | tail -n 1) "
for source in "$root"/tests/api/gpu/test-*.c "$root"/tests/api/comm/test-*.c \
	"$root/tests/api/compute/test-isa-avx512"; do
	test=$(basename "$source" .c)
	folder=$(dirname "${source#"$root"/}")
	case $buildable in *" $folder/$test "*)
		make -s "$folder/$test" >&2
		cp "$folder/.libs/$test" "$kit/bin"
		;;
	esac
	if grep -qs require_ranks "$source"; then
		printf '%s %s\n' "$test" 1 "$test" 2 "$test" 8
	else
		echo "$test"
	fi
done >"$kit/tests.txt"

# The package, its tests for a real GPU, and pytest, which is all Python.
pack() {
	tar -ch --exclude=__pycache__ -C "$@" | tar -x -C "$kit/python"
}
pack python lazytensor
pack "$root" tests/cli/conftest.py tests/python/arrays.py tests/python/conftest.py \
	tests/python/test_real_gpu.py
pack "$(echo "$root"/.venv/lib/python3*/site-packages)" _pytest iniconfig packaging pluggy py.py \
	pygments pytest

# glibc goes apart, for hosts whose own is too old; with it, the parts that the driver links.
LD_LIBRARY_PATH="$kit/lib" ldd "$kit/bin/"* | grep -o '[[:space:]]/[^ ]*' | sort -u | while read -r path; do
	case $path in
	*/liblazytensor*) ;;
	*/libc.so*) for part in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1; do
		cp -L "${path%/*}/$part" "$kit/libc"
	done ;;
	*/ld-linux*) cp -L "$path" "$kit/libc/ld.so" ;;
	*/libm.so*) ;;
	*) cp -L "$path" "$kit/lib" ;;
	esac
done
strip --strip-debug "$kit/bin/"* "$kit/lib/liblazytensor"* "$kit/python/lazytensor/"*.so

size=$(du -sm "$kit" | cut -f1)
[ "$size" -lt 40 ] || { echo "gpu-kit: $size MiB is over the limit of 40" >&2; exit 1; }
echo "$kit ($size MiB): copy it to a GPU host and run gpu-kit/run"
