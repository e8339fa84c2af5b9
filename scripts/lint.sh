#!/bin/sh
# SPDX-License-Identifier: MIT
# lint.sh [quick]: run by ./dev lint, once build/ is configured and the linters are installed.
set -eu
cd "$(dirname "$0")/.."

c_files() {
	find bench examples include lib python tests tools -name "$1" | sort
}

{ c_files '*.[ch]' && c_files '*.c[cu]'; } | xargs clang-format --dry-run --Werror

cuda=$(sed -n 's/^CUDA_CFLAGS = //p' build/Makefile)
left_out='^$'
if grep -q 'S\["CUDA_TRUE"\]="#"' build/config.status; then
	echo "lint: skipped clang-tidy on the CUDA code, as there is no cuda.h"
	left_out='cuda|driver|fake|gpu|nccl|ranks|test-device'
fi

# As system headers, Python's and MPI's own findings are not reported.
python=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))')
others="$cuda -isystem $python $(pkg-config --cflags-only-I mpi-c | sed 's/-I/-isystem /g')"
# The analyzer spends most of its time in the few functions whose paths never run out. With a
# limit it also finds what is not there, so a file that fails is checked again without one.
limit=${1:+-Xclang -analyzer-config -Xclang max-nodes=10000}

# tidy [FLAG...]: checks the files named on the input.
tidy() {
	check="clang-tidy --quiet {} -- -std=gnu11 -Wall -Wextra -Wno-unused-parameter \
		-include build/config.h -Iinclude -Ilib -Itools -Ibuild/tests/manual/examples $others $*"
	xargs -P"$(nproc)" -I{} sh -c \
		"${limit:+$check $limit >/dev/null 2>&1 ||} out=\$($check 2>&1) || { echo \"\$out\"; exit 1; }"
}

c_files '*.c' | grep -Ev "$left_out" | tidy -DENGINE=LT_ENGINE_THREADS -DISA=LT_ISA_AVX2
if [ "$(uname -m)" = x86_64 ]; then
	with_intrinsics=$(printf 'lib/compute/simd/%s\n' codes.c move.c quant.c series.c sum.c fused.c)
	echo "$with_intrinsics" | tidy -DLT_BUILD_AVX2 -march=haswell
	echo "$with_intrinsics" | tidy -DLT_BUILD_AVX512 -march=skylake-avx512
fi

# commands INTERPRETER: the examples' programs, which have no extension to tell it by.
commands() {
	find examples -name run -exec grep -l "^#!.*$1" {} + || true
}

commands python | xargs .venv/bin/ruff check -q .
commands python | xargs .venv/bin/ruff format -q --check .
.venv/bin/mypy
commands python | xargs -r -n1 .venv/bin/mypy
mandoc -Tlint man/*.[1357]
{ commands 'sh$' && find bench examples python scripts tests -name '*.sh'; } |
	xargs shellcheck -x dev .ci/run tools/completion/*
echo "lint: clean"
