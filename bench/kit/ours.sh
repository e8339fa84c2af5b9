#!/bin/sh
# SPDX-License-Identifier: MIT
# ours PROGRAM [ARGUMENT...]: runs one of the kit's programs, with the kit's libraries.
kit=${0%/*}
program=$kit/bin/$1
libraries=$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
# limit needs none, and starts the host's programs, which must not get ours.
[ "$1" = limit ] || export LD_LIBRARY_PATH="$libraries"
shift
[ -n "${KIT_OWN_LIBC:-}" ] || exec "$program" "$@"
exec "$kit/libc/ld.so" --library-path "$kit/libc:$libraries" "$program" "$@"
