#!/bin/sh
# SPDX-License-Identifier: MIT
# The GPU kit's command. It keeps the deadline, and prints the summary however the work ends.
set -eu
kit=$(cd "$(dirname "$0")" && pwd)

usage() {
	cat <<'END'
Usage: run [--deadline SECONDS] [--logs FOLDER] [all|test|bench] [FOLDER] [ROUNDS] [MEGABYTES]
  --deadline  when to have finished; 480 by default
  --logs      where the report and the logs go; gpu-kit-logs by default
  FOLDER      on the disk to be measured; the current one by default. Its model.safetensors,
              if it has one, is the small model
  ROUNDS      how often to take each measurement, as far as time allows; 5 by default
  MEGABYTES   of the small model; 2000 by default. The large one is eight times that
Exit status: 0; 1 if something failed; 2 for a wrong use; 3 if something was left for lack of time.
END
}

refuse() {
	echo "run: $1" >&2
	usage >&2
	exit 2
}

need_number() {
	case $2 in '' | 0* | *[!0-9]*) refuse "$1 must be a whole number from 1, not '$2'" ;; esac
}

parse_arguments() {
	deadline=480 logs=gpu-kit-logs words=0
	what=all folder=. rounds=5 megabytes=
	while [ $# -gt 0 ]; do
		case $1 in
		-h | --help) usage && exit ;;
		--deadline | --logs)
			[ $# -gt 1 ] || refuse "$1 needs a value"
			if [ "$1" = --logs ]; then logs=$2; else deadline=$2; fi
			shift
			;;
		-*) refuse "there is no option $1" ;;
		*) case $((words += 1)) in
			1) what=$1 ;;
			2) folder=$1 ;;
			3) rounds=$1 ;;
			4) megabytes=$1 && need_number MEGABYTES "$1" ;;
			*) refuse "too many arguments" ;;
			esac ;;
		esac
		shift
	done
	case $what in all | test | bench) ;; *) refuse "'$what' is not all, test or bench" ;; esac
	need_number SECONDS "$deadline"
	need_number ROUNDS "$rounds"
	[ -d "$folder" ] || refuse "there is no folder $folder"
}

# On the host's glibc if that will do, and otherwise on ours.
choose_libc() {
	code=0
	{ "$kit/ours" tensor-inspect --version && "$kit/ours" gpu; } >/dev/null 2>&1 || code=$?
	# That status means that gpu got as far as its usage message.
	[ $code -eq 2 ] || export KIT_OWN_LIBC=1
}

# shellcheck disable=SC2317 # called by traps
stop() {
	signalled=$1
	[ -z "$worker" ] || kill "$worker" 2>/dev/null || true
}

# Steps that were under way have not added their output yet.
gather_logs() {
	for file in "$work"/*.log.*; do
		name=${file##*/}
		[ ! -f "$file" ] || cat "$file" >>"$logs/${name%.*}"
	done
}

parse_arguments "$@"
began=$(date +%s)
mkdir -p "$logs"
logs=$(cd "$logs" && pwd) folder=$(cd "$folder" && pwd)
work=$(mktemp -d "$folder/gpu-kit-XXXXXX")
in_memory=${KIT_MEMORY_FOLDER:-/dev/shm}/${work##*/}
trap 'rm -rf "$work" "$in_memory"' EXIT
worker='' signalled=''
trap 'stop 129' HUP
trap 'stop 130' INT
trap 'stop 143' TERM
for name in report.md figures.txt bench.log tests.log tools.log; do
	: >"$logs/$name"
done

# The rest is for the summary, and for removing the models.
seconds=$((deadline - (deadline < 300 ? deadline / 20 : 15)))
export LC_ALL=C kit what folder rounds megabytes logs work in_memory began seconds
choose_libc
cd "$work"
sh "$kit/scripts/stages.sh" list >planned
code=0
if [ -z "$signalled" ]; then
	"$kit/ours" limit "$seconds" sh "$kit/scripts/stages.sh" run &
	worker=$!
	# A signal ends a wait early.
	until wait "$worker"; do
		code=$?
		kill -0 "$worker" 2>/dev/null || break
	done
fi
trap '' HUP INT TERM
# It found no GPU, and has said why.
[ "$code" -ne 1 ] || [ -s "$logs/figures.txt" ] || exit 1

gather_logs
status=0
awk -f "$kit/scripts/summary.awk" planned "$logs/figures.txt" >summary || status=$?
cat summary >>"$logs/report.md"
cat summary
echo "The report and the logs are in $logs."
[ "$code" -eq 0 ] || [ "$code" -eq 124 ] || status=1
exit "${signalled:-$status}"
