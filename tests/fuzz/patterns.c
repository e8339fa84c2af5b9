// SPDX-License-Identifier: MIT
/* The keys of an adapter's rank_pattern, which 'tensor-inspect merge' translates and compiles. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "merge/module-regex.h"

/* A key, and the name of a module. */
void fuzz_patterns(struct bytes input)
{
	struct bytes first = next_part(&input);
	char *key = strndup(first.data, first.size);
	char *name = strndup(input.data ? input.data : "", input.size < 200 ? input.size : 200);
	char deeper[256];
	regex_t expression;

	MUST(key && name);
	if (module_regex_compile(&expression, key)) {
		bool matches = !regexec(&expression, name, 0, NULL, 0);

		/* A key is for the end of a name, unless it is anchored. */
		snprintf(deeper, sizeof(deeper), "model.%s", name);
		MUST(!matches || strchr(key, '^') || !regexec(&expression, deeper, 0, NULL, 0));
		MUST(!module_key_is_plain(key) || !regexec(&expression, key, 0, NULL, 0));
		regfree(&expression);
	}
	free(name);
	free(key);
}
