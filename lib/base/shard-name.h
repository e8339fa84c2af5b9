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
#define LT_SHARD_NAME(whole, i, count) lt_shard_name((char[PATH_MAX + 1]){ 0 }, whole, i, count)
const char *lt_shard_name(char *buf, const char *whole, size_t i, size_t count);

/* Whether @name is that of any shard of @whole, followed by @ending. */
bool lt_is_shard_name(const char *whole, const char *name, const char *ending);

/*
 * While a local save replaces shards, its index names the new ones as ".NAME.ltsave/a/SHARD", or
 * with "b". Returns that letter, or 0 for any other name in an index.
 */
char lt_shard_slot(const char *name);

#endif
