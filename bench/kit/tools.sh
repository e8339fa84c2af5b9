# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# The kernels under NVIDIA's tools, where the host has those and they work on it.
: "${ours:?}" "${logs:?}" "${mode:?}"

# find_tool NAME OPTION...: sets $tool, and $no_tool to why it cannot be used, or to nothing.
# The trial runs no kernel, so a fault in one cannot pass for a tool that does not work.
find_tool() {
	name=$1 tool='' no_tool=''
	shift
	[ "$mode" = run ] && has_time || return 0
	if ! tool=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin && command -v "$name"); then
		no_tool="the host has no $name"
	elif ! "$ours" limit 30 "$tool" "$@" "$ours" gpu name >trial 2>&1; then
		no_tool="$name does not work here: $(awk 'NF { print; if (++n == 3) exit }' trial)"
	fi
}

# under_sanitizer LABEL PROGRAM [ARGUMENT...]
under_sanitizer() {
	row=$1
	shift
	# shellcheck disable=SC2086 # several options
	unless "$no_tool" step test tools.log "compute-sanitizer: $row" 120 \
		env CK_DEFAULT_TIMEOUT=120 "$tool" $sanitizer_options "$ours" "$@"
}

sanitize_kernels() {
	# The tests provoke errors of the driver's on purpose.
	sanitizer_options="--target-processes all --report-api-errors no --error-exitcode 1"
	# shellcheck disable=SC2086
	find_tool compute-sanitizer $sanitizer_options
	under_sanitizer "the operations" ops cuda:0 $(($(ops_side) / 8 + 3))
	under_sanitizer test-gpu-compute test-gpu-compute
	under_sanitizer test-gpu-quant test-gpu-quant
	under_sanitizer test-gpu-scaled test-gpu-scaled
}

profile_kernels() {
	metrics=gpu__time_duration.sum,dram__bytes_read.sum,dram__bytes_write.sum
	metrics=$metrics,smsp__inst_executed.sum,sm__warps_active.avg.pct_of_peak_sustained_active
	# By default it would set the GPU's clocks.
	set -- --clock-control none --target-processes all --csv --metrics "$metrics"
	find_tool ncu "$@"
	unless "$no_tool" step tool tools.log "ncu: the operations" 90 \
		"$tool" "$@" "$ours" ops cuda:0 "$(ops_side)"
}
