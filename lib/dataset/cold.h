/* SPDX-License-Identifier: MIT */
/*
 * The reads of a batch that may have to wait for storage. They are set aside, from all its columns,
 * and then made in rounds, each with many requests in flight:
 *
 *   lt_cold_plan()    chooses what the round reads, on a thread that may block
 *   lt_cold_start()   submits it, and fetch.done is called when the round can go on
 *   lt_cold_finish()  converts what was fetched into its place
 *
 * A direct read is of a file's own bytes, and is fetched. An indirect read needs a block to be
 * verified or unpacked, or its bytes to be computed, which only a blocking read of its source does.
 * So one round has its inputs brought into the cache, and a later one reads it.
 */
#ifndef LT_DATASET_COLD_H
#define LT_DATASET_COLD_H

#include "dataset/row-reader.h"
#include "io/fetch.h"

/* Serves one thread at a time. Start it zeroed, but for @reader, fetch.ctx and fetch.done. */
struct lt_cold {
	struct lt_row_reader *reader; /* whose bounce buffer the fetch uses too */

	struct lt_reads direct, indirect; /* the owner adds to these */
	uint64_t bytes; /* of the reads that were indeed cold */
	size_t planned; /* how many of the direct reads have been given to a fetch */
	struct lt_read *first; /* of the direct reads that the fetch is for */
	struct lt_read *last_advised; /* of the indirect reads, in the last round; or NULL */
	struct lt_fetch fetch;
};

void lt_cold_destroy(struct lt_cold *c);
/* Drops the reads that are left. */
void lt_cold_clear(struct lt_cold *c);

/* Returns 1, after which the round must be started and finished; 0 if all is read; or an error. */
int lt_cold_plan(struct lt_cold *c, struct lt_error *err);
void lt_cold_start(struct lt_cold *c);
int lt_cold_finish(struct lt_cold *c, struct lt_error *err);

#endif
