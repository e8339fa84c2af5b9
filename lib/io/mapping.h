/* SPDX-License-Identifier: MIT */
/* Mappings of byte ranges. */
#ifndef LT_IO_MAPPING_H
#define LT_IO_MAPPING_H

#include <lazytensor/map.h>

#include "io/source.h"

#define LT_MAP_MODES (LT_MAP_COPY_ON_WRITE | LT_MAP_SHARED_WRITE)

struct lt_mapping {
	lt_refs refs;
	struct lt_source *source; /* the file */
	uint64_t mode; /* 0 or one of LT_MAP_MODES */
	char *base; /* page aligned; NULL if the range is empty */
	uint64_t base_offset; /* in the file */
	uint64_t lead, size; /* the range asked for starts @lead bytes after @base */

	/* Under the file's lock: a tsearch() tree of the ranges that lt_mapping_private() gave out.
	 */
	void *claims;
	uint64_t claim_count;

	pthread_mutex_t lock; /* guards the rest */
	uint32_t *pins; /* a count per page, allocated by the first pin */
	unsigned int pins_generation; /* a forked child inherits no locks */
};

/* A range of a mapping, in bytes from its base, and the whole pages around it. */
struct lt_pages {
	uint64_t first_byte, end_byte;
	uint64_t start, length;
};

/* As a caller gives it: from the first byte that was mapped for it. */
struct lt_map_range {
	struct lt_mapping *map;
	uint64_t offset, length;
};

/* Whether it is a file of a kind that can be mapped. */
bool lt_source_can_map(struct lt_source *source);
/* Whether it is such a file, and no read of it waits for a server. */
bool lt_source_is_near(struct lt_source *source);

/* The first three need such a file. Errors from these name the file. */
int lt_mapping_new(struct lt_mapping **out, struct lt_source *file, uint64_t offset,
		   uint64_t length, uint64_t mode, struct lt_error *err);
/* The one read-only mapping of the whole file. */
int lt_mapping_shared(struct lt_mapping **out, struct lt_source *file, struct lt_error *err);
/* A range of a copy-on-write mapping that has been given to nobody else, with a reference. */
int lt_mapping_private(struct lt_map_range *out, struct lt_source *file, uint64_t offset,
		       uint64_t length, struct lt_error *err);
int lt_mapping_pages(struct lt_pages *out, const struct lt_mapping *map, uint64_t offset,
		     uint64_t length, struct lt_error *err);

static inline const char *lt_mapping_name(const struct lt_mapping *map)
{
	return map->source->name;
}

/* Calls @fn on each run of pages in the range that holds no pin. Needs the lock. */
void lt_mapping_each_unpinned(struct lt_mapping *map, const struct lt_pages *pages,
			      void (*fn)(struct lt_mapping *map, uint64_t start, uint64_t length));

/* As lt_mapping_pin(), but it reads nothing, and copies no page of a copy-on-write mapping. */
int lt_mapping_pin_on_fault(struct lt_mapping *map, uint64_t offset, uint64_t length,
			    struct lt_error *err);

/* One prefetch of several ranges, in order, on the engine of @ctx. */
int lt_prefetch_ranges(struct lt_prefetch **out, struct lt_context *ctx,
		       const struct lt_map_range *ranges, size_t count, struct lt_error *err);
/* It then takes one more lt_prefetch_free(). */
struct lt_prefetch *lt_prefetch_ref(struct lt_prefetch *prefetch);

#endif
