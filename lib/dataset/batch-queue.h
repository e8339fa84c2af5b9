/* SPDX-License-Identifier: MIT */
/* The feed keeps makers busy ahead of the consumer, and hands their batches over in order. */
#ifndef LT_DATASET_FEED_H
#define LT_DATASET_FEED_H

#include "base/monitor.h"
#include "dataset/builder.h"

struct lt_hand;
struct lt_seat;

/* All of a loader that is tied to threads, and that a forked child therefore makes anew. */
struct lt_feed {
	const struct lt_recipe *recipe;
	struct lt_pool *pool;
	struct lt_copy_queue *copy_queue;
	struct lt_hand *hands;
	size_t hand_count, running_max;
	pthread_t checker; /* of the dataset's archive members; the consumer starts and joins it */
	bool has_checker;
	atomic_bool closing;

	struct lt_monitor monitor; /* guards the rest */
	atomic_bool stopped;
	struct lt_point cursor; /* the consumer's, who alone changes it */
	struct lt_point next; /* of the batch to be started next */
	struct lt_seat *slots; /* a ring, of the recipe's depth */
	uint64_t taken, started;
	SLIST_HEAD(, lt_hand) idle;
	size_t busy, running; /* hands that have a batch, and that have a worker */
	uint64_t waiting_since; /* or 0 if the consumer is not */
	/* No epoch ends before the members have passed, if they are due to be checked. */
	enum { LT_CHECK_DONE, LT_CHECK_DUE, LT_CHECK_RUNNING, LT_CHECK_FAILED } check;
	bool check_is_late; /* it began with that batch waiting, and since the last failure */
	struct lt_error check_error;
	struct lt_loader_status status; /* the counters */
};

/* It starts stopped. */
int lt_feed_new(struct lt_feed **out, const struct lt_recipe *recipe, struct lt_error *err);
void lt_feed_free(struct lt_feed *feed);

/* Waits for the makers, and drops what they have made. The recipe may then change. */
void lt_feed_stop(struct lt_feed *feed);
void lt_feed_start(struct lt_feed *feed, struct lt_point at);

/* As lt_loader_next() and lt_loader_query(). */
int lt_feed_next(struct lt_feed *feed, int timeout_ms, struct lt_batch **batch,
		 struct lt_error *err);
struct lt_loader_status lt_feed_status(struct lt_feed *feed);

#endif
