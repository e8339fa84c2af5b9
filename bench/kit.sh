#!/bin/sh
# SPDX-License-Identifier: MIT
# The GPU kit's one script: the device tests, then the GPU benchmark, as Markdown.
#
#   run [all|test|bench] [FOLDER] [ROUNDS] [MEGABYTES]
#
# FOLDER, by default the current one, should be on the disk to be measured. The model is written
# there, unless it has a model.safetensors already.
# shellcheck disable=SC2317 # functions that are called through "$@"
set -eu
kit=$(cd "$(dirname "$0")" && pwd)
what=${1:-all} folder=${2:-.} rounds=${3:-5} megabytes=${4:-2000}
work=$(mktemp -d "$(cd "$folder" && pwd)/gpu-kit-XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
model=$(cd "$folder" && pwd)/model.safetensors
cd "$work"

# Runs one of the kit's programs: on the host's glibc if that will do, and otherwise on ours.
ours() {
	program=$kit/bin/$1
	shift
	if [ -z "${KIT_OWN_LIBC:-}" ]; then
		LD_LIBRARY_PATH=$libraries "$program" "$@"
	else
		"$kit/libc/ld.so" --library-path "$kit/libc:$libraries" "$program" "$@"
	fi
}

# cuBLAS and NCCL may be only where PyTorch's installation has put them.
nvidia_folders() {
	python3 -B -c 'import glob, nvidia
for root in nvidia.__path__:
    for folder in glob.glob(root + "/*/lib"):
        print(":" + folder, end="")' 2>/dev/null || true
}

# on_ranks COUNT PROGRAM
on_ranks() (
	[ -e "$kit/bin/$2" ] || { echo "the kit was built without nccl.h" && exit 77; }
	export LT_TEST_RANKS="$1"
	ours "$2"
)

peer() {
	python3 -B "$kit/peers/peers.py" "$@"
}

# The host's Python, with the package and pytest from the kit.
with_package() {
	LD_LIBRARY_PATH=$libraries PYTHONPATH=$kit/python:$kit/python/tests${PYTHONPATH:+:$PYTHONPATH} \
		python3 -B "$@"
}

# Why the package cannot run here, as on a Python before 3.11 or an old glibc; or nothing.
package_obstacle() {
	with_package -c 'import sys
assert sys.version_info >= (3, 11), "python3 is older than 3.11"
import lazytensor' >log.txt 2>&1 || tail -n 1 log.txt
}

python_tests() (
	[ -z "$no_package" ] || { echo "$no_package" && exit 77; }
	python3 -c 'import numpy, safetensors, torch; assert torch.cuda.is_available()' ||
		{ echo "it needs numpy, safetensors and PyTorch with CUDA" && exit 77; }
	export LT_BUILD="$kit" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
	with_package -m pytest -q -c /dev/null -p no:cacheprovider --basetemp=pytest \
		--confcutdir="$kit/python/tests" "$kit/python/tests/python"
)

round_trip() {
	ours tensor-inspect hash "$model" >host.txt &&
		ours tensor-inspect hash "$model" --device cuda:0 >gpu.txt &&
		[ "$(cat host.txt)" = "$(cat gpu.txt)" ]
}

verdict() {
	name=$1
	shift
	code=0
	"$@" >log.txt 2>&1 || code=$?
	if [ $code -eq 0 ]; then
		echo "| $name | passed |"
	elif [ $code -eq 77 ]; then
		echo "| $name | skipped: $(tail -n 1 log.txt) |"
	else
		echo "| $name | **failed** |"
		cat log.txt >&2
		status=1
	fi
}

# measure LABEL COMMAND...: adds "LABEL|seconds|bytes|host bytes" to the results.
measure() {
	label=$1
	shift
	case $label in
	cold*) ours probe evict "$model" ;;
	batches*) cat rows.npy >/dev/null ;;
	*) cat "$model" >/dev/null ;;
	esac
	if "$@" >out.txt 2>log.txt; then
		awk -F'[:,}]' -v label="$label" '{ print label "|" $2 + 0 "|" $4 + 0 "|" $6 + 0 }' out.txt >>results.txt
	else
		echo "$label did not run: $(tail -n 1 log.txt)" >&2
		case $label in *lazytensor*) status=1 ;; esac
	fi
}

measure_peers() {
	[ -n "$have_peers" ] || return 0
	for backend in mmap pread; do
		measure "$1: safetensors, $backend" peer "safetensors_cuda_$backend" "$model"
	done
}

measure_python() {
	[ -z "$no_package" ] || return 0
	measure "$1: lazytensor from Python" with_package "$kit/peers/ours.py" load_cuda "$model"
	[ -z "$have_torch" ] ||
		measure "$1: lazytensor into PyTorch" with_package "$kit/peers/ours.py" load_cuda_torch "$model"
}

# Writes rows.npy: up to 600 MB of the model's bytes, in rows of 3 KiB.
write_rows() {
	most=200000
	[ "$card" != "fake driver" ] || most=1024
	rows=$(($(wc -c <"$model") / 3072))
	[ $rows -le $most ] || rows=$most
	printf '\223NUMPY\001\000\166\000%-117s\n' \
		"{'descr': '|u1', 'fortran_order': False, 'shape': ($rows, 3072), }" >rows.npy
	head -c $((rows * 3072)) "$model" >>rows.npy
}

measure_batches() {
	measure "batches: pinned copy of as many bytes" ours gpu copy rows.npy
	measure "batches: lazytensor, to the host" ours batches rows.npy "$rows"
	measure "batches: lazytensor, to the GPU" ours batches rows.npy "$rows" cuda
	for workers in ${have_torch:+0 4 8}; do
		measure "batches: DataLoader, $workers workers" peer "torch_loader_cuda_$workers" rows.npy
	done
	measure "batches as F32: lazytensor, to the host" ours batches rows.npy "$rows" normalise
	measure "batches as F32: lazytensor, to the GPU" ours batches rows.npy "$rows" normalise cuda
}

print_results() {
	awk -F'|' '
	function least(a, b) { return !a || (b && b < a) ? b : a }
	function target(work, goal, ok, got) {
		print "| " work " | " goal " | " (got == "" ? "not run | |" : got " | " (ok ? "met" : "**missed**") " |")
	}
	function share(work, ceiling, time) {
		target(work, "90%", ceiling >= 0.9 * time, ceiling && time ? sprintf("%.0f%%", 100 * ceiling / time) : "")
	}
	function beside_c(work, time, c) {
		target(work ": time, over C", "at most 1.05x", time <= 1.05 * c, time && c ? sprintf("%.2fx", time / c) : "")
	}
	{
		if (!($1 in runs))
			order[++rows] = $1
		for (i = ++runs[$1]; i > 1 && times[$1, i - 1] > $2; i--)
			times[$1, i] = times[$1, i - 1]
		times[$1, i] = $2
		bytes[$1] = $3
		if ($4 > host)
			host = $4
	}
	END {
		print "| | best, s | median, s | GB/s |\n|---|---:|---:|---:|"
		for (r = 1; r <= rows; r++) {
			name = order[r]
			best[name] = times[name, 1]
			printf "| %s | %.3f | %.3f | %.1f |\n", name, best[name],
				times[name, int((runs[name] + 1) / 2)], bytes[name] / best[name] / 1e9
		}
		warm = best["warm: lazytensor"]
		rival = least(best["warm: safetensors, mmap"], best["warm: safetensors, pread"])
		print "\n| work | target | measured | |\n|---|---:|---:|---|"
		share("warm, of the pinned copy", best["pinned copy"], warm)
		target("warm, over safetensors", "3x", rival >= 3 * warm, rival && warm ? sprintf("%.2fx", rival / warm) : "")
		share("cold, of the disk", best["cold: the disk alone"], best["cold: lazytensor"])
		beside_c("warm, into PyTorch", best["warm: lazytensor into PyTorch"], warm)
		beside_c("cold, into PyTorch", best["cold: lazytensor into PyTorch"], best["cold: lazytensor"])
		target("host memory taken", "at most 256 MiB", host <= 256 * 2^20, host ? sprintf("%.0f MiB", host / 2^20) : "")
	}' results.txt
}

# Operations on matrices of 8192 by 8192, beside PyTorch's if it is there.
print_ops() {
	side=8192
	[ "$card" != "fake driver" ] || side=64
	{
		ours ops cuda:0 $side || status=1
		[ -z "$have_peers" ] || python3 -B "$kit/peers/ops.py" cuda:0 $side
	} >ops.txt
	awk -F'|' '
	$1 == "ours" { order[++rows] = $2 }
	{ ms[$1, $2] = 1000 * $3 }
	END {
		print "\n| | ours, ms | PyTorch, ms | time ratio | |\n|---|---:|---:|---:|---|"
		for (r = 1; r <= rows; r++) {
			ours = ms["ours", order[r]]
			peer = ms["peer", order[r]]
			printf "| %s | %.3f | %s |\n", order[r], ours, !peer ? "not run | |" : \
				sprintf("%.3f | %.2f | %s", peer, peer / ours, peer >= ours ? "met" : "**missed**")
		}
	}' ops.txt
}

libraries=$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}$(nvidia_folders)
ours tensor-inspect --version >/dev/null 2>&1 && { ours gpu 2>/dev/null || [ $? -eq 2 ]; } || KIT_OWN_LIBC=1
card=$(ours gpu name)
no_package=$(package_obstacle)
status=0
printf '%s; %s cores; Linux %s; %s\n\n' "$card" "$(nproc)" "$(uname -r)" "$(ours tensor-inspect --version)"
[ "$card" != "fake driver" ] || printf 'This is the fake driver: its timings say nothing about any GPU.\n\n'
if [ ! -f "$model" ]; then
	model=$work/model.safetensors
	ours sample "$model" "$megabytes"
fi

if [ "$what" != bench ]; then
	printf '| test | result |\n|---|---|\n'
	verdict "device tests" ours test-device
	verdict "streams and events" ours test-gpu-streams
	verdict "the allocator and workspaces" ours test-gpu-allocator
	verdict "registration, mirrors and IPC" ours test-gpu-share
	verdict "several GPUs" ours test-gpu-peers
	verdict "loads of views, with casts" ours test-gpu-load
	verdict "kernels" ours test-gpu-compute
	verdict "dequantising" ours test-gpu-quant
	verdict "matrix products" ours test-gpu-matmul
	verdict "the batch loader" ours test-gpu-loader
	verdict "the weight streamer" ours test-gpu-streamer
	verdict "saves and appends" ours test-gpu-save
	verdict "DLPack" ours test-gpu-dlpack
	for ranks in 1 2 8; do
		verdict "collectives, in a world of $ranks" on_ranks $ranks test-gpu-comm
		verdict "collective loads, in a world of $ranks" on_ranks $ranks test-gpu-comm-load
	done
	verdict "the Python package, with PyTorch" python_tests
	verdict "the host's AVX-512 kernels" ours test-isa-avx512
	verdict "the model hashes alike after a trip to the GPU" round_trip
	echo
fi

if [ "$what" != test ]; then
	have_peers=$(python3 -c 'import safetensors, torch; assert torch.cuda.is_available(); print(1)' 2>/dev/null || true)
	have_torch=$(python3 -c 'import numpy, torch; assert torch.cuda.is_available(); print(1)' 2>/dev/null || true)
	[ -z "$no_package" ] || echo "the Python package is left out: $no_package" >&2
	write_rows
	while [ $((rounds -= 1)) -ge 0 ]; do
		measure "pinned copy" ours gpu copy "$model"
		measure "warm: lazytensor" ours gpu load "$model"
		measure "warm: lazytensor, second load" ours gpu reload "$model"
		measure_python warm
		measure_peers warm
		measure "cold: the disk alone" ours probe disk "$model" 16
		measure "cold: lazytensor" ours gpu load "$model"
		measure_python cold
		measure_peers cold
		measure_batches
	done
	print_results
	print_ops
fi
exit $status
