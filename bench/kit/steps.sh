# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Running one step of the kit within its time, and recording what comes of it.
: "${kit:?}" "${logs:?}" "${work:?}" "${mode:?}"
ours=$kit/ours
round=1
stage_end=0
# Steps that run at the same time have different slots.
slot=main
# Why the next steps cannot run on this host, if they cannot.
obstacle=

# record KIND LABEL [NOTE] [LINE]: adds a line to figures.txt; see record.awk.
record() {
	KIND=$1 LABEL=$2 NOTE=${3:-} LINE=${4:-} NOW=$(date +%s) awk -f "$kit/scripts/record.awk"
}

# Sets $left.
has_time() {
	left=$((stage_end - $(date +%s)))
	[ $left -gt 0 ]
}

# is_due LABEL: whether that step is still to be run in this round, and there is time for it.
is_due() {
	if [ "$mode" = list ]; then
		echo "$1"
		return 1
	fi
	has_time || return
	LABEL=$1 awk -F'|' -v round="$round" '
		$2 == ENVIRON["LABEL"] && $1 ~ /^(measured|passed)$/ { ended++ }
		$2 == ENVIRON["LABEL"] && $1 ~ /^(failed|unavailable|skipped)$/ { ended = round }
		END { exit ended >= round }' "$logs/figures.txt" || return
	[ -z "$obstacle" ] || { record skipped "$1" "$obstacle" && return 1; }
}

# has_record KIND [LABEL]
has_record() {
	KIND=$1 LABEL=${2:-} awk -F'|' '
		$1 == ENVIRON["KIND"] && ($2 == ENVIRON["LABEL"] || ENVIRON["LABEL"] == "") { found = 1 }
		END { exit !found }' "$logs/figures.txt"
}

# unless REASON COMMAND...: if there is a reason, the command's steps are skipped for it.
unless() (
	obstacle=${obstacle:-$1}
	shift
	"$@"
)

# Copies its input to the step's log, and records each figure as it comes.
record_figures() {
	while IFS= read -r line || [ -n "$line" ]; do
		printf '%s\n' "$line" >>"$raw"
		# Times that are taken under a tool do not count.
		[ "$log" = bench.log ] || continue
		case $line in '{"'*'}' | 'ours|'* | 'peer|'*) record figure "$label" "$note" "$line" ;; esac
	done
}

# attempt KIND LOG LABEL SECONDS NOTE COMMAND...
# KIND is test or measure; or else peer or tool, whose failure is not the library's.
# NOTE goes with each figure.
attempt() {
	kind=$1 log=$2 label=$3 allowed=$4 note=$5
	shift 5
	has_time || return 0
	limit=$((allowed < left ? allowed : left))
	raw=$work/$log.$slot
	echo "== $label, on the ${card:?}" >"$raw"
	record started "$label"
	{
		code=0
		"$ours" limit "$limit" "$@" </dev/null 2>>"$raw" || code=$?
		echo $code >"$work/code.$slot"
	} | record_figures
	read -r code <"$work/code.$slot"
	record_outcome "$(awk -f "$kit/scripts/outcome.awk" "$raw")"
	cat "$raw" >>"$logs/$log"
	rm "$raw"
}

# record_outcome WHAT_IT_SAID
record_outcome() {
	failure=failed
	case $kind in peer | tool) failure=unavailable ;; esac
	case $code:$kind in
	0:test) record passed "$label" "$1" ;;
	0:tool) record passed "$label" "its figures are in $log" ;;
	0:*) record measured "$label" ;;
	77:*) record skipped "$label" "${1#skipped: }" ;;
	124:*)
		if [ "$limit" -lt "$allowed" ]; then
			record stopped "$label" "out of time after $limit s${1:+; $1}"
		else
			record "$failure" "$label" "still running after $limit s${1:+; $1}"
		fi
		;;
	*) record "$failure" "$label" "status $code${1:+; $1}" ;;
	esac
}

# step KIND LOG LABEL SECONDS COMMAND...
step() {
	kind=$1 log=$2 label=$3 allowed=$4
	shift 4
	! is_due "$label" || attempt "$kind" "$log" "$label" "$allowed" "" "$@"
}

# step_on STATE FILE KIND LABEL SECONDS COMMAND...
# A measurement with the file first made warm or cold. Without the file it is left as not run.
step_on() {
	state=$1 file=$2 kind=$3 label=$4 allowed=$5
	shift 5
	is_due "$label" && [ -e "$file" ] || return 0
	note=$("$ours" limit "$left" "$ours" probe "$state" "$file" 2>&1) ||
		note="perhaps not $state: ${note:-it took too long}"
	attempt "$kind" bench.log "$label" "$allowed" "$note" "$@"
}
