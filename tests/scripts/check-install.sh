#!/bin/sh
# SPDX-License-Identifier: MIT
# check-install.sh PKGCONFIGDIR BINDIR: builds a C and a C++ program against the installed library,
# outside the sources and through pkg-config alone, and has them load a model. For make installcheck.
# shellcheck disable=SC2046,SC2086 # flags are lists of words
set -eu
export PKG_CONFIG_PATH="$1${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
tool=$2/tensor-inspect
libdir=$(pkg-config --variable=libdir lazytensor)
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
cp "${srcdir:-.}/examples/load-model.c" "${srcdir:-.}/tests/install/installed.cc" "$tmp"
cd "$tmp"

printf '\070\0\0\0\0\0\0\0%-56s\1\2\3' '{"w":{"dtype":"U8","shape":[3],"data_offsets":[0,3]}}' >model
LD_LIBRARY_PATH=$libdir "$tool" model | grep -q U8

# try KIND LIBS
try() {
	flags="-Wall -Wextra -Werror -Wno-missing-field-initializers $(pkg-config --cflags lazytensor)"
	${CC:-cc} -std=c11 -pedantic $flags load-model.c $2 -o c
	${CXX:-c++} -std=c++11 -pedantic $flags installed.cc $2 -o c++
	for program in c c++; do
		if objdump -p $program | grep -q 'NEEDED.*lazytensor'; then linked=shared; else linked=static; fi
		[ $linked = "$1" ]
		LD_LIBRARY_PATH=$libdir ./$program model >$program.txt
	done
	grep -q '^w: U8, 3 bytes' c.txt
	grep -qx '1 2 3' c++.txt
	echo "PASS: C and C++ programs, with the $1 library"
}

if [ -e "$libdir/liblazytensor.so" ]; then
	try shared "$(pkg-config --libs lazytensor)"
else
	echo "SKIP: the shared library is not installed"
fi
# Only this library is linked statically, as Debian has no archive of ISA-L.
if [ -e "$libdir/liblazytensor.a" ]; then
	try static "$(pkg-config --libs --static lazytensor | sed 's/-llazytensor/-l:liblazytensor.a/')"
else
	echo "SKIP: the static library is not installed"
fi
