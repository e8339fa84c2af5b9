#!/bin/sh
# SPDX-License-Identifier: MIT
# abi.sh [record]: compares build/ with the ABI in tests/abi/, and with "record" then replaces that.
set -eu
export LC_ALL=C
cd "$(dirname "$0")/.."
library=build/.libs/liblazytensor.so work=build/abi record=tests/abi
mkdir -p $work

nm -D --defined-only $library | awk '$2 == "T" { print $3 }' >$work/symbols
cpp -dD -P -Iinclude include/lazytensor/lazytensor.h >$work/headers

# The types come from a pointer to each function, so that handles are as opaque as to a caller.
{
	echo '#include <lazytensor/lazytensor.h>'
	sed 's/@.*//; s/.*/__typeof__(&) *to_&;/' $work/symbols
} | gcc -g -shared -Iinclude -xc - -o $work/types.so
abidw --no-show-locs --no-comp-dir-path --no-corpus-path --no-elf-needed --no-architecture \
	--type-id-style hash $work/types.so >$work/types.xml

# Flags and macros are compiled into callers, and are in no function's type. The version moves.
{
	printf '#include <lazytensor/lazytensor.h>\n#include <stdio.h>\nint main(void) {\n'
	grep -ow 'LT_[A-Z0-9_]*' $work/headers | grep -v '^LT_VERSION_' |
		sed 's/.*/printf("& %lld\\n", (long long)&);/'
	echo '}'
} | gcc -Iinclude -xc - -o $work/constants
{
	$work/constants
	objdump -p $library | awk '$1 == "SONAME" { print $2 }'
	cat $work/symbols
	# abidiff lets any change pass in a struct that has also grown, so fields are listed too.
	awk -F"'" '/<class-decl/ { type = $2 } /<union-decl/ { type = "" }
		/<data-member/ { bit = $4; getline; if (type ~ /^lt_/ && $2 != "reserved") print type "." $2, bit, $4 }' $work/types.xml
} | sort -u >$work/names.txt

if [ -e $record/types.xml ]; then
	abidiff --suppressions $record/allowed.txt --no-added-syms $record/types.xml $work/types.xml
	if comm -23 $record/names.txt $work/names.txt | sed 's/^/abi: changed or gone: /' | grep .; then
		exit 1
	fi
elif [ "${1:-}" != record ]; then
	echo "abi: there is no record in $record/" >&2
	exit 1
fi
if [ "${1:-}" = record ]; then
	cp $work/types.xml $work/names.txt $record/
elif ! cmp -s $record/names.txt $work/names.txt; then
	echo "abi: compatible, but there are new names; promise them with ./dev abi record" >&2
	exit 1
fi
echo "abi: compatible with the record"
