/* SPDX-License-Identifier: MIT */
/* Gathering a batch's rows: those that are in memory at once, and the others in cold.c. */
#ifndef LT_DATASET_GATHER_H
#define LT_DATASET_GATHER_H

#include "dataset/cold.h"
#include "dataset/readahead.h"

/* Serves one thread at a time. Start it zeroed, but for the first group of fields. */
struct lt_gather {
	struct lt_dataset *set;
	struct lt_dataset
		*lender; /* of bounce buffers: that, or one for all sources of a mixture */
	uint64_t flags; /* LT_LOADER_* */
	struct lt_readahead readahead;
	struct lt_row_reader reader;
	struct lt_cold cold;

	uint64_t bytes; /* of all the batch's reads so far */
	bool missed_remote; /* a read that is set aside waits for a run; the owner clears this */
	struct lt_reads reads; /* of one column; the owner adds them */

	/* The shards that have been read since the last check. */
	bool shares_checks; /* the owner takes them, and checks; see shared-checks.h */
	struct lt_shard **table; /* hashed by their addresses, as they can be of many datasets */
	unsigned int table_shift;
	struct lt_shard ***touched; /* its slots that are in use */
	size_t touched_count;
	unsigned int new_times; /* the sum of their files' counts, from before they were read */
	uint64_t checked; /* when that ended */
	bool paused; /* since then, before this batch */
};

/* Fails if a shard has changed. That counts a new time of a file with checksums, and passes it. */
int lt_shard_check(struct lt_shard *shard, struct lt_error *err);
unsigned int lt_shard_new_times(const struct lt_shard *shard);

/* Whether a few reads of local files or memory, made with no gather, are likely not to wait. */
bool lt_reads_seem_cached(const struct lt_reads *reads, struct lt_column *column);

void lt_gather_destroy(struct lt_gather *g);

/* Starts a batch. */
void lt_gather_begin(struct lt_gather *g);
/* Delivers those of g->reads that are in memory, and adds the others to g->cold. */
int lt_gather_column(struct lt_gather *g, struct lt_column *column, struct lt_error *err);
/*
 * Ends a gather, whether it failed or not. Fails if a shard that was read has changed, and returns
 * 1 if the gather has to be made again to be sure.
 */
int lt_gather_check(struct lt_gather *g, struct lt_error *err);

#endif
