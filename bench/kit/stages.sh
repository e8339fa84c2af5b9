# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034 # it sets variables for the other parts
# The order of the kit's work, and each stage's share of the time. Started by run.sh.
#
#   stages.sh list   only print the label of every step
#   stages.sh run
# Without -e, as no mishap in one step may cost the others their turn.
set -u
: "${kit:?}" "${what:?}" "${rounds:?}" "${began:?}" "${seconds:?}"
mode=$1

for part in steps host models benchmark tests tools; do
	# shellcheck disable=SC1090 # each is checked by itself
	. "$kit/scripts/$part.sh"
done

# until_percent N: the steps that follow must end within that much of the whole time.
until_percent() {
	stage_end=$((began + seconds * $1 / 100))
}

until_half_of_the_rest() {
	stage_end=$((($(date +%s) + began + seconds) / 2))
}

if [ "$mode" = list ]; then
	smoke_test
	[ "$what" = test ] || benchmark
	[ "$what" = bench ] || { tests && sanitize_kernels; }
	[ "$what" = test ] || profile_kernels
	exit 0
fi

until_percent 100
[ "$what" != all ] || until_percent 65
hold_context
describe_host
write_small_model
[ "$what" = test ] || write_other_models &
writer=$!
smoke_test
wait $writer
# If loads hang, the benchmark would never get to what may explain that.
[ "$what" = test ] || ! has_record failed || probes
[ "$what" = test ] || benchmark

until_percent 100
[ "$what" = bench ] || tests
# What is left goes to the steps that have not had their turn, and then to repeating them.
[ "$what" = test ] || benchmark
if [ "$what" = test ]; then
	sanitize_kernels
	exit 0
fi
until_half_of_the_rest
[ "$what" = bench ] || sanitize_kernels
until_half_of_the_rest
profile_kernels
until_percent 100
while [ $((round += 1)) -le "$rounds" ] && has_time; do
	benchmark
done
exit 0
