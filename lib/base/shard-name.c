// SPDX-License-Identifier: MIT
/* Making and recognising the names of shards. */
#include "base/shard-name.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENDING ".safetensors"
#define TAG_START "-save-"

/* The length of what comes before the numbers. */
static size_t stem_length(const char *whole)
{
	struct lt_str name = lt_path_unpacked(whole);

	return name.len - (lt_str_ends(name, ENDING) ? strlen(ENDING) : 0);
}

const char *lt_shard_name(char *buf, const char *whole, const char *tag, size_t i, size_t count)
{
	size_t stem = stem_length(whole);

	return lt_path_format(buf, "%.*s%s-%05zu-of-%05zu%s", (int)stem, whole, tag ? tag : "",
			      i + 1, count, whole + stem);
}

void lt_shard_tag(char tag[LT_SHARD_TAG_LEN + 1], int64_t time, uint32_t chance)
{
	snprintf(tag, LT_SHARD_TAG_LEN + 1, TAG_START "%08" PRIx32 "%08" PRIx32, (uint32_t)time,
		 chance);
}

int64_t lt_shard_tag_time(const char *text)
{
	if (strncmp(text, TAG_START, strlen(TAG_START)) != 0)
		return -1;
	text += strlen(TAG_START);
	return strspn(text, "0123456789abcdef") == 16 ? (int64_t)(strtoull(text, NULL, 16) >> 32) :
							-1;
}

const char *lt_shard_tag_in(const char *whole, const char *name)
{
	size_t stem = stem_length(whole);

	return !strncmp(name, whole, stem) && lt_shard_tag_time(name + stem) >= 0 ? name + stem :
										    NULL;
}

bool lt_is_shard_name(const char *whole, const char *name, const char *ending)
{
	size_t stem = stem_length(whole);
	size_t numbers = stem + (lt_shard_tag_in(whole, name) ? LT_SHARD_TAG_LEN : 0);

	return !strncmp(name, whole, stem) && !fnmatch(LT_SHARD_NUMBERS "*", name + numbers, 0) &&
	       !strcmp(name + numbers + LT_SHARD_NUMBERS_LEN,
		       LT_PATH("%s%s", whole + stem, ending));
}

char lt_shard_slot(const char *name)
{
	if (fnmatch(".*" LT_STAGE_ENDING "/[ab]/*", name, FNM_PATHNAME))
		return 0;
	return strchr(name, '/')[1];
}
