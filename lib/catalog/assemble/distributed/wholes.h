/* SPDX-License-Identifier: MIT */
/* Collecting the chunks of tensors by name, from any number of files, and listing the wholes. */
#ifndef LT_CATALOG_WHOLES_H
#define LT_CATALOG_WHOLES_H

#include "compute/joined/joined.h"
#include "format/table.h"

struct lt_whole {
	struct lt_str name;
	enum lt_dtype dtype; /* LT_DTYPE_NONE until it is described */
	uint32_t rank;
	int64_t *shape; /* this and the boxes count F4 in pairs, as PyTorch does */
	/* Of those with one box, the first in the order of their file numbers counts. */
	struct lt_joined_part *parts;
	size_t count;
	struct lt_error *fault; /* the first reason why it is unreadable, or NULL */
	const void *origin; /* for the caller */
};

/* Start it zeroed, but for the first three. Names and boxes must last until it is destroyed. */
struct lt_wholes {
	const char *label; /* what messages call the checkpoint */
	struct lt_part_store *store; /* NULL if the parts come open; the wholes own those */
	struct lt_source *index; /* the first input of every tensor, or NULL */
	bool compares_copies; /* a tensor that several ranks have whole must be the same in all */
	struct lt_whole *all;
	size_t count;
	struct json_t *numbers; /* by name */
	struct lt_table memory;
};

void lt_wholes_destroy(struct lt_wholes *wholes);

/* The one that is called @name, which is added if it is new. It lasts until the next call. */
int lt_wholes_get(struct lt_whole **out, struct lt_wholes *wholes, struct lt_str name,
		  struct lt_error *err);

/* The following return 0 if only that tensor fails. */

int lt_whole_fail(struct lt_whole *whole, const struct lt_error *why, struct lt_error *err);
/* Every file has to describe it the same. */
int lt_whole_describe(struct lt_wholes *wholes, struct lt_whole *whole, enum lt_dtype dtype,
		      const int64_t *shape, uint32_t rank, struct lt_error *err);
int lt_whole_add_part(struct lt_whole *whole, const struct lt_joined_part *part,
		      struct lt_error *err);
/*
 * Adds a readable entry of file number @file as the part at @corner, which may be NULL for 0. An
 * empty one is left out.
 */
int lt_whole_add_entry(struct lt_wholes *wholes, struct lt_whole *whole,
		       const struct lt_entry *entry, const int64_t *corner, uint32_t file,
		       struct lt_error *err);

/* Adds the tensor to @table, as unreadable if it has to be. */
int lt_whole_list(struct lt_table *table, struct lt_wholes *wholes, struct lt_whole *whole,
		  struct lt_error *err);

/* An entry as a part, in which F4 is bytes. */
int lt_entry_part(struct lt_tensor **out, const struct lt_entry *entry, struct lt_error *err);
/* What the parts of a tensor of @dtype have. */
static inline enum lt_dtype lt_part_dtype(enum lt_dtype dtype)
{
	return dtype == LT_F4 ? LT_U8 : dtype;
}

/* Whether the CRCs of two parts show that their values differ. */
bool lt_parts_differ(const struct lt_tensor *a, const struct lt_tensor *b);

#endif
