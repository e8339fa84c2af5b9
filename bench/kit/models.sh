# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034 # it sets variables for the other parts
# Writing the files that the kit loads. Each gets its name only when it is whole.
: "${ours:?}" "${folder:?}" "${work:?}" "${in_memory:?}" "${logs:?}" "${seconds:?}"
small=$work/small.safetensors many=$work/many.safetensors large=$work/large.safetensors
rows=$work/rows.npy

# write_model NAME KIND MEGABYTES FOLDER
write_model() {
	written=$4/$1.written.safetensors
	step measure bench.log "writing: $1, $3 MB" $((seconds / 3 + 30)) \
		"$ours" sample "$written" "$3" "$2"
	! has_record measured "writing: $1, $3 MB" || ln -s "$written" "$work/$1.safetensors"
}

write_small_model() {
	[ "${card:?}" != "fake driver" ] || : "${megabytes:=8}"
	: "${megabytes:=2000}"
	if [ -f "$folder/model.safetensors" ]; then
		ln -s "$folder/model.safetensors" "$small"
		record fact "the small model" "$folder/model.safetensors"
	else
		write_model small llama "$megabytes" "$work"
	fi
}

# Up to 600 MB of the small model's bytes, in rows of 3 KiB.
write_rows() {
	count=$(($(wc -c <"$small") / 3072))
	count=$((count < 100 * megabytes ? count : 100 * megabytes))
	{
		printf '\223NUMPY\001\000\166\000%-117s\n' \
			"{'descr': '|u1', 'fortran_order': False, 'shape': ($count, 3072), }"
		head -c $((count * 3072)) "$small"
	} >"$rows.written" && mv "$rows.written" "$rows"
}

least() {
	printf '%s\n' "$@" | awk 'NR == 1 || $1 < least { least = $1 } END { print least }'
}

# Nine tenths of what that folder's file system has free, in megabytes.
room_in() {
	df -Pk "$1" 2>/dev/null | awk 'NR == 2 { free = $4 } END { printf "%d\n", free * 0.0009216 }'
}

# Half of the memory that is available, in megabytes, within a container's limit if there is one.
room_in_memory() {
	cat /proc/meminfo /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes \
		2>/dev/null | awk '
		$1 == "MemAvailable:" { bytes = $2 * 1024 }
		NF == 1 && $1 + 0 && $1 + 0 < bytes { bytes = $1 }
		END { printf "%d\n", bytes / 2e6 }'
}

# What the disk has shown that it can write in a sixth of the kit's time, in megabytes.
room_in_time() {
	awk -F'|' -v allowed=$((seconds / 6 + 1)) '
		$1 == "figure" && $2 ~ /^writing/ { seconds += $3; bytes += $4 }
		END { printf "%d\n", seconds ? bytes / seconds * allowed / 1e6 : 0 }' "$logs/figures.txt"
}

# The large model is only loaded warm, so memory will do where the disk is too small or too slow.
write_large_model() {
	wanted=$(least $((8 * megabytes)) "$(room_in_memory)" $((${gpu_megabytes:?} * 8 / 10)))
	on_disk=$(least "$wanted" "$(room_in "$work")" "$(room_in_time)")
	off_disk=$(least "$wanted" "$(room_in "${in_memory%/*}")")
	if [ "$off_disk" -gt "$on_disk" ] && mkdir "$in_memory"; then
		record fact "the large model" \
			"in ${in_memory%/*}, as the disk has room and time for only $on_disk MB"
		write_model large llama "$off_disk" "$in_memory"
	else
		write_model large llama "$on_disk" "$work"
	fi
}

# Runs beside the smoke test, which times nothing.
write_other_models() (
	slot=models
	[ ! -e "$small" ] || write_rows
	write_model many experts "$megabytes" "$work"
	write_large_model
)
