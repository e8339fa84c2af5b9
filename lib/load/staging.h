/* SPDX-License-Identifier: MIT */
/* Staging: a context's fixed budget of buffers that chunks pass through. */
#ifndef LT_LOAD_STAGING_H
#define LT_LOAD_STAGING_H

#include "base/context.h"
#include "device/device.h"
#include "io/sums/summed.h"

/* Checksums widen a chunk's read by up to a block at each end. */
#define LT_SLOT_SLACK (2 * LT_SUM_BLOCK)

/* The memory of one or more slots: one mapping and one registration, each made on first use. */
struct lt_slot_group {
	size_t size;
	pthread_mutex_t lock; /* held to set the rest */
	_Atomic(char *) data;
	_Atomic(struct lt_gpu *) pinned_by;
};

struct lt_slot {
	struct lt_slot_group *group;
	size_t offset;
	char *data; /* set by lt_slot_map() */
	bool taken;
};

/* A place in the queue for a shared slot. */
struct lt_claim {
	TAILQ_ENTRY(lt_claim) link;
	bool waiting;
	const atomic_bool *stallable; /* while set, only the first quarter of the slots will do */
	/* Called with staging's lock held, so it does no more than post a task. */
	void (*granted)(struct lt_claim *claim, struct lt_slot *slot);
};

struct lt_staging;

int lt_context_staging(struct lt_staging **out, struct lt_context *ctx, struct lt_error *err);

/*
 * The most shared slots that one request may hold or wait for: lt_chunks_wanted(), or @depth if its
 * files need more, but never over half of them.
 */
unsigned int lt_staging_quota(const struct lt_staging *staging, unsigned int depth);
/* Pins the slots that one request uses. */
int lt_staging_pin(struct lt_staging *staging, struct lt_gpu *gpu, struct lt_error *err);

/* Claims are granted in order, but that a stallable one lets others pass. */
void lt_staging_claim(struct lt_staging *staging, struct lt_claim *claim);
/* True if the claim was still waiting, and now never will be granted. */
bool lt_staging_withdraw(struct lt_staging *staging, struct lt_claim *claim);
void lt_staging_put(struct lt_staging *staging, struct lt_slot *slot);
/* After a claim has stopped being stallable. */
void lt_staging_regrant(struct lt_staging *staging);

/*
 * Sets budget aside for a request that keeps slots of its own, and returns how much. All such
 * requests together get at most half, so consumers that stall cannot starve loads.
 */
uint64_t lt_staging_reserve(struct lt_staging *staging, uint64_t wanted);
void lt_staging_unreserve(struct lt_staging *staging, uint64_t reserved);

/* The chunks that keep a context's workers and its disk busy. */
static inline unsigned int lt_chunks_wanted(const struct lt_context_opts *opts)
{
	/* Twice the threads, so that none is idle while its last chunk crosses to a GPU. */
	return lt_max(opts->io_depth, 2 * (uint64_t)opts->threads);
}

void lt_slot_group_init(struct lt_slot_group *group, size_t size);
void lt_slot_group_destroy(struct lt_slot_group *group);
/* The group's other slots may be in use. */
int lt_slot_group_pin(struct lt_slot_group *group, struct lt_gpu *gpu, struct lt_error *err);

int lt_slot_map(struct lt_slot *slot, struct lt_error *err);

#endif
