/* SPDX-License-Identifier: MIT */
/* Joining the tables of a model's shards into one. */
#ifndef LT_CATALOG_SHARDS_H
#define LT_CATALOG_SHARDS_H

#include "catalog/catalog.h"

struct lt_shard_set {
	const char *label; /* what messages call the model */
	struct lt_str folder;
	struct lt_listing names; /* of the shards, relative to @folder; joining sorts them */
	const char *ending; /* that each file has after its name, or NULL */
	/*
	 * A JSON object that maps tensors to the names of the shards that they are to come from, or
	 * NULL. Any other tensor that several shards have is unreadable.
	 */
	struct json_t *owners;
};

/* Opens the shards and adds them to @table, which may have files and metadata but no entries. */
int lt_shards_join(struct lt_table *table, struct lt_opener opener, struct lt_shard_set *set,
		   struct lt_error *err);

#endif
