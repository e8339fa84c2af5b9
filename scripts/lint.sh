#!/bin/sh
# SPDX-License-Identifier: MIT
# Run by ./dev lint, once build/ is configured and the linters are installed.
set -eu
cd "$(dirname "$0")/.."

c_files() {
	find bench examples include lib tests tools -name "$1" | sort
}

c_files '*.[ch]' | xargs clang-format --dry-run --Werror

cuda=$(sed -n 's/^CUDA_CFLAGS = //p' build/Makefile)
left_out='^$'
if grep -q 'S\["CUDA_TRUE"\]="#"' build/config.status; then
	echo "lint: skipped clang-tidy on the CUDA code, as there is no cuda.h"
	left_out='cuda/cuda|cuda/driver|fake-cuda|gpu|test-device'
fi
c_files '*.c' | grep -Ev "$left_out" | xargs -P"$(nproc)" -I{} sh -c \
	"out=\$(clang-tidy --quiet {} -- -std=gnu11 -Wall -Wextra -Wno-unused-parameter \
		-include build/config.h -Iinclude -Ilib $cuda -DENGINE=LT_ENGINE_THREADS 2>&1) ||
		{ echo \"\$out\"; exit 1; }"

.venv/bin/ruff check -q
.venv/bin/ruff format -q --check
.venv/bin/mypy
mandoc -Tlint -Wwarning man/*.[137]
shellcheck -x dev .ci/run scripts/*.sh bench/*.sh tests/*.sh
echo "lint: clean"
