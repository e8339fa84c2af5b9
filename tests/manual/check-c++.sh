#!/bin/sh
# SPDX-License-Identifier: MIT
# Compiles each C example of the README, the docs and the manual as standard C++20, and each public
# header by itself. given.hh declares what the examples take for granted.
set -eu
srcdir=${srcdir:-.}
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

"$srcdir/tests/manual/extract.sh" "$srcdir" "$tmp" all
echo '#include "given.hh"' >"$tmp/examples.cc"
for example in "$tmp"/*.inc; do
	name=$(basename "$example" .inc | tr '.-' '__')
	# One that defines functions has a brace in the first column.
	if grep -qx '{' "$example"; then
		printf 'namespace %s {\n#include "%s"\n}\n' "${name%_*}" "$example"
	else
		printf 'namespace %s {\nint %s()\n{\n#include "%s"\nreturn 0;\n}\n}\n' \
			"${name%_*}" "$name" "$example"
	fi
done >>"$tmp/examples.cc"

status=0
for compiler in g++ clang++; do
	if ! command -v $compiler >/dev/null; then
		echo "SKIP: $compiler is not installed"
		status=77
		continue
	fi
	set -- -fsyntax-only -pedantic-errors -Wall -Werror -I"$srcdir/include"
	$compiler -std=c++20 "$@" -Wno-unused -I"$srcdir/tests/manual" "$tmp/examples.cc"
	$compiler -std=c++20 "$@" -Wextra -x c++ "$srcdir"/include/lazytensor/*.h
done
exit $status
