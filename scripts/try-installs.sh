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
toolchain=$(realpath "$root/.venv")/portable

packages_of() {
	"$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

# The installed wheel again, on the loader and C library that its name promises.
try_on_old_glibc() {
	case $source in
	*manylinux_2_28*) ;;
	*) echo "SKIP: wheel-test: glibc 2.28: the wheel was built without micromamba" && return ;;
	esac
	libc=$(echo "$toolchain"/*/sysroot/lib64)
	set -- "$libc"/ld-linux-* --library-path "$libc"
	PYTHONPATH=$packages "$@" "$toolchain/bin/python" -B "$root/tests/install/old_glibc.py" "$@"
	echo "wheel-test: wheel: works on glibc 2.28"
}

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
	packages=$(packages_of "$kind/bin/python")
	[ "$kind" != wheel ] || try_on_old_glibc
	# PyTorch and transformers take minutes to install, so these are borrowed.
	packages_of "$root/.venv/bin/python" >"$packages/frameworks.pth"
	HF_HUB_DISABLE_PROGRESS_BARS=1 "$kind/bin/python" -I "$root/tests/install/pretrained.py"
	echo "wheel-test: $kind: installs and works"
done
