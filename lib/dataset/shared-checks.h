/* SPDX-License-Identifier: MIT */
/*
 * Checking shards for changes once for several batches. A check vouches for every read before it,
 * so batches that are complete can wait for one together. If it finds anything amiss, they are
 * built again with checks of their own, which know what to make of that.
 */
#ifndef LT_DATASET_SHARED_CHECKS_H
#define LT_DATASET_SHARED_CHECKS_H

#include "base/monitor.h"
#include "dataset/gather.h"

/* With fewer shards, a batch's own checks cost little. */
#define LT_MANY_SHARDS 64

/* Its owner's lock guards it, but for @running's list. Start it zeroed. */
struct lt_shared_checks {
	struct lt_check_round {
		struct lt_shard **shards;
		size_t count;
		unsigned int new_times; /* the sum of their counts, as they were added */
	} next, running;
	bool *is_listed; /* in @next, by number */
	size_t waiting; /* batches that @next is for */
	uint64_t started, passed; /* rounds */
	uint64_t last_ns; /* when the last one ended */
	bool busy, failed;
};

int lt_shared_checks_init(struct lt_shared_checks *c, size_t shards, struct lt_error *err);
void lt_shared_checks_destroy(struct lt_shared_checks *c);
/* Forgets all that waits, and any failure. No round may be running. */
void lt_shared_checks_reset(struct lt_shared_checks *c);

/* Takes the shards that a complete batch has read. Returns the round that has to pass for it. */
uint64_t lt_shared_checks_add(struct lt_shared_checks *c, struct lt_gather *g);
/* Whether to run a round now: when @enough batches wait, or any have waited long. */
bool lt_shared_checks_due(const struct lt_shared_checks *c, size_t enough);
/* Runs one. It needs @monitor, which it unlocks meanwhile. */
void lt_shared_checks_run(struct lt_shared_checks *c, struct lt_monitor *monitor);

#endif
