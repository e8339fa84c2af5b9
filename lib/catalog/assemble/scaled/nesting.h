/* SPDX-License-Identifier: MIT */
/* Keeping a PyTorch checkpoint's nesting in step with its table, as weights are decoded. */
#ifndef LT_CATALOG_SCALED_NESTING_H
#define LT_CATALOG_SCALED_NESTING_H

#include "catalog/assemble/scaled/state.h"

/* Sets the table's renames, before its entries change. */
int lt_nesting_note_renames(struct lt_table *table, lt_rename_fn *new_name, void *arg,
			    struct lt_error *err);

/*
 * Applies those to the @text of lt_file_nesting(). Returns false, and spoils the text, unless each
 * entry has a node, and each that has changed is an item of a dict.
 */
bool lt_nesting_rename(char *text, const struct lt_table *table);

#endif
