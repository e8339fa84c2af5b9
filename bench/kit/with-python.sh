#!/bin/sh
# SPDX-License-Identifier: MIT
# with-python ARGUMENT...: the host's python3, with the kit's package, pytest and peers.
kit=${0%/*}
export PYTHONPATH="$kit/python:$kit/python/tests:$kit/peers${PYTHONPATH:+:$PYTHONPATH}"
export PYTHONUNBUFFERED=1 BENCH_PROBE="$kit/bin/probe" BENCH_GROWTH=0
# On a host that needs our glibc, our libraries would only break Python's own modules.
[ -n "${KIT_OWN_LIBC:-}" ] || export LD_LIBRARY_PATH="$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec python3 "$@"
