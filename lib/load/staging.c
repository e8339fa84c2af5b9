// SPDX-License-Identifier: MIT
/* Staging. */
#include "load/staging.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/pages.h"

#define SLOT_SIZE (LT_CHUNK + LT_SLOT_SLACK)
#define SLOTS_MAX 2048

struct lt_staging {
	uint64_t budget;
	size_t count;
	pthread_mutex_t lock; /* guards the rest */
	uint64_t reserved;
	TAILQ_HEAD(, lt_claim) claims;
	struct lt_slot slots[];
};

int lt_slot_prepare(struct lt_slot *slot, struct lt_gpu *gpu, struct lt_error *err)
{
	int ret;

	if (!slot->data) {
		slot->data = lt_pages_map(slot->size);
		if (!slot->data)
			return lt_fail_nomem(err);
		madvise(slot->data, slot->size, MADV_DONTFORK);
	}
	if (!gpu || slot->pinned_by)
		return 0;
	/* The driver would fault the pages in under a lock of its own. */
	lt_pages_populate(slot->data, slot->size);
	ret = gpu->ops->pin(gpu, slot->data, slot->size, false, err);
	if (!ret)
		slot->pinned_by = gpu;
	return ret;
}

void lt_slot_release(struct lt_slot *slot)
{
	if (slot->pinned_by)
		slot->pinned_by->ops->unpin(slot->pinned_by, slot->data);
	lt_pages_unmap(slot->data, slot->size);
	slot->pinned_by = NULL;
	slot->data = NULL;
}

static int make_staging(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	size_t count = lt_min(opts->staging_bytes / SLOT_SIZE, SLOTS_MAX);
	struct lt_staging *staging = calloc(1, sizeof(*staging) + count * sizeof(struct lt_slot));

	if (!staging)
		return lt_fail_nomem(err);
	staging->budget = opts->staging_bytes;
	staging->count = count;
	pthread_mutex_init(&staging->lock, NULL);
	TAILQ_INIT(&staging->claims);
	for (size_t i = 0; i < count; i++)
		staging->slots[i].size = SLOT_SIZE;
	/* Map those that a load will use, while no page fault has to wait for that. */
	for (size_t i = 0; i < lt_min(count, opts->io_depth); i++)
		lt_slot_prepare(&staging->slots[i], NULL, NULL);
	*out = staging;
	return 0;
}

static void free_staging(void *part)
{
	struct lt_staging *staging = part;

	for (size_t i = 0; i < staging->count; i++)
		lt_slot_release(&staging->slots[i]);
	pthread_mutex_destroy(&staging->lock);
	free(staging);
}

int lt_context_staging(struct lt_staging **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_STAGING, make_staging, free_staging,
						  false };

	return lt_context_part((void **)out, ctx, &type, err);
}

unsigned int lt_staging_quota(const struct lt_staging *staging)
{
	return (unsigned int)(staging->count / 2);
}

/*
 * Grants the lowest free slots, so that few are ever touched or pinned; takes the memory from
 * those that reservations have displaced; and unlocks.
 */
static void settle_and_unlock(struct lt_staging *staging)
{
	size_t shared = (staging->budget - staging->reserved) / SLOT_SIZE;
	struct lt_claim *next, *claim = TAILQ_FIRST(&staging->claims);

	for (size_t i = 0; i < staging->count; i++) {
		struct lt_slot *slot = &staging->slots[i];

		if (slot->taken)
			continue;
		while (claim && i >= staging->count / 4 && *claim->stallable)
			claim = TAILQ_NEXT(claim, link);
		if (i >= shared) {
			lt_slot_release(slot);
		} else if (claim) {
			next = TAILQ_NEXT(claim, link);
			TAILQ_REMOVE(&staging->claims, claim, link);
			claim->waiting = false;
			slot->taken = true;
			claim->granted(claim, slot);
			claim = next;
		}
	}
	pthread_mutex_unlock(&staging->lock);
}

void lt_staging_claim(struct lt_staging *staging, struct lt_claim *claim)
{
	pthread_mutex_lock(&staging->lock);
	claim->waiting = true;
	TAILQ_INSERT_TAIL(&staging->claims, claim, link);
	settle_and_unlock(staging);
}

bool lt_staging_withdraw(struct lt_staging *staging, struct lt_claim *claim)
{
	bool waiting;

	pthread_mutex_lock(&staging->lock);
	waiting = claim->waiting;
	if (waiting)
		TAILQ_REMOVE(&staging->claims, claim, link);
	claim->waiting = false;
	pthread_mutex_unlock(&staging->lock);
	return waiting;
}

void lt_staging_put(struct lt_staging *staging, struct lt_slot *slot)
{
	pthread_mutex_lock(&staging->lock);
	slot->taken = false;
	settle_and_unlock(staging);
}

void lt_staging_review(struct lt_staging *staging)
{
	pthread_mutex_lock(&staging->lock);
	settle_and_unlock(staging);
}

uint64_t lt_staging_reserve(struct lt_staging *staging, uint64_t wanted)
{
	pthread_mutex_lock(&staging->lock);
	wanted = lt_min(wanted, staging->budget / 2 - staging->reserved);
	staging->reserved += wanted;
	settle_and_unlock(staging);
	return wanted;
}

void lt_staging_unreserve(struct lt_staging *staging, uint64_t reserved)
{
	pthread_mutex_lock(&staging->lock);
	staging->reserved -= reserved;
	settle_and_unlock(staging);
}
