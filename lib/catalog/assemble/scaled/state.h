/* SPDX-License-Identifier: MIT */
/* Keeping a file's saved state in step with its table, as weights are decoded. */
#ifndef LT_CATALOG_SCALED_STATE_H
#define LT_CATALOG_SCALED_STATE_H

#include "format/table.h"

/* The name of what replaces a tensor: @name itself if nothing does, and NULL data if it has gone.
 */
typedef struct lt_str lt_rename_fn(void *arg, struct lt_str name);

/* Rewrites any saved state in the table's metadata. */
int lt_state_rename(struct lt_table *table, lt_rename_fn *new_name, void *arg,
		    struct lt_error *err);

#endif
