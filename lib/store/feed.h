/* SPDX-License-Identifier: MIT */
/*
 * The input of a writer's save, which its caller gives bit by bit. Tensors are numbered in the
 * file's order. Messages leave naming the path to the save.
 */
#ifndef LT_STORE_FEED_H
#define LT_STORE_FEED_H

#include "base/monitor.h"
#include "io/scratch.h"
#include "io/txn.h"
#include "store/input.h"

struct lt_save;

struct lt_feed {
	struct lt_feed_tensor {
		uint64_t given; /* bytes, by writes that have succeeded; only for the caller's side
				 */
		bool begun; /* likewise */
		/* Its first bytes, if they came before its turn. Fixed once that has come. */
		uint64_t held, held_at;
		uint32_t held_crc;
	} * tensors;
	struct lt_scratch *scratch; /* or NULL; made by the first bytes that are held */
	uint64_t scratch_size;
	char *beside; /* the transaction's name, which a save that fails takes with it */
	struct lt_callers callers; /* zero once the save needs no more calls */

	/* The rest is guarded by this. It is ready once the save's thread has nothing more to do.
	 */
	struct lt_monitor monitor;
	size_t turn; /* the first tensor that has not been given in full */
	size_t awaited; /* the tensor, or the count, that the save's thread waits at; or SIZE_MAX */
	lt_consume_fn *consume; /* takes that tensor's bytes */
	void *consume_arg;
	bool may_commit;
	struct lt_error failure; /* of the caller's side, which the save then fails with */
};

/* lt_feed_destroy() follows in any case. */
int lt_feed_init(struct lt_feed *feed, size_t count, struct lt_error *err);
void lt_feed_destroy(struct lt_feed *feed);

/* For the save's thread. */

/* Returns once @consume has had all the bytes of the save's next tensor. */
int lt_feed_take(struct lt_save *s, lt_consume_fn *consume, void *arg, struct lt_error *err);
int lt_feed_await_commit(struct lt_save *s, struct lt_error *err);
/* Says that the save has ended, and that its error is set. */
void lt_feed_end(struct lt_feed *feed);

/* For the caller. A wait fails with -EPIPE if the save has ended. */

/* Waits until the save's thread has written all that it can. */
int lt_feed_await_turn(struct lt_save *s, struct lt_waiting waiting, struct lt_error *err);
/* Gives the one part of a started @input, which is @nbytes, as the next bytes of tensor @index. */
int lt_feed_give(struct lt_save *s, size_t index, struct lt_save_input *input, uint64_t nbytes,
		 struct lt_error *err);
bool lt_feed_is_complete(const struct lt_save *s, size_t index);
void lt_feed_allow_commit(struct lt_feed *feed);
void lt_feed_fail(struct lt_feed *feed, const struct lt_error *why);

#endif
