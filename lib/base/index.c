// SPDX-License-Identifier: MIT
/* Allocates the hash index's buckets. Lookups probe linearly, so a third is always left free. */
#include "base/index.h"

#include <errno.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/pages.h"

int lt_index_init(struct lt_index *index, size_t count)
{
	size_t buckets = 4;

	if (count > LT_INDEX_MAX)
		return -ENOMEM;
	while (buckets < count + count / 2 + 1)
		buckets *= 2;
	index->buckets = lt_malloc_huge(buckets * sizeof(*index->buckets));
	if (!index->buckets)
		return -ENOMEM;
	memset(index->buckets, 0, buckets * sizeof(*index->buckets));
	index->mask = (uint32_t)(buckets - 1);
	return 0;
}

void lt_index_destroy(struct lt_index *index)
{
	free(index->buckets);
	index->buckets = NULL;
}

uint32_t lt_hash(const void *key, size_t len)
{
	/* Address space randomisation supplies the seed. */
	return (uint32_t)XXH3_64bits_withSeed(key, len, (uintptr_t)lt_hash);
}
