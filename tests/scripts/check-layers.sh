#!/bin/sh
# SPDX-License-Identifier: MIT
# Fails when an #include breaks the order of folders in docs/architecture.md, or when code outside
# lib/io/local/ knows of local files.
set -eu
cd "${srcdir:-.}"

layers=$(sed -n '/^## Layers/,/^## /s/^| .\([a-z]*\)\/. |.*/\1/p' docs/architecture.md | tr '\n' ' ')
# The calls that take a path or a file's descriptor. base/ uses some, for control groups and fork.
file_calls='open|openat|fopen|opendir|scandir|glob|f?stat|lstat|fstatat|statx|f?access(at)?|readlink'
file_calls="$file_calls|realpath|getcwd|rename(at2?)?|(un)?link(at)?|mkdir|rmdir|flock|fcntl|lseek"
file_calls="$file_calls|p(read|write)(v2?)?|f(data)?sync|ftruncate|posix_fadvise|mincore"

# shellcheck disable=SC2016 # awk's own variables
find lib tools examples bench python include \( -name '*.[ch]' -o -name '*.cu' \) -exec awk \
	-v layers="$layers" -v file_call="[^a-z_.>*](${file_calls})[(]" '
function fail(why) { print "FAIL: " FILENAME ": " why; status = 1 }
BEGIN { for (i = split(layers, names, " "); i; i--) depth[names[i]] = i }
FNR == 1 {
	split(FILENAME, path, "/")
	own = path[1] == "lib" ? path[2] : ""
	if (own && !(own in depth))
		fail("docs/architecture.md has no layer " own "/")
}
FILENAME !~ /^lib\/io\/local\// && (/lt_disk/ || /^#[ \t]*include "io\/local\//) {
	fail("line " FNR " reaches into io/local/")
}
own && own != "base" && own != "io" && !/^[ \t]*\/?\*/ && !/"\/proc\// && $0 ~ file_call {
	fail("line " FNR " makes a system call on a file, which is for a scheme to do")
}
/^#[ \t]*include "/ {
	split($0, quoted, "\"")
	if (split(quoted[2], steps, "/") < 2)
		next
	if (!own && (steps[1] in depth || quoted[2] ~ /(^|\/)lib\//))
		fail("it includes " quoted[2] ", which is not public")
	else if (own && (!(steps[1] in depth) || depth[steps[1]] > depth[own]))
		fail("it includes " quoted[2] ", which is not of " own "/ or a layer above it")
}
END { exit status }' {} +
