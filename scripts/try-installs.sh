#!/bin/sh
# SPDX-License-Identifier: MIT
# try-installs.sh wheel|sdist|git...: each into a new environment. Run by ./dev wheel-test.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
unset LD_LIBRARY_PATH LT_BUILD PYTHONPATH
cd "$work"

for kind; do
	case $kind in
	wheel) source=$(ls "$root"/build/dist/*.whl) ;;
	sdist) source=$(ls "$root"/build/dist/*.tar.gz) ;;
	git) source=git+file://$root ;;
	*) echo "wheel-test: $kind is not wheel, sdist or git" >&2 && exit 2 ;;
	esac
	"$root/.venv/bin/python" -m venv "$kind"
	# pip would keep the wheel that it built, and use it for other sources of this version.
	"$kind/bin/pip" install -q --no-cache-dir --no-compile --disable-pip-version-check "$source"
	PATH=$work/$kind/bin:$PATH python -I "$root/tests/install/installed.py" "$kind"
	echo "wheel-test: $kind: installs and works"
done
