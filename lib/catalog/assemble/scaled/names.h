/* SPDX-License-Identifier: MIT */
/* Telling from their names and dtypes which entries are the codes of a scaled weight. */
#ifndef LT_CATALOG_SCALED_NAMES_H
#define LT_CATALOG_SCALED_NAMES_H

#include "catalog/assemble/scaled/weight.h"

/* One library's names for a weight's codes and scales. They have a stem in common. */
struct lt_weight_names {
	const char *codes, *scales, *decoded; /* what follows the stem */
	int (*layout)(struct lt_weight *w, struct lt_error *err);
	const char *library; /* if it has no layout here, whose it is */
};

/* Whether its dtype and shape are those of some layout's codes. Most entries' are not. */
bool lt_may_be_codes(const struct lt_entry *entry);
/* For FSDP, bitsandbytes can store its packed bytes as one column of any float. */
bool lt_is_bytes_as_floats(const struct lt_table *table, const struct lt_entry *entry);
/* Whether it would be codes, if it had scales, in a model that is known to be quantised. */
bool lt_is_named_as_codes(const struct lt_entry *entry);

/* The weight in the same module, if @scales has a name that any library might give its scales. */
const struct lt_entry *lt_weight_beside(const struct lt_weight *w, const struct lt_entry *scales);

/* The names that w->codes has scales under, or NULL. Sets w->scales. */
const struct lt_weight_names *lt_weight_names_of(struct lt_weight *w);

/* For tensors that are in no file: whether @exists knows any name that those codes' scales have. */
bool lt_has_named_scales(struct lt_str codes, enum lt_dtype dtype,
			 bool (*exists)(void *arg, struct lt_str name), void *arg);

/* Works out the whole layout, and takes all the entries that have no use once it is decoded. */
int lt_weight_describe(struct lt_weight *w, const struct lt_weight_names *names,
		       struct lt_error *err);

#endif
