#!/bin/sh
# SPDX-License-Identifier: MIT
# extract.sh SOURCES FOLDER [all]: writes each C example of the README, the docs and the manual to
# FOLDER/PAGE-N.inc. An example is C if one of its lines ends in a semicolon. With "all", the code in
# a page's other sections counts too.
set -eu
srcdir=$1 folder=$2
mkdir -p "$folder"
rm -f "$folder"/*.inc

awk -v folder="$folder" -v all="${3:-}" '
FNR == 1 { page = FILENAME; sub(/.*\//, "", page); count = 0; examples = 1 }
/^\.SH/ { examples = $2 == "EXAMPLES" }
inside && /^(\.EE|```)$/ {
	inside = 0
	if (text ~ /;\n/ && (examples || text ~ / = [^\n]*;\n/))
		printf "#line %d \"%s\"\n%s", start, FILENAME, text >(folder "/" page "-" ++count ".inc")
}
inside && page !~ /\.md$/ {
	gsub(/\\&/, ""); gsub(/\\-/, "-"); gsub(/\\\(dq/, "\""); gsub(/\\\(aq/, "\047"); gsub(/\\e/, "\\")
}
inside { text = text $0 "\n" }
((examples || all) && /^\.EX$/) || /^```c$/ { inside = 1; start = FNR + 1; text = "" }
' "$srcdir/README.md" "$srcdir"/docs/*.md "$srcdir"/man/*.[357]
