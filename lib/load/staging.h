/* SPDX-License-Identifier: MIT */
/* Staging: a context's fixed budget of buffers that chunks pass through. */
#ifndef LT_LOAD_STAGING_H
#define LT_LOAD_STAGING_H

#include "base/context.h"
#include "device/device.h"
#include "io/summed.h"

/* The most that one chunk reads. Checksums widen it by up to a block at each end. */
#define LT_CHUNK (4 * MiB)
#define LT_SLOT_SLACK (2 * LT_SUM_BLOCK)

/* Its memory comes on first use. */
struct lt_slot {
	char *data;
	size_t size;
	struct lt_gpu *pinned_by;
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

/* The most shared slots that one request may hold or wait for: half of them. */
unsigned int lt_staging_quota(const struct lt_staging *staging);

/* Claims are granted in order, but that a stallable one lets others pass. */
void lt_staging_claim(struct lt_staging *staging, struct lt_claim *claim);
/* True if the claim was still waiting, and now never will be granted. */
bool lt_staging_withdraw(struct lt_staging *staging, struct lt_claim *claim);
void lt_staging_put(struct lt_staging *staging, struct lt_slot *slot);
/* After a claim has stopped being stallable. */
void lt_staging_review(struct lt_staging *staging);

/*
 * Sets budget aside for a request that keeps slots of its own, and returns how much. All such
 * requests together get at most half, so consumers that stall cannot starve loads.
 */
uint64_t lt_staging_reserve(struct lt_staging *staging, uint64_t wanted);
void lt_staging_unreserve(struct lt_staging *staging, uint64_t reserved);

/* Gives the slot its memory if it has none, and pins it if there is a @gpu. */
int lt_slot_prepare(struct lt_slot *slot, struct lt_gpu *gpu, struct lt_error *err);
void lt_slot_release(struct lt_slot *slot);

#endif
