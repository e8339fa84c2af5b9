#!/bin/sh
# SPDX-License-Identifier: MIT
# Gathers build/gpu-kit/ from a finished build. Run by ./dev gpu-kit.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root/build"
kit=gpu-kit

if [ ! -e bench/gpu ]; then
	echo "gpu-kit: this build has no CUDA; install the toolkit's cuda.h, remove build/ and try again" >&2
	exit 1
fi
tests="test-device test-gpu-load test-gpu-compute test-gpu-matmul test-gpu-loader test-gpu-save"
tests="$tests test-gpu-quant test-gpu-streamer test-isa-avx512"
! grep -q "define HAVE_NCCL" config.h || tests="$tests test-gpu-comm test-gpu-comm-load"
tests="$tests test-gpu-streams test-gpu-allocator test-gpu-share test-gpu-peers test-gpu-dlpack"
for test in $tests; do
	make -s "tests/$test" >&2
done
rm -rf $kit
mkdir -p $kit/bin $kit/lib $kit/libc $kit/peers $kit/python
cp .libs/tensor-inspect bench/.libs/batches bench/.libs/gpu bench/.libs/ops bench/probe bench/sample $kit/bin
for test in $tests; do
	cp "tests/.libs/$test" $kit/bin
done
cp -L .libs/liblazytensor.so.0 $kit/lib
for name in batches ops ours peers race; do
	cp "$root/bench/$name.py" $kit/peers
done
cp "$root/bench/kit.sh" $kit/run

# The package, its tests for a real GPU, and pytest, which is all Python.
pack() {
	tar -ch --exclude=__pycache__ -C "$@" | tar -x -C $kit/python
}
pack python lazytensor
pack "$root" tests/cli/conftest.py tests/python/arrays.py tests/python/conftest.py \
	tests/python/test_real_gpu.py
pack "$(echo "$root"/.venv/lib/python3*/site-packages)" _pytest iniconfig packaging pluggy py.py \
	pygments pytest

# glibc goes apart, for hosts whose own is too old; with it, the parts that the driver links.
LD_LIBRARY_PATH=$kit/lib ldd $kit/bin/* | grep -o '[[:space:]]/[^ ]*' | sort -u | while read -r path; do
	case $path in
	*/liblazytensor*) ;;
	*/libc.so*) for part in libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1; do
		cp -L "${path%/*}/$part" $kit/libc
	done ;;
	*/ld-linux*) cp -L "$path" $kit/libc/ld.so ;;
	*/libm.so*) ;;
	*) cp -L "$path" $kit/lib ;;
	esac
done
strip --strip-debug $kit/bin/* $kit/lib/liblazytensor* $kit/python/lazytensor/*.so

size=$(du -sm $kit | cut -f1)
[ "$size" -lt 40 ] || { echo "gpu-kit: $size MiB is over the limit of 40" >&2; exit 1; }
echo "build/$kit ($size MiB): copy it to a GPU host and run $kit/run"
