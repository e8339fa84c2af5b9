# SPDX-License-Identifier: MIT
# Adds one record to figures.txt, and prints it as a row of the report. A record is
#
#   kind|label|seconds|bytes|host bytes|note|card
#
# Its parts come from the environment. LINE is a program's figure: JSON, or a line of ops.

function number(key) {
	return match(line, "\"" key "\": [0-9.e+-]+") ? \
		substr(line, RSTART + length(key) + 4, RLENGTH - length(key) - 4) : ""
}

function text(key) {
	return match(line, "\"" key "\": \"[^\"]*") ? \
		substr(line, RSTART + length(key) + 5, RLENGTH - length(key) - 5) : ""
}

function join(a, separator, b) {
	return a == "" || b == "" ? a b : a separator b
}

function read_figure(part) {
	if (line ~ /^[{]/) {
		seconds = number("seconds")
		bytes = number("bytes")
		host_bytes = number("host_bytes")
		label = join(label, ": ", text("label"))
		note = join(note, "; ", text("note"))
	} else {
		split(line, part, "|")
		label = label ": " part[2]
		seconds = part[3]
	}
	if (seconds == "")
		kind = "fact"
}

function result() {
	if (kind == "figure")
		return sprintf("%.6g ms", 1000 * seconds) \
			(bytes + 0 && seconds + 0 ? sprintf(", %.3f GB/s", bytes / seconds / 1e9) : "")
	return kind == "fact" ? note : kind == "failed" ? "**failed**" : kind
}

BEGIN {
	kind = ENVIRON["KIND"]
	label = ENVIRON["LABEL"]
	note = ENVIRON["NOTE"]
	line = ENVIRON["LINE"]
	card = ENVIRON["card"]
	if (line != "")
		read_figure()
	gsub(/[|\n\r]/, " ", note)
	printf "%s|%s|%s|%s|%s|%s|%s\n", kind, label, seconds, bytes, host_bytes, note, card \
		>>(ENVIRON["logs"] "/figures.txt")
	if (kind == "started" || kind == "measured")
		exit
	row = sprintf("| %d | %s | %s | %s |", ENVIRON["NOW"] - ENVIRON["began"], label, result(),
		join(card == "fake driver" ? card : "", "; ", kind == "fact" ? "" : note))
	print row >>(ENVIRON["logs"] "/report.md")
	print row
}
