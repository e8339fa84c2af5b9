/* SPDX-License-Identifier: MIT */
/* The names of shards: "model.safetensors" is cut into "model-00001-of-00002.safetensors" etc. */
#ifndef LT_BASE_SHARD_NAME_H
#define LT_BASE_SHARD_NAME_H

#include "base/path.h"

/* The numbers in a shard's name, as a pattern for fnmatch(). */
#define LT_SHARD_NUMBERS "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]"
#define LT_SHARD_NUMBERS_LEN (sizeof("-00001-of-00002") - 1)
#define LT_SHARDS_MAX 99999

/* In these calls, @whole is the name of the file that is cut, without its folder. */

/* The name of shard @i, which counts from 0. It lasts to the end of the block. */
#define LT_SHARD_NAME(whole, i, count) LT_TAGGED_SHARD_NAME(whole, NULL, i, count)
#define LT_TAGGED_SHARD_NAME(whole, tag, i, count) \
	lt_shard_name((char[PATH_MAX + 1]){ 0 }, whole, tag, i, count)
const char *lt_shard_name(char *buf, const char *whole, const char *tag, size_t i, size_t count);

/*
 * Where nothing can be renamed, each save's shards have a tag before their numbers. It is "-save-",
 * and then the save's time and a random number, as 8 hexadecimal digits each.
 */
#define LT_SHARD_TAG_LEN (sizeof("-save-") - 1 + 16)
void lt_shard_tag(char tag[LT_SHARD_TAG_LEN + 1], int64_t time, uint32_t chance);
/* The time in the tag that @text starts with, or -1 if it starts with none. */
int64_t lt_shard_tag_time(const char *text);
/* Where the tag is in the name of one of @whole's shards, or NULL. */
const char *lt_shard_tag_in(const char *whole, const char *name);

/* Whether @name is that of any shard of @whole, with a tag or none, followed by @ending. */
bool lt_is_shard_name(const char *whole, const char *name, const char *ending);

/*
 * While a local save replaces shards, its index names the new ones as ".NAME.ltsave/a/SHARD", or
 * with "b". Returns that letter, or 0 for any other name in an index.
 */
char lt_shard_slot(const char *name);

#endif
