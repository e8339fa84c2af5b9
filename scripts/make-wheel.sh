#!/bin/sh
# SPDX-License-Identifier: MIT
# Makes build/dist/: an sdist, and a wheel of the finished build. Run by ./dev wheel.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$root/.venv/bin:$PATH
cd "$root"
# Files that setuptools has once listed or copied would stay in what it packs.
rm -rf build/dist build/setuptools python/*.egg-info
work=build/setuptools/repair

LT_BUILD=build python -m build -q --no-isolation --sdist --wheel -o $work
# This copies in the libraries, and names the oldest glibc that the wheel can run on.
auditwheel repair -w $work/repaired $work/*.whl 2>$work/log || { cat $work/log >&2 && exit 1; }
wheel unpack -d $work/unpacked $work/repaired/*.whl >/dev/null
for library in "$work"/unpacked/*/lazytensor.libs/*; do
	name=$(basename "$library" | cut -d- -f1)
	cp "/usr/share/doc/$name-dev/copyright" "$(echo "$work"/unpacked/*/*.dist-info)/licenses/$name"
done
mkdir build/dist
wheel pack -d build/dist $work/unpacked/* >/dev/null
mv $work/*.tar.gz build/dist
ls build/dist/*
