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

	pthread_mutex_t lock; /* guards the rest */
	uint32_t *pins; /* a count per page, allocated by the first pin */
	unsigned int pins_generation; /* a forked child inherits no locks */
};

/* A range of a mapping, in bytes from its base, and the whole pages around it. */
struct lt_pages {
	uint64_t first_byte, end_byte;
	uint64_t start, length;
};

/* Whether it is a file of a kind that can be mapped. */
bool lt_source_can_map(struct lt_source *source);

/* The first two need such a file. Errors from these name the file. */
int lt_mapping_new(struct lt_mapping **out, struct lt_source *file, uint64_t offset,
		   uint64_t length, uint64_t mode, struct lt_error *err);
/* The one read-only mapping of the whole file. */
int lt_mapping_shared(struct lt_mapping **out, struct lt_source *file, struct lt_error *err);
int lt_mapping_pages(struct lt_pages *out, const struct lt_mapping *map, uint64_t offset,
		     uint64_t length, struct lt_error *err);

static inline const char *lt_mapping_name(const struct lt_mapping *map)
{
	return map->source->name;
}

/* Calls @fn on each run of pages in the range that holds no pin. Needs the lock. */
void lt_mapping_each_unpinned(struct lt_mapping *map, const struct lt_pages *pages,
			      void (*fn)(struct lt_mapping *map, uint64_t start, uint64_t length));

#endif
