# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# The benchmark's steps, most valuable first. summary.awk finds the figures by these labels.
: "${kit:?}" "${ours:?}" "${python:?}" "${small:?}" "${many:?}" "${large:?}" "${rows:?}"
: "${cores:?}" "${no_package?}" "${no_torch?}" "${round:?}"

# use GROUP STATE FILE: what the next loads are called, and what they read.
use() {
	group=$1 group_state=$2 group_file=$3
}

# from_c LABEL PROGRAM MODE [ARGUMENT...]
from_c() {
	row=$1 program=$2 how=$3
	shift 3
	step_on "$group_state" "$group_file" measure "$group: $row" 40 \
		"$ours" "$program" "$how" "$group_file" "$@"
}

# from_python KIND OBSTACLE LABEL LOADER
from_python() {
	unless "$2" step_on "$group_state" "$group_file" "$1" "$group: $3" 60 \
		"$python" "$kit/bench/gpu_loaders.py" "$4" "$group_file"
}

peer() {
	from_python peer "$no_torch" "$@"
}

our_first_loads() {
	from_c "pinned copy" gpu copy
	from_c "lazytensor" gpu load
	from_c "lazytensor, prepared" gpu prepared
	from_python measure "${no_package:-$no_torch}" "lazytensor into PyTorch" ours_torch
	from_python measure "${no_package:-$no_torch}" "lazytensor into PyTorch, prepared" \
		ours_torch_prepared
}

fast_peers() {
	peer "InstantTensor, MMAP" instant_mmap
	peer "safetensors' prefetch, 8 threads" prefetch_8
	peer "fastsafetensors" fast_buffered
}

# What a load into PyTorch cannot do without.
allocations_alone() {
	from_python measure "${no_package:-$no_torch}" "PyTorch's allocations alone" torch_empty
}

plain_safetensors() {
	peer "safetensors, mmap" safetensors_file_mmap
	peer "safetensors, pread" safetensors_file_pread
}

# probe LABEL PROBE [VARIABLE=VALUE]
probe() {
	step measure bench.log "probe, $1" 30 env ${3:+"$3"} "$ours" driver-probe "$2"
}

probes() {
	probe costs costs
	probe copies copies
	use "probe, page cache" warm "$small"
	for threads in 1 2 4 8 12 16 32; do
		[ $threads -le "$cores" ] || break
		from_c "pread, $threads at once" probe staged $threads
		from_c "mapping, $threads at once" probe mapped $threads
	done
	probe "beside a busy stream" waits
	probe "beside a call that waits" bystanders
	probe streams streams
	probe "streams, CUDA_DEVICE_MAX_CONNECTIONS=1" streams CUDA_DEVICE_MAX_CONNECTIONS=1
	probe "after a fork" fork
	probe "registering a mapping" mappings
	step_on warm "$small" measure "probe, direct reads" 30 "$ours" driver-probe reads "$small"
}

ops_side() {
	if [ "${card:-}" = "fake driver" ]; then echo 32; else echo 8192; fi
}

operations() {
	step measure bench.log "operations" 60 "$ours" ops cuda:0 "$(ops_side)"
	unless "$no_torch" step peer bench.log "PyTorch's operations" 60 \
		"$python" "$kit/bench/ops.py" cuda:0 "$(ops_side)"
}

# epoch LABEL [OPTION...]
epoch() {
	row=$1
	shift
	step_on warm "$rows" measure "$row" 30 "$ours" batches "$rows" 1000000 "$@"
}

batches() {
	use batches warm "$rows"
	from_c "pinned copy of as many bytes" gpu copy
	epoch "batches: lazytensor, to the host"
	epoch "batches: lazytensor, to the GPU" cuda
	epoch "batches as F32: lazytensor, to the host" normalise
	epoch "batches as F32: lazytensor, to the GPU" normalise cuda
}

cold_loads() {
	use cold cold "$small"
	# A file system may refuse direct reads, which is no failure of the library's.
	step_on cold "$small" peer "cold: the disk alone" 60 "$ours" probe disk "$small" 16
	from_c "lazytensor" gpu load
	from_python measure "${no_package:-$no_torch}" "lazytensor into PyTorch" ours_torch
}

the_rest() {
	use large warm "$large"
	peer "safetensors' prefetch, 16 threads" prefetch_16
	peer "InstantTensor, URING_BUFFERED" instant_buffered
	use warm warm "$small"
	plain_safetensors
	from_python measure "$no_package" "lazytensor from Python" ours
	use batches warm "$rows"
	for workers in 0 4 8; do
		peer "DataLoader, $workers workers" "data_loader_$workers"
	done
	use cold cold "$small"
	peer "InstantTensor" instant_default
	peer "safetensors' prefetch, 8 threads" prefetch_8
	peer "fastsafetensors" fast_direct
	from_python measure "$no_package" "lazytensor from Python" ours
	plain_safetensors
}

benchmark() {
	use large warm "$large"
	our_first_loads
	from_c "lazytensor, second load" gpu reload
	fast_peers
	allocations_alone
	if [ "$round" -eq 1 ]; then
		probes
		step_on warm "$large" measure sweep 90 "$ours" gpu sweep "$large"
	fi
	operations

	use "many tensors" warm "$many"
	our_first_loads
	fast_peers
	allocations_alone
	use large warm "$large"
	from_c "the streamer, a pass" gpu stream
	use warm warm "$small"
	our_first_loads
	from_c "lazytensor, second load" gpu reload
	batches
	cold_loads
	the_rest
}
