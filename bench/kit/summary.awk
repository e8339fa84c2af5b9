# SPDX-License-Identifier: MIT
# summary.awk PLANNED FIGURES: the kit's summary, from the steps' labels and record.awk's records.
# Exits with 1 if a step failed, or else with 3 if one did not run to its end.

function add_figure(label, i) {
	if (!(label in runs))
		order[++rows] = label
	for (i = ++runs[label]; i > 1 && times[label, i - 1] > $3 + 0; i--)
		times[label, i] = times[label, i - 1]
	times[label, i] = $3 + 0
	bytes[label] = $4 + 0
	if (match($6, /^(perhaps )?not (cold|warm)/))
		doubt[label] = substr($6, RSTART, RLENGTH)
	if (label ~ /^large: lazytensor/ && $5 != "" && (host == "" || $5 + 0 > host))
		host = $5 + 0
}

function best(label) {
	return label in runs ? times[label, 1] : 0
}

function rate(label) {
	return best(label) ? bytes[label] / best(label) / 1e9 : 0
}

# The fastest figure whose label starts so, of those that moved about `size` bytes, if that is given.
function fastest(prefix, size, r, label, found) {
	for (r = 1; r <= rows; r++) {
		label = order[r]
		if (index(label, prefix) != 1 || (size && (bytes[label] < 0.99 * size || bytes[label] > 1.01 * size)))
			continue
		if (found == "" || best(label) < best(found))
			found = label
	}
	return found
}

function print_times(r, label, heading) {
	for (r = 1; r <= rows; r++) {
		label = order[r]
		if (label ~ /^(probe|sweep|writing|operations|PyTorch)/)
			continue
		if (!heading++)
			print "\n| " card " | runs | best, ms | median, ms | GB/s |\n|---|---:|---:|---:|---:|"
		printf "| %s | %d | %.3f | %.3f | %.2f |\n", label (label in doubt ? " (" doubt[label] ")" : ""),
			runs[label], 1000 * best(label), 1000 * times[label, int((runs[label] + 1) / 2)],
			rate(label)
	}
}

# `unfit` is why the figures do not answer the question, if they do not.
function verdict(met, unfit) {
	if (card == "fake driver")
		unfit = card
	return unfit != "" ? "not judged: " unfit : met ? "met" : "**missed**"
}

function print_operations(r, name, ours, theirs, heading) {
	for (r = 1; r <= rows; r++) {
		name = order[r]
		if (!sub(/^operations: /, "", name))
			continue
		if (!heading++)
			print "\n| " card " | ours, ms | PyTorch, ms | time ratio | |\n|---|---:|---:|---:|---|"
		ours = best(order[r])
		theirs = best("PyTorch's operations: " name)
		printf "| %s | %.4f | %s |\n", name, 1000 * ours, (!theirs || !ours) ? "not run | |" : \
			sprintf("%.4f | %.3f | %s", 1000 * theirs, theirs / ours, verdict(theirs >= ours))
	}
}

function print_list(title, items) {
	if (items != "")
		printf "\n%s:\n\n%s", title, items
}

function print_outcomes(p, label, state, item, count, list) {
	for (p = 1; p <= plans; p++) {
		label = planned[p]
		state = label in outcome ? outcome[label] : "not run"
		if (state == "started" || state == "stopped")
			state = label in completed ? "measured" : "stopped"
		count[state]++
		item = (label in said) && said[label] != "" ? label ": " substr(said[label], 1, 160) : label
		list[state] = list[state] "- " item "\n"
	}
	print_list("Not run", list["not run"])
	print_list("Stopped before the end", list["stopped"])
	print_list("Peers and tools that did not work", list["unavailable"])
	print_list("**Failed**", list["failed"])
	printf "\nSteps: %d passed, %d measured, %d failed, %d unavailable, %d skipped, %d stopped, %d not run.\n",
		count["passed"], count["measured"], count["failed"], count["unavailable"],
		count["skipped"], count["stopped"], count["not run"]
	return count["failed"] ? 1 : count["stopped"] || count["not run"] ? 3 : 0
}

# Compares the best times of two figures. `least` or `most` bounds the first over the second.
function target(work, over, under, least, most, ratio, goal, why) {
	goal = most ? "at most " most "x" : least < 1 ? 100 * least "%" : least == 1 ? "ahead" : least "x"
	if (!best(over) || !best(under)) {
		print "| " work " | " goal " | not run | |"
		return
	}
	ratio = best(over) / best(under)
	why = under in doubt ? doubt[under] : over in doubt ? doubt[over] : ""
	if (under ~ /^large/ && bytes[under] < 16e9)
		why = sprintf("only %.3g GB", bytes[under] / 1e9)
	printf "| %s | %s | %s | %s |\n", work, goal,
		(most || least >= 1) ? sprintf("%.3fx", ratio) : sprintf("%.1f%%", 100 * ratio),
		verdict(most ? ratio <= most : ratio >= least, why)
}

# Our set-up is on the clock, as a peer's is. Of a peer's settings the fastest counts.
function against_peers(group, ours, names, n) {
	ours = group ": lazytensor into PyTorch"
	split("InstantTensor|safetensors' prefetch|fastsafetensors", names, "|")
	for (n = 1; n in names; n++)
		target(group ", into PyTorch, over " names[n],
			fastest(group ": " names[n], bytes[ours]), ours, 1)
}

function print_targets(ways, n) {
	print "\n| " card " | target | measured | |\n|---|---:|---:|---|"
	split("|, prepared| into PyTorch| into PyTorch, prepared", ways, "|")
	for (n = 1; n in ways; n++)
		target("large" ways[n] ", of the pinned copy", "large: pinned copy",
			"large: lazytensor" ways[n], 0.9)
	print "| large, host memory taken | at most 256 MiB | " (host == "" ? "not run | |" : \
		sprintf("%.1f MiB | %s |", host / MiB, verdict(host <= 256 * MiB)))
	against_peers("large")
	against_peers("many tensors")
	target("warm, over safetensors", fastest("warm: safetensors, "), "warm: lazytensor", 3)
	target("cold, of the disk", "cold: the disk alone", "cold: lazytensor", 0.9)
	target("warm, into PyTorch: time, over C", "warm: lazytensor into PyTorch", "warm: lazytensor", 0, 1.05)
	target("cold, into PyTorch: time, over C", "cold: lazytensor into PyTorch", "cold: lazytensor", 0, 1.05)
	print "\n\"Prepared\" leaves our pinning off the clock. Against a peer, both sides' is on it."
}

function print_fastest(prefix, label) {
	label = fastest(prefix)
	if (label != "")
		printf "Fastest on the %s, at %.2f GB/s: %s.\n", card, rate(label), label
}

BEGIN {
	FS = "|"
	MiB = 1048576
}

FILENAME == ARGV[1] {
	planned[++plans] = $0
	is_planned[$0]
	next
}

{ card = $7 }

$1 == "figure" { add_figure($2) }

$1 != "figure" && $1 != "fact" {
	if (!($2 in is_planned))
		planned[++plans] = $2
	is_planned[$2]
	outcome[$2] = $1
	said[$2] = $6
	if ($1 == "measured")
		completed[$2]
}

END {
	if (card == "")
		card = "no GPU"
	print "\n## Summary"
	print_times()
	print_operations()
	status = print_outcomes()
	if ("large: lazytensor" in is_planned) {
		print_targets()
		print_fastest("probe, page cache: pread")
		print_fastest("probe, page cache: mapping")
		print_fastest("sweep")
	}
	exit status
}
