#!/bin/sh
# SPDX-License-Identifier: MIT
# Fails when the headers, the version script, the library, the tool and the manual disagree.
# Run it from the build folder, with $srcdir naming the top of the sources.
set -eu
export LC_ALL=C

srcdir=${srcdir:-.}
library=.libs/liblazytensor.so
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
trap 'exit 1' HUP INT TERM
status=0

fail() {
	printf 'FAIL: %s\n' "$1"
	status=1
}

# compare LIST LABEL LIST LABEL: of two sorted lists in $tmp. A repeated line is a difference.
compare() {
	diff "$tmp/$1" "$tmp/$3" >"$tmp/diff" && return
	fail "$2 (<) and $4 (>) disagree"
	grep '^[<>]' "$tmp/diff"
}

# C text to a statement per line, with no comments or directives, and spaces only between words.
statements() {
	sed '/^#/d' | tr '\t\n' '  ' | awk '{
		while ((from = index($0, "/*")) && (len = index(substr($0, from + 2), "*/")))
			$0 = substr($0, 1, from - 1) " " substr($0, from + len + 3)
		gsub(/[;{}]/, "&\n")
		print
	}' | sed 's/  */ /g; s/ *\([^A-Za-z0-9_ ]\) */\1/g; s/^ //'
}

prototypes() {
	sed -n '/^typedef /d; /^[^(]*lt_[a-z0-9_]*(.*);$/p'
}

function_names() {
	sed 's/(.*//; s/.*[ *]//'
}

# What a page says, without comments, font changes and the escapes on hyphens.
page_text() {
	sed '/^\.\\"/d; s/\\f[BIRP]//g; s/\\-/-/g' "$@"
}

# section TITLE PAGE
section() {
	page_text "$2" | awk -v title="$1" '$1 == ".SH" { inside = $2 == title; next } inside'
}

cat "$srcdir"/include/lazytensor/*.h >"$tmp/headers"
statements <"$tmp/headers" >"$tmp/statements"
prototypes <"$tmp/statements" | sort >"$tmp/prototypes"
function_names <"$tmp/prototypes" | sort >"$tmp/declared"
test -s "$tmp/declared" || fail "found no functions in the headers"

if grep -E '^int(64_t)? ' "$tmp/prototypes" | grep -v 'struct lt_error\*err);$' ||
	grep -E '\*err,|,[^,]*\*out[,)]|\*opts,.*,' "$tmp/prototypes"; then
	fail "those break the order of arguments in lazytensor(7)"
fi

statements <"$srcdir/lib/lazytensor.map" | sed -n 's/^global://; /^[A-Za-z0-9_]\{1,\};$/s/;//p' |
	sort >"$tmp/listed"
compare declared "the headers" listed lib/lazytensor.map

if test -f "$library"; then
	# Version nodes are absolute symbols. NM may hold options.
	${NM:-nm} -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' |
		sort >"$tmp/exported"
	compare declared "the headers" exported "the symbols of $library"
else
	echo "SKIP: there is no $library, so exported symbols are not compared"
fi

: >"$tmp/named"
: >"$tmp/synopses"
for page in "$srcdir"/man/*.3; do
	name=${page##*/}
	section NAME "$page" | tr '\n' ' ' | sed 's/ - .*//' | tr ',' ' ' |
		awk '{ for (i = 1; i <= NF; i++) print $i }' | sort >"$tmp/page-names"
	section SYNOPSIS "$page" | sed -n 's/"//g; s/^\.BI\{0,1\} //; /^\./!p' | statements |
		prototypes >"$tmp/page-prototypes"
	function_names <"$tmp/page-prototypes" | sort >"$tmp/page-functions"
	compare page-names "the NAME line of man/$name" page-functions "its SYNOPSIS"
	grep -qx "${name%.3}" "$tmp/page-names" || fail "man/$name is not on its own NAME line"
	cat "$tmp/page-names" >>"$tmp/named"
	cat "$tmp/page-prototypes" >>"$tmp/synopses"
done
sort -o "$tmp/named" "$tmp/named"
sort -o "$tmp/synopses" "$tmp/synopses"
compare declared "the headers" named "the man3 NAME lines"
compare prototypes "the headers' prototypes" synopses "those of the SYNOPSIS sections"

mkdir "$tmp/text"
for page in "$srcdir"/man/*.[1-9]; do
	page_text "$page" >"$tmp/text/${page##*/}"
	echo "man/${page##*/}"
done | sort >"$tmp/pages"
sed 's/#.*//' "$srcdir/man/Makefile.inc" | tr -s ' \t' '[\n*]' | sed -n '/^man\/.*\.[1-9]$/p' |
	sort >"$tmp/installed"
compare pages "the pages in man/" installed man/Makefile.inc

{ grep '^#define' "$tmp/headers"; cat "$tmp/statements"; } | tr -cs 'A-Za-z0-9_' '[\n*]' |
	grep '^LT_' | sort -u >"$tmp/constants"
while read -r constant; do
	grep -qw "$constant" "$tmp"/text/* || fail "no page mentions $constant"
done <"$tmp/constants"

# Fields have names like "size" and "data", so only the pages that define their struct count.
awk '/^struct lt_[a-z0-9_]*[{]$/ { type = substr($2, 1, length($2) - 1); depth = 1; next }
	!depth { next }
	/[{]$/ { depth++; next }
	/[}]$/ { depth--; next }
	{
		gsub(/\[[^]]*\]|\)\(.*|:[0-9]+|;/, "")
		count = split($0, fields, ",")
		for (i = 1; i <= count; i++) {
			sub(/.*[^A-Za-z0-9_]/, "", fields[i])
			if (fields[i] != "")
				print type, fields[i]
		}
	}' "$tmp/statements" >"$tmp/fields"
test -s "$tmp/fields" || fail "found no struct fields in the headers"
while read -r type field; do
	for text in "$tmp"/text/*; do
		grep -q "^struct $type {" "$text" && grep -qw "$field" "$text" && continue 2
	done
	fail "no page defines struct $type and mentions its field $field"
done <"$tmp/fields"

"$srcdir/tests/manual/extract.sh" "$srcdir" "$tmp/examples"
ls "$tmp/examples" >"$tmp/shown"
sed -n 's/^#include "\(.*\.inc\)"$/\1/p' "$srcdir"/tests/manual/*.c | sort -u >"$tmp/run"
compare shown "the examples of the README and the manual" run "those that tests/manual/ runs"

./tensor-inspect --help >"$tmp/help" || fail "cannot run ./tensor-inspect --help"
tr -cs 'a-z0-9-' '[\n*]' <"$tmp/help" | grep '^--[a-z]' | sort -u >"$tmp/options"
section OPTIONS "$srcdir/man/tensor-inspect.1" | awk 'tag; { tag = $1 == ".TP" }' |
	tr -cs 'a-z0-9-' '[\n*]' | grep '^--[a-z]' | sort -u >"$tmp/documented"
compare options "the options of tensor-inspect --help" documented "those of man/tensor-inspect.1"

exit $status
