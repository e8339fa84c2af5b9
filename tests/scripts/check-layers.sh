#!/bin/sh
# SPDX-License-Identifier: MIT
# Fails when an #include breaks the order of folders in docs/architecture.md.
set -eu
cd "${srcdir:-.}"

layers=$(sed -n '/^## Layers/,/^## /s/^| .\([a-z]*\)\/. |.*/\1/p' docs/architecture.md | tr '\n' ' ')

# shellcheck disable=SC2016 # awk's own variables
find lib tools examples bench python include \( -name '*.[ch]' -o -name '*.cu' \) -exec awk -v layers="$layers" '
function fail(why) { print "FAIL: " FILENAME ": " why; status = 1 }
BEGIN { for (i = split(layers, names, " "); i; i--) depth[names[i]] = i }
FNR == 1 {
	split(FILENAME, path, "/")
	own = path[1] == "lib" ? path[2] : ""
	if (own && !(own in depth))
		fail("docs/architecture.md has no layer " own "/")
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
