/* SPDX-License-Identifier: MIT */
/* A work item: one tensor that a pipeline moves, from its source to its result. */
#ifndef LT_LOAD_ITEM_H
#define LT_LOAD_ITEM_H

#include "compute/box.h"
#include "device/copy-queue.h"
#include "tensor/view.h"

/* How an item's bytes move, and so what a chunk of it does. */
enum lt_route {
	LT_ROUTE_EXTENT, /* one read, which neighbouring items can share */
	LT_ROUTE_DECODE, /* the next part of a compressed source */
	LT_ROUTE_TILE, /* a box, gathered */
	LT_ROUTE_GPU_COPY, /* by the GPU alone, between memories that it can reach; may be tiled */
	LT_ROUTE_FROM_GPU, /* from a GPU into a slot, and perhaps on to another; may be tiled */
	LT_ROUTE_VIEW, /* not at all: it is mapped, and has no checksums */
	/* For chunks only. */
	LT_ROUTE_CHECK, /* read for the CRC, which tiles cannot supply */
	LT_ROUTE_ABORT, /* the empty last piece of an item that failed or was cancelled */
};

struct lt_member_check;
struct lt_pipeline;
struct lt_slab;

struct lt_work_item {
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
	bool windowed; /* it is transposed and must arrive in order, so its tiles are large */
	bool one_run; /* each of its tiles is the next stretch of the source, less narrow gaps */
	bool to_host; /* if not, to a slot, and so to any GPU or a scan's consumer */
	bool mapped; /* its storage views its file, so whatever is read of it stays in a slot */
	bool tied; /* tied to an earlier item, and never planned */
	struct lt_work_item *next_tied; /* the next item that is tied to the same one */
	/* The earlier items of its serial source, which each count this one's end as a piece. */
	struct lt_work_item *waiters, *next_waiter;

	/* If it is moved as parts, and is never planned itself; see parts.h. */
	struct lt_work_item *parts;
	size_t part_count, parts_planned, parts_left; /* the last two are guarded by the lock */
	/* If it is such a part. It then has a dest only until it is routed. */
	struct lt_work_item *whole;
	uint64_t whole_offset; /* in the bytes of that one's result */
	bool only_checks; /* it reads its member for the CRC, and moves nothing */

	/* The source's bytes, unless they are on a GPU. Only decoding uses the reader itself. */
	struct lt_reader reader;
	uint64_t from;
	const struct lt_crc_range *crc; /* that its reads supply terms of, or NULL */
	bool reads_member; /* for those terms alone, as its own pieces are not the member's runs */
	struct lt_member_check *shared_check; /* if other items are views of the same member */
	struct lt_work_item *next_checked;
	struct lt_tiler *tiler;
	enum lt_tile_order order;

	/* Where the library allocates. The first worker to get there sets @storage, then @to. */
	struct lt_slab *slab;
	uint64_t slab_offset;
	struct lt_storage *storage;
	_Atomic(char *) to;

	/* Guarded by the pipeline's lock. */
	STAILQ_ENTRY(lt_work_item) link;
	uint64_t planned, checked; /* bytes of the source, and of its member's CRC */
	unsigned int pieces; /* planned and not yet accounted for */
	bool fully_planned; /* its last piece has been planned */
	uint32_t crc_sum;
	int status;
	char *why; /* may be NULL even with a status */
};

/* Decides the result's dtype. @floats is what a weight becomes by default. */
int lt_item_type(struct lt_work_item *item, enum lt_dtype floats, struct lt_error *err);
/* Checks the item's destination, and chooses its route. */
int lt_item_prepare(struct lt_work_item *item, struct lt_pipeline *p, struct lt_error *err);
/* The second half of that, for an item that has its copy queues. */
int lt_item_route(struct lt_work_item *item, struct lt_pipeline *p, struct lt_error *err);
void lt_item_destroy(struct lt_work_item *item);

/* A reference to the tensor of an item that has a dest, or has been placed. */
int lt_item_result(struct lt_tensor **out, const struct lt_work_item *item, struct lt_error *err);

/* The first failure counts. These two need the pipeline's lock. */
void lt_item_fail(struct lt_work_item *item, const struct lt_error *why);
/* Fails an item that cannot be checked, as @other, under the same checksum, has failed. */
void lt_item_fail_with(struct lt_work_item *item, const struct lt_work_item *other);
/* Returns a failed item's status, with a message that names it. */
int lt_item_error(const struct lt_work_item *item, struct lt_error *err);

/* What @nbytes of the source come to as @dtype. */
static inline uint64_t lt_item_scale(const struct lt_work_item *item, uint64_t nbytes,
				     enum lt_dtype dtype)
{
	enum lt_dtype from = item->source->dtype;

	return dtype == from ? nbytes : lt_dtype_bytes(dtype, lt_dtype_count(from, nbytes));
}

/* The copy queue that the item's last copies are on; NULL if it involves no GPU. */
static inline struct lt_copy_queue *lt_item_copy_queue(const struct lt_work_item *item)
{
	return item->to_queue ? item->to_queue : item->from_queue;
}

static inline bool lt_item_changes_gpu(const struct lt_work_item *item)
{
	return item->from_queue && item->from_queue != lt_item_copy_queue(item);
}

static inline bool lt_item_casts_on_cpu(const struct lt_work_item *item)
{
	return item->wire != item->source->dtype;
}

/* Elements that are whole blocks on both sides of a cast. No result's block is over 4. */
static inline uint64_t lt_item_grain(const struct lt_work_item *item)
{
	return lt_max(lt_dtypes[item->source->dtype].block_elems, 4);
}

/* The elements' alignment. numpy's records, strings and dates want what their size allows. */
static inline unsigned int lt_item_word(const struct lt_work_item *item)
{
	return lt_dtype_alignment(item->source->dtype, item->source->itemsize);
}

static inline bool lt_item_is_stream(const struct lt_work_item *item)
{
	return item->reader.source && lt_source_is_sequential(item->reader.source);
}

#endif
