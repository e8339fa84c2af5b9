// SPDX-License-Identifier: MIT
/*
 * Linux gives a process 65,530 mappings, and a model can have more tensors than that. So once a
 * file has many copy-on-write mappings, further views are cut from a few of the whole file. Each of
 * those gives a byte out only once, so no view sees what was written to another.
 */
#include <search.h>
#include <stdlib.h>

#include "base/fork.h"
#include "io/local/disk.h"
#include "io/mapping.h"

/* Until a file has this many, each view has its own mapping, and takes all its pages with it. */
#define SEPARATE_MAX 16
/* A mapping is no longer cut from once its dropped views outnumber the others by this. */
#define DROPPED_MAX 1024

struct claim {
	uint64_t start, end;
};

/* Ranges that overlap are equal. */
static int by_range(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return (a->start >= b->end) - (b->start >= a->end);
}

static bool add_claim(struct lt_mapping *map, struct claim *claim)
{
	struct claim **found = tsearch(claim, &map->claims, by_range);

	if (!found || *found != claim)
		return false;
	map->claim_count++;
	return true;
}

/* Under the disk's lock: a reference to a mapping in which @claim is free, or NULL. */
static struct lt_mapping *find_mapping(struct lt_disk *disk, struct claim *claim)
{
	struct lt_mapping **vacant = NULL;

	for (struct lt_mapping **at = disk->divided; at < disk->divided + LT_DISK_DIVIDED; at++) {
		struct lt_mapping *map = *at;

		/* The lock keeps even a mapping with no references from being freed. */
		if (map && !tfind(claim, &map->claims, by_range) && lt_refs_try_get(&map->refs))
			return map;
		if (!vacant && (!map || map->claim_count > 2 * (uint64_t)map->refs + DROPPED_MAX))
			vacant = at;
	}
	if (!vacant ||
	    lt_mapping_new(vacant, &disk->source, 0, LT_TO_END, LT_MAP_COPY_ON_WRITE, NULL))
		return NULL;
	return *vacant;
}

static struct lt_mapping *claim_range(struct lt_disk *disk, uint64_t offset, uint64_t length)
{
	struct claim *claim = malloc(sizeof(*claim));
	struct lt_mapping *map;
	bool claimed;

	if (!claim)
		return NULL;
	*claim = (struct claim){ offset, offset + length };
	lt_lock(&disk->lock);
	map = find_mapping(disk, claim);
	claimed = map && add_claim(map, claim);
	lt_unlock(&disk->lock);
	if (claimed)
		return map;
	lt_mapping_unref(map);
	free(claim);
	return NULL;
}

int lt_mapping_private(struct lt_map_range *out, struct lt_source *file, uint64_t offset,
		       uint64_t length, struct lt_error *err)
{
	struct lt_disk *disk = lt_disk_of(file);

	*out = (struct lt_map_range){ NULL, offset, length };
	/* A page that a neighbour has copied would not show what is then written to the file. */
	if (length && disk->private_maps >= SEPARATE_MAX && !disk->written)
		out->map = claim_range(disk, offset, length);
	if (out->map)
		return 0;
	out->offset = 0;
	return lt_mapping_new(&out->map, file, offset, length, LT_MAP_COPY_ON_WRITE, err);
}
