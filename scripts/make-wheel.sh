#!/bin/sh
# SPDX-License-Identifier: MIT
# Makes build/dist/: an sdist, and a wheel of the portable build. Run by ./dev wheel.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/scripts/setup.sh"
. "$root/scripts/portable.sh"
build_portable
PATH=$root/.venv/bin:$PATH
cd "$root"
# Files that setuptools has once listed or copied would stay in what it packs.
rm -rf build/dist build/setuptools python/*.egg-info
work=build/setuptools/repair

LT_BUILD=$portable python -m build -q --no-isolation --sdist --wheel -o $work
# This copies in the libraries. It fails if they need a newer glibc than the one that it is told,
# and if it is told none, names the oldest that will do.
AUDITWHEEL_LD_LIBRARY_PATH=${toolchain:+$toolchain/lib} auditwheel repair -w $work/repaired \
	${toolchain:+--only-plat --plat "manylinux_2_28_$(uname -m)"} $work/*.whl 2>$work/log ||
	{ cat $work/log >&2 && exit 1; }
wheel unpack -d $work/unpacked $work/repaired/*.whl >/dev/null
copy_licences "$(echo "$work"/unpacked/*/*.dist-info)/licenses"
mkdir build/dist
wheel pack -d build/dist $work/unpacked/* >/dev/null
mv $work/*.tar.gz build/dist
ls build/dist/*
