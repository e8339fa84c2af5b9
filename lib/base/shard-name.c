// SPDX-License-Identifier: MIT
/* Making and recognising the names of shards. */
#include "base/shard-name.h"

#define ENDING ".safetensors"

/* The length of what comes before the numbers. */
static size_t stem_length(const char *whole)
{
	struct lt_str name = lt_path_unpacked(whole);

	return name.len - (lt_str_ends(name, ENDING) ? strlen(ENDING) : 0);
}

const char *lt_shard_name(char *buf, const char *whole, size_t i, size_t count)
{
	size_t stem = stem_length(whole);

	return lt_path_format(buf, "%.*s-%05zu-of-%05zu%s", (int)stem, whole, i + 1, count,
			      whole + stem);
}

bool lt_is_shard_name(const char *whole, const char *name, const char *ending)
{
	size_t stem = stem_length(whole);

	return !strncmp(name, whole, stem) && !fnmatch(LT_SHARD_NUMBERS "*", name + stem, 0) &&
	       !strcmp(name + stem + LT_SHARD_NUMBERS_LEN, LT_PATH("%s%s", whole + stem, ending));
}

char lt_shard_slot(const char *name)
{
	if (fnmatch(".*" LT_STAGE_ENDING "/[ab]/*", name, FNM_PATHNAME))
		return 0;
	return strchr(name, '/')[1];
}
