/* SPDX-License-Identifier: MIT */
/* Gathering rows: from memory at once, and from storage in waves of reads. */
#ifndef LT_DATASET_GATHER_H
#define LT_DATASET_GATHER_H

#include "dataset/readahead.h"
#include "io/fetch.h"

/* The most requests in a wave. */
#define LT_WAVE 256

/* Serves one thread at a time. Start it zeroed, but for the first group of fields. */
struct lt_gather {
	struct lt_dataset *set;
	bool no_map, unguarded, unchecked;
	struct lt_warmer warmer;
	void (*landed)(struct lt_gather *g); /* a wave has ended; runs on an engine's thread */

	uint64_t bytes_cached, bytes_cold;
	struct lt_reads reads; /* of one column; the owner adds them */
	struct lt_reader held;

	/* The shards that have been read since the last check. */
	struct lt_shard **touched;
	size_t touched_count;
	bool *is_touched; /* by number */
	uint64_t checked; /* when that ended */
	bool paused; /* since then, before this batch */

	char *bounce;
	uint64_t bounce_size;

	/* Cold reads, of any column, and the wave that has the next of them. */
	struct lt_reads cold;
	size_t cold_done;
	struct lt_fetch fetch;
	struct lt_wave {
		struct lt_fetch_range ranges[LT_WAVE];
		struct lt_read
			*firsts[LT_WAVE]; /* each range serves neighbouring reads from these */
	} * wave;
};

/* gather.c */

void lt_gather_destroy(struct lt_gather *g);

/* Starts a batch. */
void lt_gather_begin(struct lt_gather *g);
/* Delivers those of g->reads that are in memory, and leaves the others to the waves. */
int lt_gather_column(struct lt_gather *g, struct lt_column *column, struct lt_error *err);
/* Ends a gather, whether it failed or not. Fails if a shard that was read has changed. */
int lt_gather_check(struct lt_gather *g, struct lt_error *err);

/* Makes g->bounce at least this large. It is aligned for direct reads. */
int lt_gather_bounce(struct lt_gather *g, uint64_t size, struct lt_error *err);

/* cold.c */

/* Sets a read aside for a wave. */
int lt_gather_defer(struct lt_gather *g, struct lt_column *column, const struct lt_read *read,
		    enum lt_residency where, struct lt_error *err);
/* Returns 1, after which g->fetch must be started and the wave landed; 0 if none is left; or an
 * error. */
int lt_wave_plan(struct lt_gather *g, struct lt_error *err);
int lt_wave_land(struct lt_gather *g, struct lt_error *err);

#endif
