/* SPDX-License-Identifier: MIT */
/*
 * One scaled weight, while its layout is worked out from the entries that store it. A failure here
 * says why that weight cannot be decoded, and leaves naming it to the caller.
 */
#ifndef LT_CATALOG_SCALED_WEIGHT_H
#define LT_CATALOG_SCALED_WEIGHT_H

#include "catalog/assemble/scaled/config.h"
#include "compute/scaled/source.h"
#include "format/table.h"

#define LT_WEIGHT_RANK_MAX 8
#define LT_WEIGHT_ENTRIES_MAX 24
/* No ending that is put on a name here is longer. */
#define LT_ENDING_MAX 40

struct lt_weight {
	const struct lt_table *table;
	const struct lt_quant_config *config;
	char *scratch; /* for a name, with room for any of the table's and an ending */
	bool lone_shard; /* so a part that is not found may be in another file */

	struct lt_str name; /* of the decoded weight */
	const struct lt_entry *codes, *scales;
	/* The entries that it replaces. */
	const struct lt_entry *entries[LT_WEIGHT_ENTRIES_MAX];
	size_t entry_count;

	/* What a layout fills in. The shape is in the order of the codes. */
	struct lt_scaled s;
	int64_t shape[LT_WEIGHT_RANK_MAX];
	uint32_t rank;
	bool transposed; /* the last two dimensions of the weight are the other way round */
};

/* weight.c */

/* The entry or tie that is called @stem and then @ending, or NULL. */
const struct lt_entry *lt_weight_find(const struct lt_weight *w, struct lt_str stem,
				      const char *ending);
/* The weight's name, up to and with its last dot. */
struct lt_str lt_weight_module(const struct lt_weight *w);
/* As lt_weight_find(), and the weight replaces that entry. */
const struct lt_entry *lt_weight_take(struct lt_weight *w, struct lt_str stem, const char *ending);
/* The product of an entry's sizes from dimension @first up to @end. */
uint64_t lt_sizes_product(const int64_t *shape, uint32_t first, uint32_t end);

/* Fails as an unknown layout, with the dtypes and shapes of the codes and of @other. */
int lt_weight_mismatch(const struct lt_weight *w, const struct lt_entry *other,
		       struct lt_error *err);
/* Fails unless the entry can be read at any offset, as it is. */
int lt_weight_check_entry(const struct lt_entry *entry, struct lt_error *err);
/*
 * Makes @entry a part of the weight, once s.matrices is set. @m has the packing and the numbers of
 * rows and columns. The entry must be the size of one such matrix, or of one for each in the stack.
 */
int lt_weight_set_part(struct lt_weight *w, enum lt_scaled_part part, const struct lt_entry *entry,
		       struct lt_stored_matrix m, struct lt_error *err);

/* blocks.c */

/*
 * Works out which codes share a scale, from the shapes of the weight and of its scales. Sets
 * s.matrices, the shape of a block, and the rows and columns of the codes and the scales.
 */
int lt_weight_find_blocks(struct lt_weight *w, struct lt_error *err);
/* The size of the blocks that cut @size into @count, if the configuration or a division says. */
uint64_t lt_weight_group_size(const struct lt_weight *w, uint64_t size, uint64_t count);
/* Sets the scheme to @type and how its scales are shared. */
void lt_weight_name_scheme(struct lt_weight *w, const char *type);

/* The layouts. Each fills in the weight, and takes the entries that belong to it. */

/* in-rows.c: codes in the weight's own order. */
int lt_layout_plain(struct lt_weight *w, struct lt_error *err);
int lt_layout_plain_or_fp4(struct lt_weight *w, struct lt_error *err);
int lt_layout_packed(struct lt_weight *w, struct lt_error *err);
int lt_layout_mx_blocks(struct lt_weight *w, struct lt_error *err);

/* gptq.c: GPTQ and AWQ, which have a row for each input. */
int lt_layout_qweight(struct lt_weight *w, struct lt_error *err);

#endif
