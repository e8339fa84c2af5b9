# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034 # it sets variables for the other parts
# What the host has. Everything here only reads: no setting of the GPU or the system is changed.
: "${kit:?}" "${ours:?}" "${logs:?}" "${work:?}"
cores=$(OMP_NUM_THREADS='' OMP_THREAD_LIMIT='' nproc)
# Why the package, or the peers' PyTorch, cannot be used; or nothing.
no_package='' no_torch=''
tests_at_once=$((cores < 8 ? cores : 8))
python=$kit/with-python

say() {
	printf '%s\n' "$@" >>"$logs/report.md"
	printf '%s\n' "$@"
}

# Without persistence, the driver takes seconds to start again whenever its last client has gone.
# Sets $card and $gpu_megabytes.
hold_context() {
	"$ours" gpu hold >held 2>held.err &
	holder=$!
	while [ ! -s held ] && kill -0 $holder 2>/dev/null; do
		sleep 0.1
	done
	if ! read -r gpu_megabytes card <held; then
		say "No GPU is usable: $(cat held.err)"
		exit 1
	fi
	export card
	say "$card; $cores cores; Linux $(uname -r); $("$ours" tensor-inspect --version)" ""
	[ "$card" != "fake driver" ] ||
		say "This is the fake driver: its timings say nothing about any GPU." ""
	say "| at, s | what | result | notes |" "|---:|---|---|---|"
	if "$ours" limit 30 "$ours" gpu name >/dev/null 2>&1; then
		record fact "host: an idle context" "held open; $gpu_megabytes MB of the GPU are free"
	else
		kill $holder
		tests_at_once=1
		record fact "host: an idle context" "not held, as the GPU takes one process at a time"
	fi
}

# describe WHAT COMMAND...: records the command's output, on one line.
describe() {
	subject=$1
	shift
	record fact "host: $subject" "$("$ours" limit 10 "$@" 2>/dev/null |
		awk 'NF { $1 = $1; all = all (all == "" ? "" : "; ") $0 }
			END { print all == "" ? "not told" : all }')"
}

# shellcheck disable=SC2016 # programs of awk's
describe_host() {
	describe processor awk -F': ' '/^model name/ { print $2; exit }' /proc/cpuinfo
	describe memory awk '/^(MemTotal|MemAvailable|HugePages_Total):/' /proc/meminfo
	describe "huge pages" cat /sys/kernel/mm/transparent_hugepage/enabled \
		/sys/kernel/mm/transparent_hugepage/defrag
	describe "cores of each NUMA node" cat /sys/devices/system/node/node*/cpulist
	describe "NUMA node of each GPU" cat /sys/bus/pci/drivers/nvidia/*:*/numa_node
	describe "limit of locked memory" awk '/^Max locked memory/ { print $4 }' /proc/self/limits
	describe disk df -hT "$work"
	describe GPUs nvidia-smi --format=csv \
		--query-gpu=driver_version,persistence_mode,compute_mode,pcie.link.gen.max,pcie.link.width.current
	describe "CUDA's variables" awk 'BEGIN { for (name in ENVIRON)
		if (name ~ /^(CUDA_(VISIBLE|DEVICE|MODULE|LAUNCH)|PYTORCH_.*ALLOC)/)
			print name "=" ENVIRON[name] }'
}

# python_says SECONDS CODE: runs that, prints its last line, and fails if it does.
python_says() {
	has_time || left=1
	code=0 limit=$(($1 < left ? $1 : left))
	"$ours" limit $limit "$python" -c "$2" >said 2>&1 || code=$?
	[ $code -ne 124 ] || echo "python3 gave no answer in $limit s" >>said
	tail -n 1 said
	return $code
}

# cuBLAS and NCCL may be only where PyTorch's installation has put them. fastsafetensors looks for
# CUDA's runtime by a name that has no version, which that installation lacks.
find_nvidia_libraries() {
	folders=$(python_says 20 'import glob, nvidia, os
folders = [found for root in nvidia.__path__ for found in glob.glob(root + "/*/lib")]
for runtime in [found for folder in folders for found in glob.glob(folder + "/libcudart.so.*")][:1]:
    os.mkdir("links")
    os.symlink(runtime, "links/libcudart.so")
    folders.append(os.path.abspath("links"))
print(":".join(folders))') && [ -n "$folders" ] || return 0
	export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folders"
}

# An installation without bytecode would be compiled again at every import.
keep_bytecode() {
	python_says 20 'import importlib.util, os
assert not os.path.exists(importlib.util.find_spec("torch").cached)' >/dev/null || return 0
	export PYTHONPYCACHEPREFIX="$work/bytecode"
	unset PYTHONDONTWRITEBYTECODE
}

find_python() {
	export PYTHONDONTWRITEBYTECODE=1
	find_nvidia_libraries
	keep_bytecode
	said=$(python_says 20 'import sys
assert sys.version_info >= (3, 11), "python3 is older than 3.11"
import lazytensor
print(sys.version.split()[0])') || no_package="no Python package: $said"
	record fact "host: Python" "$said"
	said=$(python_says 120 'import numpy, torch
assert torch.cuda.is_available(), "PyTorch has no GPU"
print(torch.__version__)') || no_torch="no PyTorch: $said"
	record fact "host: PyTorch" "$said"
	describe "peers carried" cat "$kit/peers/versions.txt"
}
