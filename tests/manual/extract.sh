#!/bin/sh
# SPDX-License-Identifier: MIT
# extract.sh SOURCES FOLDER: writes each C example of the README and the manual to FOLDER/PAGE-N.inc.
# An example is C if one of its lines ends in a semicolon.
set -eu
srcdir=$1 folder=$2
mkdir -p "$folder"
rm -f "$folder"/*.inc

awk -v folder="$folder" '
FNR == 1 { page = FILENAME; sub(/.*\//, "", page); count = 0 }
/^\.SH/ { examples = $2 == "EXAMPLES" }
inside && /^(\.EE|```)$/ {
	inside = 0
	if (text ~ /;\n/)
		printf "#line %d \"%s\"\n%s", start, FILENAME, text >(folder "/" page "-" ++count ".inc")
}
inside && page != "README.md" {
	gsub(/\\&/, ""); gsub(/\\-/, "-"); gsub(/\\\(dq/, "\""); gsub(/\\\(aq/, "\047"); gsub(/\\e/, "\\")
}
inside { text = text $0 "\n" }
(examples && /^\.EX$/) || /^```c$/ { inside = 1; start = FNR + 1; text = "" }
' "$srcdir/README.md" "$srcdir"/man/*.[357]
