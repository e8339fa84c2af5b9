/* SPDX-License-Identifier: MIT */
/* Gathering rows: from memory at once, and from storage in waves of reads. */
#ifndef LT_DATASET_GATHER_H
#define LT_DATASET_GATHER_H

#include "dataset/dataset.h"
#include "io/engine.h"

/* The most requests in a wave. */
#define LT_WAVE 256

/* Bytes of one shard that go to one place. */
struct lt_read {
	struct lt_shard *shard;
	const struct lt_column *column;
	uint64_t offset, length;
	char *to;
	uint64_t phase; /* as for lt_conversion_run() */
	union {
		const char *from; /* where they are in memory */
		bool buffered; /* if cold: to be read through the page cache */
	};
};

struct lt_reads {
	struct lt_read *at;
	size_t count, room;
};

/* Neighbouring reads, as an engine's one request. */
struct lt_request {
	struct lt_io io;
	struct lt_gather *gather;
	struct lt_io_engine *engine;
	struct iovec iov;
	uint64_t end; /* of what is needed; the request may be rounded up past it */
	const struct lt_read *first, *last;
	ssize_t result;
};

/* Serves one thread at a time. Start it zeroed, but for the first group of fields. */
struct lt_gather {
	struct lt_dataset *set;
	bool no_map;
	uint64_t blocks; /* how many the order cuts the dataset into, or 0 */
	size_t files_max; /* that a wave may hold open */
	void (*landed)(struct lt_gather *g); /* a wave has ended; runs on an engine's thread */

	uint64_t bytes_cached, bytes_cold;
	struct lt_reads reads; /* of the column in hand */
	bool starved; /* of memory for them */
	struct lt_disk *held;

	/* The shards that have been read since the last check. */
	struct lt_shard **touched;
	size_t touched_count;
	bool *is_touched; /* by number */

	char *bounce;
	uint64_t bounce_size;

	/* Cold reads, of any column, and the wave that has the next of them. */
	struct lt_reads cold;
	size_t cold_done;
	struct lt_wave {
		size_t count, file_count;
		atomic_size_t pending;
		struct lt_request requests[LT_WAVE];
		struct lt_disk *files[LT_WAVE];
	} * wave;
};

/* gather.c */

void lt_gather_destroy(struct lt_gather *g);

/* Notes that rows are wanted at @to. All until the next lt_gather_column() are of one column. */
void lt_gather_add(struct lt_gather *g, const struct lt_column *column, uint64_t first,
		   uint64_t rows, char *to);
/* Delivers those that are in memory, and leaves the others to the waves. */
int lt_gather_column(struct lt_gather *g, struct lt_column *column, struct lt_error *err);
/* Ends a gather, whether it failed or not. Fails if a shard that was read has changed. */
int lt_gather_check(struct lt_gather *g, struct lt_error *err);

/* Returns a new last read, or NULL. */
struct lt_read *lt_reads_push(struct lt_reads *reads);
/* Makes g->bounce at least this large. It is aligned for direct reads. */
int lt_gather_bounce(struct lt_gather *g, uint64_t size, struct lt_error *err);
/* Converts a read's stored bytes into its place. */
void lt_read_put(const struct lt_read *read, const char *from);

/* cold.c */

/* Sets a read aside for a wave. Needs its disk acquired. */
int lt_gather_defer(struct lt_gather *g, struct lt_column *column, const struct lt_read *read,
		    bool direct, struct lt_error *err);
/* Returns 1, after which the wave must be started and landed; 0 if none is left; or an error. */
int lt_wave_plan(struct lt_gather *g, struct lt_error *err);
void lt_wave_start(struct lt_gather *g);
int lt_wave_land(struct lt_gather *g, struct lt_error *err);

#endif
