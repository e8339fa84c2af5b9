/* SPDX-License-Identifier: MIT */
/*
 * The pipeline behind every load and scan.
 *
 * An item is one tensor's journey. The planner cuts items into pieces, and packs pieces into
 * chunks, a bounded number of which are in flight. A chunk belongs to one thread at a time:
 *
 *   plan.c     staging.c     chunk.c, extent.c, tile.c   deliver.c          pipeline.c
 *   planned -> has a slot -> read, verified and cast -> copied to a GPU -> settled, planned again
 *                                                    \-> lent to a scan's consumer -/
 *
 * There is no coordinating thread: whoever frees a chunk plans the next. Every item ends with a
 * piece, even if it is empty, has failed or was cancelled, so there is one way for it to finish.
 */
#ifndef LT_LOAD_PIPELINE_H
#define LT_LOAD_PIPELINE_H

#include <lazytensor/load.h>

#include "base/monitor.h"
#include "compute/range.h"
#include "device/copy-queue.h"
#include "io/fetch.h"
#include "load/box.h"
#include "load/staging.h"
#include "tensor/view.h"

#define LT_PIECES_MAX 256

/* How an item's bytes move, and so what a chunk of it does. */
enum lt_route {
	LT_ROUTE_EXTENT, /* one read, which neighbouring items can share */
	LT_ROUTE_DECODE, /* the next stretch of a stream */
	LT_ROUTE_TILE, /* a box, gathered */
	LT_ROUTE_GPU_COPY, /* by the GPU alone, between memories that it can reach; perhaps in tiles
			    */
	LT_ROUTE_GPU_FETCH, /* from a GPU into a slot, and perhaps on to another; may be tiled */
	/* For chunks only. */
	LT_ROUTE_CHECK, /* read for the CRC, which tiles cannot supply */
	LT_ROUTE_GIVE_UP, /* the empty last piece of an item that failed or was cancelled */
};

struct lt_member_check;
struct lt_slab;
struct lt_summary;

struct lt_item {
	struct lt_tensor *source;
	struct lt_tensor *dest; /* the caller's, if any */
	struct lt_device device; /* of the result */
	enum lt_dtype dtype; /* of the result */
	enum lt_dtype wire; /* what crosses to or from a GPU; otherwise the result's */
	uint64_t nbytes; /* of the result */
	uint64_t unit; /* the bytes of the source that must stay together when it is cut */
	enum lt_route route;
	struct lt_copy_queue *from_queue, *to_queue; /* of the GPUs at its ends, if it has any */
	bool verify; /* it is all that a checksum covers, and the caller wants that checked */
	bool range_checked; /* its cast may meet values that do not fit */
	bool wide; /* it is transposed and must arrive in order, so its tiles are large */
	bool to_host; /* if not, to a GPU or to a scan's consumer, by way of a slot */
	bool follows; /* tied to an earlier item, and never planned */
	struct lt_item *twin; /* the next item that is tied to the same one */
	/* The earlier items of its stream, each of which counts this one's end as a piece. */
	struct lt_item *waiters, *next_waiter;

	/* The source's bytes, unless a GPU fetches them. Only a stream uses the reader itself. */
	struct lt_reader reader;
	uint64_t from;
	const struct lt_crc_range *crc; /* that its reads supply terms of, or NULL */
	bool reads_member; /* for those terms alone, as its own pieces are not the member's runs */
	struct lt_member_check *shared_check; /* if other items are views of the same member */
	struct lt_item *next_judged;
	struct lt_tiler *tiler;
	enum lt_tile_order order;

	/* Where the library allocates. The first worker to get there sets @storage, then @to. */
	struct lt_slab *slab;
	uint64_t slab_offset;
	struct lt_storage *storage;
	_Atomic(char *) to;

	/* Guarded by the pipeline's lock. */
	STAILQ_ENTRY(lt_item) link;
	uint64_t planned, checked;
	unsigned int pieces; /* planned and not yet settled */
	bool sealed; /* its last piece has been planned */
	uint32_t crc_sum;
	int status;
	char *why; /* may be NULL even with a status */
};

struct lt_piece {
	struct lt_item *item;
	uint64_t position, out_position; /* in contiguous copies of the source and of the result */
	uint32_t length, out_length;
	uint32_t out; /* where in the slot it is gathered or cast to; 0 if it stays at @at */
	uint32_t at; /* from the chunk's data, and from its start in the source */
	uint32_t placed_from, placed_to; /* the part that is read straight to its destination */
	uint32_t crc;
	bool last;
};

struct lt_chunk {
	struct lt_pipeline *pipeline;
	struct lt_chunk *sibling; /* in the list of all the pipeline's chunks */
	STAILQ_ENTRY(lt_chunk) link;
	struct lt_task task;
	struct lt_claim claim;
	struct lt_fetch fetch;
	struct lt_fetch_range extent;
	struct lt_copy_queue
		*copy_queue; /* the last that it used, to which @transfer and @gpu_scratch belong */
	struct lt_transfer transfer;
	struct lt_slot *slot, own_slot;
	struct lt_slot_group own_group;
	/* These come on first use. */
	char *scratch;
	struct lt_storage *gpu_scratch;
	struct lt_storage *gpu_faults,
		*faults; /* a struct lt_cast_fault for each piece; and a pinned copy */
	struct lt_fetch_range *runs;
	struct lt_summary *summaries; /* of each piece */

	enum lt_route route;
	uint64_t start, length; /* of an extent */
	uint64_t converted; /* bytes at the top of the slot that casts write to */
	char *data; /* within the slot */
	bool direct, advised, settled, lent;
	bool checks_on_gpu; /* some of its casts, since it was last delivered */
	bool fetched; /* from one GPU, and now on its way to another */
	uint64_t bytes_read;
	unsigned int count;
	struct lt_error error; /* fails all its pieces' items, if error.code is set */
	struct lt_piece pieces[LT_PIECES_MAX];
	struct iovec iov[2 * LT_PIECES_MAX + 1];
	struct lt_iter box;
};

struct lt_pipeline {
	struct lt_context *ctx;
	struct lt_pool *pool;
	struct lt_staging *staging;
	const struct lt_kernels *kernels;
	unsigned int port_count;
	struct lt_port {
		struct lt_copy_queue *copy_queue;
		void *stream; /* the caller's */
	} ports[LT_GPUS_MAX]; /* one for each GPU that takes part */
	struct lt_item *items;
	struct lt_item **turns; /* the order that they are started in; NULL for their own */
	size_t count;
	uint64_t flags; /* LT_LOAD_* */
	bool scan, ordered, summarise, histogram;
	unsigned int depth; /* the most chunks that it has */
	uint64_t chunk_bytes;
	uint64_t window; /* the most bytes in a tile that passes through a slot */
	uint64_t reserved;
	bool own_slots; /* if not, chunks claim shared ones */
	atomic_bool cancelled;
	atomic_bool behind_stream; /* while there are @stream_marks */
	atomic_bool allocating; /* set by the worker that owns @unallocated */

	struct lt_member_check *shared_checks;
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
	STAILQ_HEAD(, lt_item) resumable; /* streams whose last chunk has been decoded */
	unsigned int streams; /* set aside, resumable or not */
	const struct lt_item
		*serial; /* the last one started in a serial source, until it is decoded */
	struct lt_chunk *chunks;
	unsigned int chunk_count, in_flight; /* a chunk that has been lent is not in flight */
	STAILQ_HEAD(, lt_chunk) idle, lent;
	STAILQ_HEAD(, lt_item) finished; /* of a load: yet to be reported */
	const struct lt_item *first_failed;
	struct lt_error late_error; /* on the GPU, with no item left to blame; fails the rest */
	struct lt_progress progress;
};

/* What some items have of the memory that the caller's streams may still be using. */
struct lt_sharing {
	bool any;
	bool touches_pinned;
};

#define for_each_piece(chunk)                                                                    \
	for (struct lt_piece *piece = (chunk)->pieces; piece < (chunk)->pieces + (chunk)->count; \
	     piece++)

/* start.c */

/* On success, set each item's source, dest, device and dtype, then start; destroy it even if that
 * fails. */
int lt_pipeline_init(struct lt_pipeline *p, size_t count, struct lt_error *err);
int lt_pipeline_start(struct lt_pipeline *p, const struct lt_load_opts *opts, struct lt_error *err);
/* All of starting but the start: items are checked, routed, tied and laid out. */
int lt_pipeline_prepare(struct lt_pipeline *p, struct lt_sharing *sharing,
			const struct lt_load_opts *opts, struct lt_error *err);

/* load.c */

/* lt_pipeline_init() from the arguments of lt_load_start(). Copies @user to @opts. */
int lt_pipeline_take(struct lt_pipeline *p, struct lt_load_opts *opts,
		     const struct lt_load_item *items, size_t count,
		     const struct lt_load_opts *user, struct lt_error *err);
/* A reference to the tensor of an item that has a dest, or has been placed. */
int lt_item_result(struct lt_tensor **out, const struct lt_item *item, struct lt_error *err);

/* port.c */

/* The copy queue to the GPU of @device, which is made if the pipeline has none yet. */
int lt_port_open(struct lt_copy_queue **out, struct lt_pipeline *p, struct lt_device device,
		 struct lt_error *err);
int lt_ports_take_streams(struct lt_pipeline *p, const struct lt_load_opts *opts,
			  struct lt_error *err);
/* Whether the caller's streams have no work left. */
bool lt_ports_idle(struct lt_pipeline *p);
/* Makes every copy queue wait for what is now on every one of the caller's streams. */
int lt_ports_follow(struct lt_pipeline *p, struct lt_error *err);
/* Makes the caller's streams on the item's GPUs wait for its copies, which are all queued. */
int lt_ports_lead(struct lt_pipeline *p, const struct lt_item *item, struct lt_error *err);

/* conflict.c */
int lt_check_conflicts(struct lt_pipeline *p, struct lt_error *err);

/* member.c */

/* Whether the CRC of an item's archive member could take other items, or other reads, to check. */
bool lt_member_is_shared(const struct lt_pipeline *p, const struct lt_item *item);
/* Once all items are prepared. */
int lt_members_share_checks(struct lt_pipeline *p, struct lt_error *err);
/*
 * Takes an item that has had all its pieces, and returns those that are now checked, by way of
 * next_judged: none yet, or itself and any that have waited. Needs the lock.
 */
struct lt_item *lt_member_judge(struct lt_pipeline *p, struct lt_item *item);
void lt_members_destroy(struct lt_pipeline *p);

/* pipeline.c */

/* Sets the items before @end going. They are prepared; @sharing is of those that are new. */
int lt_pipeline_release(struct lt_pipeline *p, size_t end, struct lt_sharing sharing,
			struct lt_error *err);
/* False in a forked child, where the parent's threads may have left it in any state. */
bool lt_pipeline_destroy(struct lt_pipeline *p);

/* These need the lock. */
void lt_pipeline_cancel(struct lt_pipeline *p);
/* Accounts for a piece. True if that finishes its item. */
bool lt_pipeline_settle(struct lt_chunk *chunk, const struct lt_piece *piece);
void lt_pipeline_recycle(struct lt_chunk *chunk);

/* These take it. After retiring a chunk, a thread must not touch the pipeline again. */
void lt_chunk_decoded(struct lt_chunk *chunk);
/* Fails one piece's item with the chunk's error, which is then cleared. */
void lt_chunk_blame(struct lt_chunk *chunk, const struct lt_piece *piece);
void lt_chunk_report(struct lt_chunk *chunk);
void lt_chunk_retire(struct lt_chunk *chunk);

/* item.c */
/* Settles the result's dtype. @floats is what a weight becomes by default. */
int lt_item_type(struct lt_item *item, enum lt_dtype floats, struct lt_error *err);
int lt_item_prepare(struct lt_item *item, struct lt_pipeline *p, struct lt_error *err);
void lt_item_destroy(struct lt_item *item);
/* The first failure counts. Needs the lock. */
void lt_item_fail(struct lt_item *item, const struct lt_error *why);
/* Fails an item that cannot be checked, as @other, under the same checksum, has failed. Likewise.
 */
void lt_item_fail_with(struct lt_item *item, const struct lt_item *other);
/* Returns a failed item's status, with a message that names it. */
int lt_item_error(const struct lt_item *item, struct lt_error *err);

/* place.c */
int lt_place_tie(struct lt_pipeline *p, struct lt_error *err);
int lt_place_lay_out(struct lt_pipeline *p, struct lt_error *err);
int lt_place_item(struct lt_pipeline *p, struct lt_item *item, struct lt_error *err);
/* Allocates the slabs up to a little past the item's, unless another worker is at it. */
void lt_place_ahead(struct lt_pipeline *p, const struct lt_item *item);
void lt_place_destroy(struct lt_pipeline *p);

/* plan.c */

/* Before the start, once the items are prepared. */
int lt_plan_turns(struct lt_pipeline *p, struct lt_error *err);
/* These need the lock. */
bool lt_plan_has_work(struct lt_pipeline *p);
void lt_plan_chunk(struct lt_pipeline *p, struct lt_chunk *chunk);

/* chunk.c */
void lt_chunk_run(struct lt_task *task);
/* Runs the chunk again after the others that are queued, once it has advised its source. */
void lt_chunk_requeue(struct lt_chunk *chunk);
/* Goes on once an extent has been read, or has failed. */
void lt_chunk_filled(struct lt_chunk *chunk);

/* Reads and converts each piece on this thread. */
void lt_chunk_read_now(struct lt_chunk *chunk);
bool lt_chunk_is_sound(struct lt_chunk *chunk);

/* cast.c */

/* For one piece's work on the CPU, between these two calls. */
struct lt_piece_cast {
	struct lt_cpu cpu;
	struct lt_cast_range range;
	struct lt_cast_fault fault;
};

const struct lt_cpu *lt_cast_begin(struct lt_piece_cast *cast, const struct lt_chunk *chunk,
				   const struct lt_piece *piece);
/* Fails the piece's item, and no other, if a value did not fit. */
void lt_cast_end(const struct lt_piece_cast *cast, struct lt_chunk *chunk,
		 const struct lt_piece *piece);
/* Both of those, around lt_box_copy(). */
void lt_cast_on_cpu(struct lt_chunk *chunk, const struct lt_piece *piece, struct lt_iter *it);

/* Queues a piece's cast or copy on the chunk's copy queue. */
int lt_cast_on_gpu(struct lt_chunk *chunk, const struct lt_piece *piece, const struct lt_iter *it);
/* After a chunk's last such call, and then once its work has landed. */
int lt_cast_fetch_faults(struct lt_chunk *chunk);
void lt_cast_blame_faults(struct lt_chunk *chunk);

/* extent.c */
/* Ends, now or later, in lt_chunk_deliver(). */
void lt_extent_read(struct lt_chunk *chunk);

/* tile.c */
/* If the tile is cold, returns true, and sees the chunk through to lt_chunk_deliver(). */
bool lt_tile_submit(struct lt_chunk *chunk);
int lt_tile_gather(struct lt_chunk *chunk, struct lt_reader *reader);
/* The chunk's tile, with one operand replaced by its staged form at @data. */
void lt_tile_staged(struct lt_iter *it, const struct lt_chunk *chunk, unsigned int operand,
		    char *data);

/* deliver.c */
/* Gives up what the chunk has on its copy queue's GPU, where it has nothing queued. */
void lt_chunk_leave_copy_queue(struct lt_chunk *chunk);
/* Queues the chunk's work for a GPU, if it has any, and retires it once that is done. */
void lt_chunk_deliver(struct lt_chunk *chunk);

static inline char *lt_piece_staged(const struct lt_chunk *chunk, const struct lt_piece *piece)
{
	return piece->out ? chunk->slot->data + piece->out : chunk->data + piece->at;
}

/* What @nbytes of the source come to as @dtype. */
static inline uint64_t lt_item_scale(const struct lt_item *item, uint64_t nbytes,
				     enum lt_dtype dtype)
{
	enum lt_dtype from = item->source->dtype;

	return dtype == from ? nbytes : lt_dtype_bytes(dtype, lt_dtype_count(from, nbytes));
}

/* The copy queue that the item's last copies are on; NULL if it involves no GPU. */
static inline struct lt_copy_queue *lt_item_copy_queue(const struct lt_item *item)
{
	return item->to_queue ? item->to_queue : item->from_queue;
}

static inline bool lt_item_changes_gpu(const struct lt_item *item)
{
	return item->from_queue && item->from_queue != lt_item_copy_queue(item);
}

static inline bool lt_item_casts_on_cpu(const struct lt_item *item)
{
	return item->wire != item->source->dtype;
}

/* Elements that are whole blocks on both sides of a cast. No result's block is over 4. */
static inline uint64_t lt_item_grain(const struct lt_item *item)
{
	return lt_max(lt_dtypes[item->source->dtype].block_elems, 4);
}

/* The elements' alignment. numpy's records, strings and dates want what their size allows. */
static inline unsigned int lt_item_word(const struct lt_item *item)
{
	const struct lt_tensor *t = item->source;
	uint64_t size = t->itemsize | 8;

	return t->dtype == LT_BYTES ? (unsigned int)(size & -size) : lt_dtypes[t->dtype].word;
}

static inline bool lt_item_is_stream(const struct lt_item *item)
{
	return item->reader.source && lt_source_is_stream(item->reader.source);
}

#endif
