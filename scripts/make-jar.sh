#!/bin/sh
# SPDX-License-Identifier: MIT
# Makes build/jvm/: the jar, its Javadoc, and a link to the JDK that was used. Run by ./dev jvm.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/scripts/setup.sh"
. "$root/scripts/portable.sh"
out=$root/build/jvm
rm -rf "$out"
need_jdk
if [ -z "$jdk" ]; then
	echo "dev: the jar takes JDK 22 or later: set JAVA_HOME to one, or install micromamba" >&2
	exit 77
fi
build_portable

# The JVM's name for this machine, under which Library.java looks.
native=$out/resources/org/lazytensor/Linux-$(uname -m | sed s/x86_64/amd64/)
gather_portable "$native"
(cd "$native" && printf '%s\n' liblazytensor.so.0 liblazytensor-*.so.* >files)
mkdir -p "$out/resources/META-INF"
mv "$native/licenses" "$out/resources/META-INF"
cp "$root/LICENSE" "$out/resources/META-INF"

cd "$root/java"
checks="--release 22 -Werror -Xdoclint:all,-missing"
# shellcheck disable=SC2086
"$jdk/bin/javac" $checks -Xlint:all -Xpkginfo:always -d "$out/classes" \
	src/main/java/org/lazytensor/*.java
# shellcheck disable=SC2086
"$jdk/bin/javadoc" $checks -quiet -notimestamp -sourcepath src/main/java -d "$out/javadoc" \
	org.lazytensor
echo "Automatic-Module-Name: org.lazytensor" >"$out/manifest"
"$jdk/bin/jar" --create --file "$out/lazytensor.jar" --manifest "$out/manifest" \
	-C "$out/classes" . -C "$out/resources" .
ln -s "$jdk" "$out/jdk"
echo "$out/lazytensor.jar"
