// SPDX-License-Identifier: MIT
/* Sharing out the staging slots. */
#include "load/staging.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/pages.h"

#define SLOTS_MAX 2048

struct lt_staging {
	uint64_t budget, slot_size;
	size_t count, quota, group_count;
	struct lt_slot_group *groups;
	pthread_mutex_t lock; /* guards the rest */
	uint64_t reserved;
	TAILQ_HEAD(, lt_claim) claims;
	struct lt_slot slots[];
};

void lt_slot_group_init(struct lt_slot_group *group, size_t size)
{
	*group = (struct lt_slot_group){ .size = size };
	pthread_mutex_init(&group->lock, NULL);
}

static void release_group(struct lt_slot_group *group)
{
	struct lt_gpu *gpu = atomic_exchange(&group->pinned_by, NULL);

	if (gpu)
		gpu->ops->unpin(gpu, group->data);
	lt_pages_unmap(atomic_exchange(&group->data, NULL), group->size);
}

void lt_slot_group_destroy(struct lt_slot_group *group)
{
	release_group(group);
	pthread_mutex_destroy(&group->lock);
}

static int map_group(struct lt_slot_group *group, struct lt_error *err)
{
	char *data = group->data;

	if (data)
		return 0;
	pthread_mutex_lock(&group->lock);
	if (!(data = group->data) && (data = lt_pages_map(group->size))) {
		madvise(data, group->size, MADV_DONTFORK);
		group->data = data;
	}
	pthread_mutex_unlock(&group->lock);
	return data ? 0 : lt_fail_nomem(err);
}

int lt_slot_group_pin(struct lt_slot_group *group, struct lt_gpu *gpu, struct lt_error *err)
{
	int ret = map_group(group, err);

	if (ret || group->pinned_by)
		return ret;
	pthread_mutex_lock(&group->lock);
	if (!group->pinned_by) {
		/* The driver would fault the pages in under a lock of its own. */
		lt_pages_populate(group->data, group->size);
		ret = gpu->ops->pin(gpu, group->data, group->size, false, err);
		group->pinned_by = ret ? NULL : gpu;
	}
	pthread_mutex_unlock(&group->lock);
	return ret;
}

int lt_slot_map(struct lt_slot *slot, struct lt_error *err)
{
	int ret = map_group(slot->group, err);

	if (!ret)
		slot->data = slot->group->data + slot->offset;
	return ret;
}

/*
 * The slots of one load are in groups that double, so that a small load pins little and a large one
 * pins in few calls. The others are alone, as a reservation may take their memory away.
 */
static void make_groups(struct lt_staging *staging)
{
	for (size_t n, first = 0; first < staging->count; first += n) {
		struct lt_slot_group *group = &staging->groups[staging->group_count++];

		n = first && first < staging->quota ? lt_min(first, staging->quota - first) : 1;
		lt_slot_group_init(group, n * staging->slot_size);
		for (size_t i = 0; i < n; i++)
			staging->slots[first + i] =
				(struct lt_slot){ .group = group,
						  .offset = i * staging->slot_size };
		/* Now, while no page fault has to wait for it. */
		if (first < staging->quota)
			map_group(group, NULL);
	}
}

static int make_staging(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	uint64_t slot_size = opts->chunk_bytes + LT_SLOT_SLACK;
	size_t count = lt_min(opts->staging_bytes / slot_size, SLOTS_MAX);
	struct lt_staging *staging =
		calloc(1, sizeof(*staging) +
				  count * (sizeof(struct lt_slot) + sizeof(struct lt_slot_group)));

	if (!staging)
		return lt_fail_nomem(err);
	staging->budget = opts->staging_bytes;
	staging->slot_size = slot_size;
	staging->count = count;
	staging->quota = lt_min(count / 2, lt_chunks_wanted(opts));
	staging->groups = (struct lt_slot_group *)(staging->slots + count);
	pthread_mutex_init(&staging->lock, NULL);
	TAILQ_INIT(&staging->claims);
	make_groups(staging);
	*out = staging;
	return 0;
}

static void free_staging(void *part)
{
	struct lt_staging *staging = part;

	for (size_t i = 0; i < staging->group_count; i++)
		lt_slot_group_destroy(&staging->groups[i]);
	pthread_mutex_destroy(&staging->lock);
	free(staging);
}

int lt_context_staging(struct lt_staging **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_STAGING, make_staging, free_staging,
						  false };

	return lt_context_part((void **)out, ctx, &type, err);
}

unsigned int lt_staging_quota(const struct lt_staging *staging, unsigned int depth)
{
	return lt_min(lt_max(staging->quota, depth), staging->count / 2);
}

int lt_staging_pin(struct lt_staging *staging, struct lt_gpu *gpu, struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < staging->quota; i++)
		ret = lt_slot_group_pin(staging->slots[i].group, gpu, err);
	return ret;
}

/*
 * Grants the lowest free slots, so that few are ever touched or pinned; takes the memory from
 * those that reservations have displaced; and unlocks.
 */
static void grant_and_unlock(struct lt_staging *staging)
{
	size_t shared = (staging->budget - staging->reserved) / staging->slot_size;
	struct lt_claim *next, *claim = TAILQ_FIRST(&staging->claims);

	for (size_t i = 0; i < staging->count; i++) {
		struct lt_slot *slot = &staging->slots[i];

		if (slot->taken)
			continue;
		while (claim && i >= staging->count / 4 && *claim->stallable)
			claim = TAILQ_NEXT(claim, link);
		if (i >= shared) {
			release_group(slot->group);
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
	grant_and_unlock(staging);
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
	grant_and_unlock(staging);
}

void lt_staging_regrant(struct lt_staging *staging)
{
	pthread_mutex_lock(&staging->lock);
	grant_and_unlock(staging);
}

uint64_t lt_staging_reserve(struct lt_staging *staging, uint64_t wanted)
{
	pthread_mutex_lock(&staging->lock);
	wanted = lt_min(wanted, staging->budget / 2 - staging->reserved);
	staging->reserved += wanted;
	grant_and_unlock(staging);
	return wanted;
}

void lt_staging_unreserve(struct lt_staging *staging, uint64_t reserved)
{
	pthread_mutex_lock(&staging->lock);
	staging->reserved -= reserved;
	grant_and_unlock(staging);
}
