#!/bin/sh
# SPDX-License-Identifier: MIT
# Unpacks the GPU kit's peers into build/gpu-peers/, for each Python that a GPU host is likely to
# have. Run by ./dev gpu-kit. The kit goes on without a wheel that cannot be fetched.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
peers=$root/build/gpu-peers
wanted=$root/scripts/requirements-gpu-peers.txt
! cmp -s "$wanted" "$peers/versions.txt" || exit 0

echo "gpu-kit: fetching the peers' wheels" >&2
wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
rm -rf "$peers"
mkdir -p "$peers"
# With any wheel missing, versions.txt differs from what is wanted, and the next run tries again.
while read -r peer; do
	missing=
	for version in 3.11 3.12 3.13 3.14; do
		"$python" -m pip download -q --disable-pip-version-check --retries 1 --no-deps \
			--only-binary=:all: --python-version $version --platform manylinux_2_28_x86_64 \
			--platform manylinux_2_17_x86_64 -d "$wheels" "$peer" >&2 </dev/null ||
			missing="$missing $version"
	done
	[ -z "$missing" ] || echo "gpu-kit: going on without $peer for Python$missing" >&2
	echo "$peer${missing:+, but not for Python$missing}"
done <"$wanted" >"$wheels/versions.txt"

# Each Python's extension has a name of its own, so they share a folder. Most of one is debugging
# information.
for wheel in "$wheels"/*.whl; do
	[ ! -e "$wheel" ] || "$python" -m zipfile -e "$wheel" "$peers"
done
find "$peers" -name '*.so' -exec strip --strip-debug {} +
mv "$wheels/versions.txt" "$peers"
