/* SPDX-License-Identifier: MIT */
/* The .metadata file of torch.distributed.checkpoint. lazytensor-dcp(7) has its layout. */
#ifndef LT_FORMAT_DCP_H
#define LT_FORMAT_DCP_H

#include "compute/joined/joined.h"
#include "format/table.h"

/* Of the keys that lead to an item. The nesting is no deeper. */
#define LT_DCP_PATH_MAX 100

/* A tensor, or any other value of the state. */
struct lt_dcp_item {
	struct lt_str name;
	/* The keys, which are text and integers, that its name is made of; or none. */
	const struct lt_meta *path;
	uint32_t path_len;
	bool is_value; /* it is then a vector of U8, in one chunk: what torch.save made of it */
	const struct lt_error *fault; /* why it is unreadable, or NULL */
	enum lt_dtype dtype;
	uint32_t rank;
	const int64_t *shape; /* as PyTorch has it, which counts F4 in pairs */
	struct lt_joined_part *chunks; /* but for the empty ones; not checked against the shape */
	size_t count;
};

/* Start it zeroed. All that it points to lasts until @memory is destroyed. */
struct lt_dcp_metadata {
	struct lt_table memory;
	struct lt_dcp_item *items;
	size_t count;
	struct lt_str *files; /* the names that chunks refer to by number */
	size_t file_count;
	struct lt_str state; /* what Python's save() adds, for LT_STATE_KEY; or no data */
};

bool lt_dcp_recognise(struct lt_str head);
/* Messages leave naming the file to the caller. */
int lt_dcp_parse(struct lt_dcp_metadata *out, struct lt_source *source, struct lt_error *err);

#endif
