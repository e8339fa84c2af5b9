/* SPDX-License-Identifier: MIT */
/*
 * The pipeline behind every load and scan.
 *
 * The planner cuts items into pieces, and packs pieces into chunks, a bounded number of which are
 * in flight. Each chunk goes round these states:
 *
 *   idle       in p->idle, until there is something to plan           pipeline.c, plan.c
 *   planned    it waits for a staging slot                            staging.c
 *   reading    a worker or a fetch reads it; a worker checks, casts   chunk.c, extent.c, tile.c
 *   copying    a copy queue moves it to or from any GPU               deliver.c
 *   retired    the consumer accounts for its pieces, and recycles it  load.c, scan.c
 *
 * There is no coordinating thread: whoever recycles a chunk plans the next. Every item ends with a
 * piece, even if it is empty, has failed or was cancelled, so there is one way for it to finish.
 *
 * The pipeline's lock is held to plan and to account, and never across a read or a wait for a GPU.
 * Staging's lock, and then the worker pool's, may be taken under it.
 */
#ifndef LT_LOAD_PIPELINE_H
#define LT_LOAD_PIPELINE_H

#include <lazytensor/load.h>

#include "base/monitor.h"
#include "io/cancel.h"
#include "load/chunk.h"

/* What is done with the chunks that come out of a pipeline: a load, a scan, or statistics. */
struct lt_consumer {
	/*
	 * It reads the values in the chunks' slots, and takes its time. So items have no
	 * destination, and the pipeline has slots of its own, in which every piece is aligned.
	 */
	bool reads_slots;
	/* Optional. Runs on the worker that has read a chunk, without the lock. */
	void (*process)(struct lt_chunk *chunk);
	/*
	 * Optional, for one that needs numbers only once. Before @process, it may get a piece in
	 * steps, each of which is read over the last.
	 */
	void (*process_step)(struct lt_chunk *chunk, const struct lt_piece *piece, const char *data,
			     uint64_t done, uint64_t length);
	/* These two have the lock. The first accounts for and recycles the chunk, now or later. */
	void (*retire)(struct lt_chunk *chunk);
	/* Optional. An item has had all its pieces, and any CRC has been checked. */
	void (*item_done)(struct lt_pipeline *p, struct lt_work_item *item);
};

struct lt_pipeline {
	const struct lt_consumer *consumer;
	struct lt_context *ctx;
	struct lt_pool *pool;
	struct lt_staging *staging;
	const struct lt_kernels *kernels;
	unsigned int binding_count;
	struct lt_gpu_binding {
		struct lt_copy_queue *copy_queue;
		void *stream; /* the caller's */
	} bindings[LT_GPUS_MAX]; /* one for each GPU that takes part */
	struct lt_work_item *items;
	struct lt_work_item **start_order; /* NULL if they are started in their own order */
	size_t count;
	uint64_t flags; /* LT_LOAD_* */
	uint64_t max_pending; /* as in the options */
	bool transposes; /* the consumer has a transposer, whose buffers leave room for fewer slots
			  */
	bool ordered; /* the consumer gets chunks in the order in which they were planned */
	unsigned int depth; /* the most chunks that it has */
	struct lt_fetch_limit reading;
	uint64_t chunk_bytes;
	uint64_t window; /* the most bytes in a tile that passes through a slot */
	uint64_t reserved;
	bool own_slots; /* if not, chunks claim shared ones */
	atomic_bool cancelled;
	/* Its workers have it as they read a remote file. It is set once no such read is wanted. */
	struct lt_cancel token;
	atomic_bool behind_stream; /* while there are @stream_marks */
	atomic_bool allocating; /* set by the worker that owns @unallocated */

	struct lt_member_check *shared_checks; /* an array, which items point into */
	struct lt_slab *slabs; /* in the order of their first items */
	struct lt_slab *unallocated; /* the first that has not been allocated ahead */

	struct lt_monitor monitor; /* guards the rest */
	/* Each waits for the caller's streams, and counts as in flight. */
	unsigned int stream_marks;
	bool closing;
	bool touches_pinned; /* by CPU, which no stream can hold back, so planning has to wait */
	size_t released; /* the items before this one are prepared, and the planner's */
	uint64_t gpu_extents; /* planned so far */
	size_t next; /* the first item that the planner has not finished with or set aside */
	STAILQ_HEAD(, lt_work_item) resumable; /* compressed items whose last chunk is decoded */
	unsigned int set_aside; /* compressed items that have begun, resumable or not */
	/* The last one started in a serial source, until it is decoded. */
	const struct lt_work_item *serial;
	struct lt_chunk *chunks;
	unsigned int chunk_count, in_flight; /* one that has retired is not in flight */
	STAILQ_HEAD(, lt_chunk) idle, output; /* the second is for a consumer that reads slots */
	STAILQ_HEAD(, lt_work_item) finished; /* of a load: yet to be reported */
	uint64_t pending; /* the bytes of those */
	const struct lt_work_item *first_failed;
	struct lt_error late_error; /* on the GPU, with no item left to blame; fails the rest */
	struct lt_error outage; /* of a server that was given up on; fails other remote items */
	struct lt_progress progress;
};

/* What some items have of the memory that the caller's streams may still be using. */
struct lt_sharing {
	bool any;
	bool touches_pinned;
};

/* start.c */

/*
 * On success, set each item's source, dest, device and dtype, and then start it. Destroy it even if
 * starting fails.
 */
int lt_pipeline_init(struct lt_pipeline *p, const struct lt_consumer *consumer, size_t count,
		     struct lt_error *err);
int lt_pipeline_start(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err);
/* All of starting but the start: items are checked, routed, tied and laid out. */
int lt_pipeline_prepare(struct lt_pipeline *p, struct lt_sharing *sharing,
			const struct lt_load_opts *opts, struct lt_error *err);

/* pipeline.c */

/* Sets the items before @end going. They are prepared; @sharing is of those that are new. */
int lt_pipeline_release(struct lt_pipeline *p, size_t end, struct lt_sharing sharing,
			struct lt_error *err);
/* False in a forked child, where the parent's threads may have left it in any state. */
bool lt_pipeline_destroy(struct lt_pipeline *p);

/* These need the lock. */
void lt_pipeline_cancel(struct lt_pipeline *p);
/* Plans all that there is room for. */
void lt_pipeline_plan(struct lt_pipeline *p);
/* Accounts for a piece. True if that finishes its item, and any whole that it is a part of. */
bool lt_pipeline_account(struct lt_chunk *chunk, const struct lt_piece *piece);
/* Accounts for all its pieces, and for its reads. */
void lt_pipeline_account_all(struct lt_chunk *chunk);
/* Frees the slot, and plans what there is now room for. */
void lt_pipeline_recycle(struct lt_chunk *chunk);

/* These take it. After retiring a chunk, a thread must not touch the pipeline again. */
/* The first lets a compressed item have its next chunk. */
void lt_chunk_decoded(struct lt_chunk *chunk);
/* Fails one item, and not the others in its chunk. */
void lt_pipeline_fail_item(struct lt_pipeline *p, struct lt_work_item *item,
			   const struct lt_error *why);
/* Accounts for a chunk whose copies are queued, ahead of its retirement. */
void lt_chunk_report(struct lt_chunk *chunk);
void lt_chunk_retire(struct lt_chunk *chunk);

#endif
