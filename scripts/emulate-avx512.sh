#!/bin/sh
# SPDX-License-Identifier: MIT
# Runs test-isa-avx512 on a CPU without AVX-512, by booting Linux in Bochs: QEMU and valgrind
# do not emulate those instructions. Needs Debian 12 or later, with cpio, mtools and syslinux.
# BOCHS_CPU names another of Bochs's CPU models, and BOCHS_TIMEOUT is in seconds.
set -eu

die() {
	echo "emulate-avx512: $*" >&2
	exit 1
}

# Runs an apt program on Debian 13's packages, leaving the system's own state alone.
trixie() {
	"$@" -qq -o Dir::State="$PWD" -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD" \
		-o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=-
}

# Debian 12's Bochs 2.7 will not do: its VCVTPS2PH, VCVTTPD2UQQ and VCVTUQQ2PD give wrong results.
unpack_packages() (
	rm -rf apt
	mkdir -p apt/lists/partial apt/archives/partial
	cd apt
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	[ -n "$mirror" ] || die "apt knows no Debian mirror; run apt-get update"
	echo "deb $mirror trixie main" >sources.list
	: >status
	trixie apt-get update
	trixie apt-get install --download-only --no-install-recommends \
		bochs-term bochs bochsbios vgabios busybox-static
	trixie apt-get download \
		"$(trixie apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: //p')"
	for package in archives/*.deb ./*.deb; do
		dpkg-deb -x "$package" unpacked
	done
	mv unpacked ../debian
)

[ $# -eq 1 ] || die "usage: $0 BUILD_FOLDER"
for tool in cpio mcopy syslinux; do
	command -v $tool >/dev/null || die "$tool is missing; install cpio, mtools and syslinux"
done
build=$(cd "$1" && pwd)
cpu=${BOCHS_CPU:-corei7_skylake_x}
make -s -C "$build" tests/api/compute/test-isa-avx512 >&2
program=$build/tests/api/compute/.libs/test-isa-avx512
[ -e "$program" ] || program=$build/tests/api/compute/test-isa-avx512

mkdir -p "$build/bochs"
cd "$build/bochs"
[ -d debian ] || unpack_packages
rm -rf apt root disk disk.lock ./*.log

mkdir -p root/lib root/lib64 root/tmp
cp "$program" debian/usr/bin/busybox root
cp /lib64/ld-linux-x86-64.so.2 root/lib64
LD_LIBRARY_PATH=$build/.libs ldd "$program" | awk '$2 == "=>" { print $3 }' | xargs cp -t root/lib
cat >root/init <<'END'
#!/busybox sh
LD_LIBRARY_PATH=/lib CK_TIMEOUT_MULTIPLIER=0 /test-isa-avx512
echo "exit status $?"
/busybox sleep 1 # for the serial port to drain
/busybox poweroff -f
END
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) >initrd

cat >syslinux.cfg <<END
default linux
label linux
kernel vmlinuz
append initrd=initrd console=ttyS0,115200 loglevel=1 mitigations=off cryptomgr.notests
END
mformat -C -i disk -t 256 -h 16 -s 63 ::
mcopy -i disk debian/boot/vmlinuz-* ::vmlinuz
mcopy -i disk syslinux.cfg initrd ::
syslinux --install disk

cat >bochsrc <<END
cpu: model=$cpu, ips=200000000, reset_on_triple_fault=0
memory: guest=512, host=512
romimage: file=debian/usr/share/bochs/BIOS-bochs-latest
vgaromimage: file=debian/usr/share/vgabios/vgabios.bin
ata0-master: type=disk, path=disk, cylinders=256, heads=16, spt=63
ata1: enabled=0
boot: disk
com1: enabled=1, mode=file, dev=serial.log
display_library: term
sound: driver=dummy
speaker: enabled=0
log: bochs.log
panic: action=fatal
END
: >serial.log
libs=$PWD/debian/usr/lib/x86_64-linux-gnu
TERM=vt100 LTDL_LIBRARY_PATH=$libs/bochs/plugins timeout -s KILL "${BOCHS_TIMEOUT:-900}" \
	"$libs/ld-linux-x86-64.so.2" --library-path "$libs:$libs/pulseaudio" \
	debian/usr/bin/bochs-bin -q -f bochsrc </dev/null >screen.log 2>&1 &
trap 'kill -KILL -$!; exit 1' HUP INT TERM # Bochs outlives gentler signals
wait $! || true # it takes a power-off for a panic

tr -d '\r' <serial.log
if ! grep -q '^100%: Checks: [1-9]' serial.log || ! grep -q '^exit status 0' serial.log; then
	die "the test did not pass on $cpu; the logs are in $PWD"
fi
echo "emulate-avx512: passed on $cpu"
