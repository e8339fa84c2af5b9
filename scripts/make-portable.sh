#!/bin/sh
# SPDX-License-Identifier: MIT
# Makes build/portable/native/, which needs nothing of a host but glibc. Run by ./dev portable.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/scripts/setup.sh"
. "$root/scripts/portable.sh"

build_portable
gather_portable "$root/build/portable/native"
echo "$root/build/portable/native"
