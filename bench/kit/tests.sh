# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# The smoke test, and the test programs side by side.
: "${kit:?}" "${ours:?}" "${python:?}" "${small:?}" "${mode:?}" "${tests_at_once:?}"
: "${no_package?}" "${no_torch?}"
# Each case has this long, and prints its result at once, which a stopped program then leaves behind.
export CK_DEFAULT_TIMEOUT="${CK_DEFAULT_TIMEOUT:-30}" CK_TAP_LOG_FILE_NAME=-

# shellcheck disable=SC2016 # the inner shell's arguments
smoke_test() {
	step test tests.log "smoke: the model hashes alike after a trip to the GPU" 60 sh -ec '
		"$0" tensor-inspect hash "$1" >host.txt
		"$0" tensor-inspect hash "$1" --device cuda:0 >gpu.txt
		[ "$(cat host.txt)" = "$(cat gpu.txt)" ] || { echo "the hashes differ" && exit 1; }' \
		"$ours" "$small"
	step test tests.log "smoke: a kernel" 30 "$ours" gpu sum
	[ "$mode" = list ] || find_python
	unless "${no_package:-$no_torch}" step test tests.log "smoke: a load into PyTorch" 60 \
		"$python" "$kit/bench/gpu_check.py" "$small"
}

python_tests() {
	no_real_gpu=
	[ "${card:-}" != "fake driver" ] || no_real_gpu="PyTorch cannot use the fake driver"
	unless "${no_package:-${no_torch:-$no_real_gpu}}" \
		step test tests.log "the Python package, with PyTorch" 150 \
		env LT_BUILD="$kit" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$python" -m pytest -v -rs \
		-c /dev/null -p no:cacheprovider --basetemp=pytest --confcutdir="$kit/python/tests" \
		"$kit/python/tests/python"
}

# test_program NAME [RANKS]
test_program() {
	not_built=
	[ -e "$kit/bin/$1" ] || not_built="the kit was built without what it needs"
	unless "$not_built" step test tests.log "$1${2:+, in a world of $2}" 240 \
		env ${2:+"LT_TEST_RANKS=$2"} "$ours" "$1"
}

# Runs each test that no other slot has taken.
take_tests() {
	if mkdir taken/python 2>/dev/null; then
		python_tests
	fi
	while read -r name ranks; do
		! mkdir "taken/$name$ranks" 2>/dev/null || test_program "$name" "$ranks"
	done <"$kit/tests.txt"
}

tests() {
	mkdir taken taken/test-gpu-streams
	# It compares the GPU's free memory before and after, which other processes would change.
	test_program test-gpu-streams
	slots=
	while [ $((tests_at_once -= 1)) -ge 0 ]; do
		slot=$tests_at_once take_tests &
		slots="$slots $!"
	done
	for pid in $slots; do
		wait "$pid"
	done
	rm -r taken
}
