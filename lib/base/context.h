/* SPDX-License-Identifier: MIT */
/* The context: limits, and parts that later layers make on first use. */
#ifndef LT_BASE_CONTEXT_H
#define LT_BASE_CONTEXT_H

#include <lazytensor/context.h>

#include "base/pool.h"
#include "base/util.h"

/* The default of chunk_bytes. Scans always use it, as their spans are promised to be no larger. */
#define LT_CHUNK (4 * MiB)

/* Parts are freed in this order. */
enum lt_part_id {
	LT_PART_SAMPLE_READERS,
	LT_PART_COPY_QUEUES,
	LT_PART_TRANSPORT,
	LT_PART_S3_OPTIONS,
	LT_PART_ENGINE,
	LT_PART_BUFFERED_ENGINE,
	LT_PART_POOL,
	LT_PART_STAGING,
	LT_PART_DESCRIPTORS,
	LT_PART_CACHE_WORKERS,
	LT_PART_CACHE,
	LT_PART_HUB,
	LT_PART_IDLE_DECODERS,
	LT_PART_HEAPS,
	LT_PART_COUNT,
};

struct lt_part_type {
	enum lt_part_id id;
	int (*make)(void **out, const struct lt_context_opts *opts, struct lt_error *err);
	void (*free)(void *part);
	bool survives_fork; /* if not, a child abandons the parent's and makes its own */
};

struct lt_context {
	lt_refs refs;
	struct lt_context_opts opts; /* with the defaults filled in; it owns the text */
	pthread_mutex_t lock; /* guards parts */
	struct lt_part {
		const struct lt_part_type *type;
		void *object;
		unsigned int generation;
	} parts[LT_PART_COUNT];
};

/* lt_context_new(), short of trying the engine and taking over the disk cache. */
int lt_context_alloc(struct lt_context **out, const struct lt_context_opts *opts,
		     struct lt_error *err);

/* @ctx, or the default context for NULL. Takes no reference. */
struct lt_context *lt_context_or_default(struct lt_context *ctx);

int lt_context_part(void **out, struct lt_context *ctx, const struct lt_part_type *type,
		    struct lt_error *err);

/* Freeing the context joins the workers, so a task must never drop a last reference to it. */
int lt_context_pool(struct lt_pool **out, struct lt_context *ctx, struct lt_error *err);

#endif
