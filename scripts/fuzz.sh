#!/bin/sh
# SPDX-License-Identifier: MIT
# fuzz.sh [SECONDS] [TARGET...]: run by ./dev fuzz, once build/fuzz is built.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root/build/fuzz"

# A timed run goes on from the inputs that earlier ones kept.
case ${1:-} in
[0-9]*)
	corpus=corpus budget=-max_total_time=$1
	shift
	;;
*)
	corpus=short budget="-seed=1 -runs=2000"
	rm -rf short
	;;
esac
known=$(env -u LT_FUZZ_TARGET tests/fuzz/fuzz)
for target; do
	echo "$known" | grep -qxF -- "$target" && continue
	printf 'fuzz: there is no target %s; there are:\n%s\n' "$target" "$known" >&2
	exit 2
done
# shellcheck disable=SC2086
[ $# -gt 0 ] || set -- $known

"$root/.venv/bin/python" "$root/tests/fuzz/seeds.py" "$corpus" "$@"
mkdir -p found
[ ! -w /dev/shm ] || export TMPDIR=/dev/shm
export ASAN_OPTIONS=handle_abort=1:quarantine_size_mb=16 UBSAN_OPTIONS=print_stacktrace=1
# The largest allocation that a small file can ask for is zstd's window of 128 MiB.
export options="$budget -max_len=8192 -malloc_limit_mb=140 -rss_limit_mb=1024 -timeout=30 -reload=0"

# shellcheck disable=SC2016 # the inner shell expands them
printf '%s\n' "$@" | xargs -P"$(nproc)" -n1 sh -c '
	if LT_FUZZ_TARGET=$1 tests/fuzz/fuzz $options -artifact_prefix="found/$1-" "$0/$1" 2>"$1.log"; then
		echo "fuzz: $1: $(tail -n1 "$1.log")"
	else
		grep -v "^#[0-9]" "$1.log"
		echo "fuzz: $1 FAILED; to repeat: cd $PWD; LT_FUZZ_TARGET=$1 tests/fuzz/fuzz found/$1-*"
		exit 1
	fi' "$corpus"
