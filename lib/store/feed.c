// SPDX-License-Identifier: MIT
/*
 * A save pulls its tensors in the file's order, and a writer's caller pushes them in any. So the
 * save runs on a thread of its own, which stops at each tensor that has not been given in full and
 * leaves its consumer here. While it waits, the caller's thread hands bytes straight to that
 * consumer. So the threads meet once for each tensor, and the save's never sees the caller's
 * memory.
 *
 * Bytes of a later tensor are held in a scratch file. The save's thread reads them back when it
 * comes to that tensor, while the caller goes on with its own work.
 */
#include "store/feed.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/thread-id.h"
#include "io/codec/crc.h"
#include "store/save.h"

#define STEP (1 * MiB)
#define POLL_MS 50

int lt_feed_init(struct lt_feed *feed, size_t count, struct lt_error *err)
{
	lt_monitor_init(&feed->monitor);
	feed->callers.first = lt_thread_id();
	feed->awaited = SIZE_MAX;
	feed->tensors = calloc(count + 1, sizeof(*feed->tensors));
	return feed->tensors ? 0 : lt_fail_nomem(err);
}

void lt_feed_destroy(struct lt_feed *feed)
{
	lt_scratch_free(feed->scratch);
	lt_monitor_destroy(&feed->monitor);
	free(feed->tensors);
	free(feed->beside);
}

static int take_held(struct lt_save *s, const struct lt_feed_tensor *t, lt_consume_fn *consume,
		     void *arg, struct lt_error *err)
{
	char *buffer = malloc(lt_min(t->held, STEP));
	int ret = buffer ? 0 : lt_fail_nomem(err);
	uint32_t crc = 0;

	for (uint64_t len, done = 0; !ret && done < t->held; done += len) {
		len = lt_min(t->held - done, STEP);
		ret = lt_save_check_cancelled(s, err);
		if (!ret)
			ret = lt_scratch_read(s->feed->scratch, buffer, len, t->held_at + done,
					      err);
		if (ret)
			break;
		crc = lt_crc32(crc, buffer, len);
		ret = consume(arg, buffer, len, err);
	}
	free(buffer);
	lt_scratch_discard(s->feed->scratch, t->held_at, t->held);
	/* New checksums must not certify damaged bytes. */
	if (!ret && crc != t->held_crc)
		return lt_fail(err, -EIO,
			       "its scratch file has given back other bytes than it got");
	return ret;
}

/* Waits at tensor @index until its turn is over, or at the count until the save may commit. */
static int wait_at(struct lt_save *s, size_t index, lt_consume_fn *consume, void *arg,
		   struct lt_error *err)
{
	struct lt_feed *feed = s->feed;
	int ret;

	lt_monitor_lock(&feed->monitor);
	feed->awaited = index;
	feed->consume = consume;
	feed->consume_arg = arg;
	lt_monitor_wake(&feed->monitor);
	while (!feed->failure.code && !feed->may_commit && feed->turn <= index)
		lt_monitor_wait(&feed->monitor, NULL, NULL);
	feed->awaited = SIZE_MAX;
	ret = feed->failure.code;
	if (ret)
		*err = feed->failure;
	lt_monitor_unlock(&feed->monitor);
	return ret;
}

int lt_feed_take(struct lt_save *s, lt_consume_fn *consume, void *arg, struct lt_error *err)
{
	size_t index = s->tensors_done;
	const struct lt_feed_tensor *t = &s->feed->tensors[index];
	int ret;

	if (!s->tensors[index]->nbytes)
		return 0;
	ret = t->held ? take_held(s, t, consume, arg, err) : 0;
	return ret ? ret : wait_at(s, index, consume, arg, err);
}

int lt_feed_await_commit(struct lt_save *s, struct lt_error *err)
{
	return wait_at(s, s->count, NULL, NULL, err);
}

void lt_feed_end(struct lt_feed *feed)
{
	lt_monitor_lock(&feed->monitor);
	lt_monitor_set_ready(&feed->monitor, true);
	lt_monitor_unlock(&feed->monitor);
}

static void pass_turn(struct lt_save *s)
{
	struct lt_feed *feed = s->feed;
	size_t turn = feed->turn;

	while (turn < s->count && feed->tensors[turn].given == s->tensors[turn]->nbytes)
		turn++;
	if (turn == feed->turn)
		return;
	lt_monitor_lock(&feed->monitor);
	feed->turn = turn;
	lt_monitor_wake(&feed->monitor);
	lt_monitor_unlock(&feed->monitor);
}

/* Returns 0 if the save's thread waits for the tensor whose turn it is, -EAGAIN or -EPIPE. */
static int check_turn(struct lt_feed *feed, int timeout_ms)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	int ret = 0;

	lt_monitor_lock(&feed->monitor);
	while (!ret && feed->awaited != feed->turn)
		ret = feed->monitor.ready ? -EPIPE :
					    lt_monitor_wait(&feed->monitor, &deadline, NULL);
	lt_monitor_unlock(&feed->monitor);
	return ret;
}

int lt_feed_await_turn(struct lt_save *s, struct lt_waiting waiting, struct lt_error *err)
{
	int ret;

	pass_turn(s);
	while ((ret = check_turn(s->feed, POLL_MS)) == -EAGAIN) {
		ret = lt_waiting_poll(waiting, err);
		if (ret)
			break;
	}
	return ret;
}

struct holding {
	struct lt_scratch *scratch;
	struct lt_feed_tensor *tensor;
};

static int hold(void *arg, const void *data, size_t len, struct lt_error *err)
{
	const struct holding *h = arg;
	struct lt_feed_tensor *t = h->tensor;

	t->held_crc = lt_crc32(t->held_crc, data, len);
	t->held += len;
	return lt_scratch_write(h->scratch, data, len, t->held_at + t->held - len, err);
}

static int give_early(struct lt_save *s, size_t index, struct lt_save_input *input,
		      struct lt_error *err)
{
	struct lt_feed *feed = s->feed;
	struct lt_feed_tensor *t = &feed->tensors[index];
	int ret = feed->scratch ? 0 : lt_scratch_new(&feed->scratch, feed->beside, err);

	if (ret)
		return lt_fail_in(err, ret, "tensor '%s' has come before its turn",
				  LT_SHOW(s->tensors[index]->name));
	if (!t->held) {
		t->held_at = feed->scratch_size;
		feed->scratch_size += s->tensors[index]->nbytes;
	}
	return lt_input_next(input, hold, &(struct holding){ feed->scratch, t }, err);
}

int lt_feed_give(struct lt_save *s, size_t index, struct lt_save_input *input, uint64_t nbytes,
		 struct lt_error *err)
{
	struct lt_feed *feed = s->feed;
	int ret = 0;

	if (nbytes && index == feed->turn) {
		ret = lt_feed_await_turn(s, input->waiting, err);
		if (!ret)
			ret = lt_input_next(input, feed->consume, feed->consume_arg, err);
	} else if (nbytes) {
		ret = give_early(s, index, input, err);
	}
	if (ret)
		return ret;
	feed->tensors[index].given += nbytes;
	feed->tensors[index].begun = true;
	pass_turn(s);
	return 0;
}

bool lt_feed_is_complete(const struct lt_save *s, size_t index)
{
	const struct lt_feed_tensor *t = &s->feed->tensors[index];

	return t->begun && t->given == s->tensors[index]->nbytes;
}

void lt_feed_allow_commit(struct lt_feed *feed)
{
	lt_monitor_lock(&feed->monitor);
	feed->may_commit = true;
	feed->callers.first = feed->callers.latest = 0;
	lt_monitor_wake(&feed->monitor);
	lt_monitor_unlock(&feed->monitor);
}

void lt_feed_fail(struct lt_feed *feed, const struct lt_error *why)
{
	lt_monitor_lock(&feed->monitor);
	if (!feed->failure.code)
		feed->failure = *why;
	lt_monitor_wake(&feed->monitor);
	lt_monitor_unlock(&feed->monitor);
}
