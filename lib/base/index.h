/* SPDX-License-Identifier: MIT */
/* A hash index of fixed capacity over an array that lives elsewhere. */
#ifndef LT_BASE_INDEX_H
#define LT_BASE_INDEX_H

#include "base/util.h"

#define LT_INDEX_MAX (UINT32_MAX / 4)

struct lt_index {
	struct lt_bucket {
		uint32_t hash;
		uint32_t number; /* the element's position plus one, or 0 if the bucket is free */
	} * buckets;
	uint32_t mask;
};

/* Room for @count elements, at most LT_INDEX_MAX. Returns 0 or -ENOMEM. */
int lt_index_init(struct lt_index *index, size_t count);
void lt_index_destroy(struct lt_index *index);

/* Seeded per process, so that a file cannot be built to collide. */
uint32_t lt_hash(const void *key, size_t len);

static inline void lt_index_prefetch(const struct lt_index *index, uint32_t hash)
{
	__builtin_prefetch(&index->buckets[hash & index->mask]);
}

/* The bucket of the element that @same accepts, or else the free one where it would go. */
static inline struct lt_bucket *lt_index_find(const struct lt_index *index, uint32_t hash,
					      bool (*same)(const void *key, size_t position),
					      const void *key)
{
	for (uint32_t i = hash;; i++) {
		struct lt_bucket *bucket = &index->buckets[i & index->mask];

		if (!bucket->number || (bucket->hash == hash && same(key, bucket->number - 1)))
			return bucket;
	}
}

#endif
