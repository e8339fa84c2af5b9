#!/bin/sh
# SPDX-License-Identifier: MIT
# Run by ./dev lint, once build/ is configured and the linters are installed.
set -eu
cd "$(dirname "$0")/.."

c_files() {
	find bench examples include lib tests tools -name "$1" | sort
}

{ c_files '*.[ch]' && c_files '*.cu'; } | xargs clang-format --dry-run --Werror

cuda=$(sed -n 's/^CUDA_CFLAGS = //p' build/Makefile)
left_out='^$'
if grep -q 'S\["CUDA_TRUE"\]="#"' build/config.status; then
	echo "lint: skipped clang-tidy on the CUDA code, as there is no cuda.h"
	left_out='device/cuda/(cublas|cuda|driver)|fake-|bench/gpu|tests/.*gpu|test-device|feed-cuda'
fi

# tidy [FLAG...]: checks the files named on the input.
tidy() {
	xargs -P"$(nproc)" -I{} sh -c \
		"out=\$(clang-tidy --quiet {} -- -std=gnu11 -Wall -Wextra -Wno-unused-parameter \
			-include build/config.h -Iinclude -Ilib $cuda $* 2>&1) || { echo \"\$out\"; exit 1; }"
}

c_files '*.c' | grep -Ev "$left_out" | tidy -DENGINE=LT_ENGINE_THREADS -DISA=LT_ISA_AVX2
if [ "$(uname -m)" = x86_64 ]; then
	with_intrinsics=$(printf 'lib/compute/simd/%s\n' move.c quant.c usual.c)
	echo "$with_intrinsics" | tidy -DLT_BUILD_AVX2 -march=haswell
	echo "$with_intrinsics" | tidy -DLT_BUILD_AVX512 -march=skylake-avx512
fi

.venv/bin/ruff check -q
.venv/bin/ruff format -q --check
.venv/bin/mypy
mandoc -Tlint -Wwarning man/*.[1357]
shellcheck -x dev .ci/run scripts/*.sh bench/*.sh tests/*.sh
echo "lint: clean"
