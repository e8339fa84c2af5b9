# SPDX-License-Identifier: MIT
# What a step's log comes to, in one line: Check's count of cases, or else the last message.

NR == 1 || /^[{]"/ || /^(ours|peer)[|]/ || !NF { next }
/^ok [0-9]/ { passed++ }
/^not ok [0-9]/ && !failed++ { first = $0 }
/^skipped: / { skipped = skipped "; " $0 }
{ last = $0 }

END {
	if (!passed && !failed)
		print substr(last, 1, 300)
	else if (failed)
		printf "%d of %d cases failed; %s\n", failed, passed + failed, substr(first, 1, 300)
	else
		printf "%d cases passed%s\n", passed, substr(skipped, 1, 300)
}
