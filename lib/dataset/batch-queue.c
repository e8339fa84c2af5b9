// SPDX-License-Identifier: MIT
/* The feed. It has no thread: whoever frees a slot or a maker starts the next batch. */
#include "dataset/batch-queue.h"

#include <fenv.h>
#include <stdlib.h>

#include "base/error.h"

/* Enough batches at once to keep a disk's queue full, however few the cores. */
#define HANDS_MIN 8
/* How long a worker makes batches before it lets the pool's other work have a turn. */
#define TURN_NS 1000000

struct lt_seat {
	enum lt_stage stage;
	struct lt_batch *batch;
	struct lt_error error;
};

/* A maker, and its place in the feed. */
struct lt_hand {
	struct lt_maker maker;
	struct lt_task task;
	struct lt_feed *feed;
	struct lt_seat *slot;
	SLIST_ENTRY(lt_hand) link;
};

static void work(struct lt_task *task);

/* The functions from here to drive() need the lock. */

static struct lt_seat *head(const struct lt_feed *feed)
{
	return &feed->slots[feed->taken % feed->recipe->depth];
}

static bool epoch_over(const struct lt_feed *feed, struct lt_point at)
{
	return !lt_sampler_steps_left(&feed->recipe->sampler, at);
}

/* Whether the next batch is an epoch's last, with the members' check still to pass. */
static bool held_for_check(const struct lt_feed *feed)
{
	return feed->check != LT_CHECK_DONE &&
	       lt_sampler_steps_left(&feed->recipe->sampler, feed->cursor) == 1;
}

static bool head_ready(const struct lt_feed *feed)
{
	return head(feed)->stage == LT_STAGE_READY &&
	       (!held_for_check(feed) || feed->check != LT_CHECK_RUNNING);
}

static void update_ready(struct lt_feed *feed)
{
	lt_monitor_set_ready(&feed->monitor,
			     feed->stopped || head_ready(feed) || epoch_over(feed, feed->cursor));
}

/* Puts the consumer's wait so far down to what its batch has been waiting for. */
static void charge(struct lt_feed *feed)
{
	struct lt_loader_status *s = &feed->status;
	enum lt_stage stage = head(feed)->stage;
	uint64_t now = lt_now();

	*(stage == LT_STAGE_READ || (stage == LT_STAGE_READY && held_for_check(feed)) ?
		  &s->wait_read_ns :
	  stage == LT_STAGE_GPU ? &s->wait_gpu_ns :
				  &s->wait_gather_ns) += now - feed->waiting_since;
	feed->waiting_since = now;
}

static void set_stage(struct lt_feed *feed, struct lt_seat *slot, enum lt_stage stage)
{
	if (feed->waiting_since && slot == head(feed))
		charge(feed);
	slot->stage = stage;
}

/* Gives the next batch, perhaps of the next epoch, to an idle hand. NULL if there is no room. */
static struct lt_hand *claim(struct lt_feed *feed)
{
	struct lt_hand *hand = SLIST_FIRST(&feed->idle);

	if (!hand || feed->stopped || feed->started - feed->taken == feed->recipe->depth)
		return NULL;
	SLIST_REMOVE_HEAD(&feed->idle, link);
	feed->busy++;
	if (epoch_over(feed, feed->next))
		feed->next = (struct lt_point){ feed->next.epoch + 1, 0 };
	hand->slot = &feed->slots[feed->started++ % feed->recipe->depth];
	lt_maker_begin(&hand->maker, feed->next);
	feed->next = lt_sampler_after(&feed->recipe->sampler, feed->next);
	return hand;
}

static void dispatch(struct lt_feed *feed)
{
	for (struct lt_hand *hand; feed->running < feed->running_max && (hand = claim(feed));) {
		feed->running++;
		lt_pool_post(feed->pool, &hand->task, work);
	}
}

static void hand_in(struct lt_feed *feed, struct lt_hand *hand)
{
	hand->slot->batch = hand->maker.batch;
	hand->slot->error.code = 0;
	if (hand->maker.error.code)
		hand->slot->error = hand->maker.error;
	SLIST_INSERT_HEAD(&feed->idle, hand, link);
	if (!--feed->busy && feed->stopped)
		lt_monitor_wake(&feed->monitor);
	update_ready(feed);
}

/* Takes a batch as far as it goes without waiting. On a worker, returns the next to work on. */
static struct lt_hand *drive(struct lt_hand *hand, bool on_worker)
{
	enum lt_stage stage = lt_maker_advance(&hand->maker);
	struct lt_feed *feed = hand->feed;
	struct lt_hand *next = NULL;

	lt_monitor_lock(&feed->monitor);
	set_stage(feed, hand->slot, stage);
	if (stage == LT_STAGE_READY)
		hand_in(feed, hand);
	if (on_worker && (feed->running > feed->running_max || !(next = claim(feed))))
		feed->running--;
	dispatch(feed);
	lt_monitor_unlock(&feed->monitor);
	if (stage != LT_STAGE_READY)
		lt_maker_park(&hand->maker);
	return next;
}

static void work(struct lt_task *task)
{
	struct lt_hand *hand = container_of(task, struct lt_hand, task);
	uint64_t until = lt_now() + TURN_NS;

	while ((hand = drive(hand, true)) && lt_now() < until)
		;
	if (hand)
		lt_pool_post(hand->feed->pool, &hand->task, work);
}

static void resume(struct lt_task *task)
{
	struct lt_hand *hand = container_of(task, struct lt_hand, task);
	struct lt_feed *feed = hand->feed;

	lt_monitor_lock(&feed->monitor);
	feed->running++;
	set_stage(feed, hand->slot, LT_STAGE_GATHER);
	lt_monitor_unlock(&feed->monitor);
	work(task);
}

static void woken(struct lt_maker *maker)
{
	struct lt_hand *hand = container_of(maker, struct lt_hand, maker);

	lt_pool_post(hand->feed->pool, &hand->task, resume);
}

/* A small batch is made sooner than a thread wakes, so a consumer with time to spare makes one. */
static void help(struct lt_feed *feed, struct lt_hand *hand)
{
	femode_t mode;

	lt_monitor_unlock(&feed->monitor);
	fegetmode(&mode);
	fesetmode(FE_DFL_MODE);
	drive(hand, false);
	fesetmode(&mode);
	lt_monitor_lock(&feed->monitor);
}

static void *check_members(void *arg)
{
	struct lt_feed *feed = arg;
	int ret = lt_crcs_check(feed->recipe->set, &feed->closing, &feed->check_error);

	lt_monitor_lock(&feed->monitor);
	feed->check = ret ? LT_CHECK_FAILED : LT_CHECK_DONE;
	update_ready(feed);
	lt_monitor_unlock(&feed->monitor);
	return NULL;
}

/* Needs the lock, which an earlier checker has no more use for. */
static void start_check(struct lt_feed *feed)
{
	if (feed->has_checker)
		pthread_join(feed->checker, NULL);
	feed->check_is_late = held_for_check(feed);
	feed->has_checker =
		!lt_thread_start(&feed->checker, "lt-crc", check_members, feed, &feed->check_error);
	feed->check = feed->has_checker ? LT_CHECK_RUNNING : LT_CHECK_FAILED;
	update_ready(feed);
}

/* Damage fails every batch. Whatever else stopped the check fails the last, and is tried again. */
static int check_failure(struct lt_feed *feed, struct lt_error *err)
{
	const struct lt_error *why = feed->recipe->set->crcs.damage;

	if (!why && feed->check == LT_CHECK_FAILED && held_for_check(feed)) {
		why = &feed->check_error;
		feed->check = LT_CHECK_DUE;
	}
	return why ? lt_fail(err, why->code, "%s", why->message) : 0;
}

/* What stopped a check long before its result was needed, as a lack of memory, may be over. */
static bool can_take(struct lt_feed *feed)
{
	if (feed->check == LT_CHECK_FAILED && !feed->check_is_late && held_for_check(feed) &&
	    !feed->recipe->set->crcs.damage)
		start_check(feed);
	return head_ready(feed);
}

static int await_head(struct lt_feed *feed, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	int ret = 0;

	feed->status.waits++;
	feed->waiting_since = lt_now();
	while (!ret && !can_take(feed)) {
		struct lt_hand *hand = deadline.never ? claim(feed) : NULL;

		if (hand) {
			help(feed, hand);
		} else {
			dispatch(feed);
			ret = lt_monitor_wait(&feed->monitor, &deadline, err);
		}
	}
	charge(feed);
	feed->waiting_since = 0;
	return ret;
}

static int take(struct lt_feed *feed, struct lt_batch **batch, struct lt_error *err)
{
	struct lt_seat *slot = head(feed);
	size_t depth = feed->recipe->depth;
	int ret;

	if (slot->error.code)
		return lt_fail(err, slot->error.code, "%s", slot->error.message);
	ret = check_failure(feed, err);
	if (ret)
		return ret;
	*batch = slot->batch;
	feed->status.batches++;
	feed->status.bytes_cached += slot->batch->bytes_cached;
	feed->status.bytes_cold += slot->batch->bytes_cold;
	slot->batch = NULL;
	slot->stage = LT_STAGE_GATHER;
	feed->cursor = lt_sampler_after(&feed->recipe->sampler, feed->cursor);
	feed->taken++;
	/* Deep rings are of small batches, for which a worker is woken only now and then. */
	if (depth - (feed->started - feed->taken) > depth / 16)
		dispatch(feed);
	return 1;
}

int lt_feed_next(struct lt_feed *feed, int timeout_ms, struct lt_batch **batch,
		 struct lt_error *err)
{
	int ret = 0;

	if (feed->stopped)
		lt_feed_start(feed, feed->cursor);
	lt_monitor_lock(&feed->monitor);
	if (epoch_over(feed, feed->cursor))
		feed->cursor = (struct lt_point){ feed->cursor.epoch + 1, 0 };
	else if (can_take(feed) || !(ret = await_head(feed, timeout_ms, err)))
		ret = take(feed, batch, err);
	update_ready(feed);
	lt_monitor_unlock(&feed->monitor);
	if (ret < 0 && ret != -EAGAIN)
		lt_feed_stop(feed);
	return ret;
}

void lt_feed_start(struct lt_feed *feed, struct lt_point at)
{
	lt_monitor_lock(&feed->monitor);
	feed->cursor = feed->next = at;
	feed->stopped = false;
	feed->check_is_late = false;
	if (feed->check == LT_CHECK_DUE)
		start_check(feed);
	update_ready(feed);
	dispatch(feed);
	lt_monitor_unlock(&feed->monitor);
}

void lt_feed_stop(struct lt_feed *feed)
{
	lt_monitor_lock(&feed->monitor);
	feed->stopped = true;
	while (feed->busy)
		lt_monitor_wait(&feed->monitor, NULL, NULL);
	update_ready(feed);
	lt_monitor_unlock(&feed->monitor);
	for (; feed->taken < feed->started; feed->taken++) {
		lt_batch_free(head(feed)->batch);
		head(feed)->stage = LT_STAGE_GATHER;
	}
}

struct lt_loader_status lt_feed_status(struct lt_feed *feed)
{
	struct lt_loader_status status;

	lt_monitor_lock(&feed->monitor);
	status = feed->status;
	for (uint64_t i = feed->taken; i < feed->started; i++)
		status.ready += feed->slots[i % feed->recipe->depth].stage == LT_STAGE_READY;
	lt_monitor_unlock(&feed->monitor);
	status.epoch = feed->cursor.epoch;
	status.position = feed->cursor.position;
	status.steps_left = lt_sampler_steps_left(&feed->recipe->sampler, feed->cursor);
	return status;
}

static int hire(struct lt_feed *feed, struct lt_error *err)
{
	const struct lt_context_opts *limits = &feed->recipe->set->ctx->opts;
	size_t count = lt_min(feed->recipe->depth, lt_max(limits->threads, HANDS_MIN));
	int ret = 0;

	/* One core is the consumer's, which works too when it has nothing else to do. */
	feed->running_max = lt_max(limits->threads - 1, 1);
	feed->slots = calloc(feed->recipe->depth, sizeof(*feed->slots));
	feed->hands = calloc(count, sizeof(*feed->hands));
	if (!feed->slots || !feed->hands)
		return lt_fail_nomem(err);
	while (!ret && feed->hand_count < count) {
		struct lt_hand *hand = &feed->hands[feed->hand_count++];

		hand->feed = feed;
		hand->maker.recipe = feed->recipe;
		hand->maker.copy_queue = feed->copy_queue;
		hand->maker.woken = woken;
		hand->maker.cancelled = &feed->stopped;
		ret = lt_maker_init(&hand->maker, err);
		SLIST_INSERT_HEAD(&feed->idle, hand, link);
	}
	return ret;
}

/* A few samples that are looked up in one step are not worth reading all for, until they add up. */
static bool check_is_due(const struct lt_recipe *r)
{
	struct lt_crcs *crcs = &r->set->crcs;

	if (crcs->damage || lt_crcs_passed(crcs))
		return false;
	return r->sampler.order.samples > r->sampler.batch ||
	       atomic_fetch_add(&crcs->looked_up, r->sampler.order.samples) +
			       r->sampler.order.samples >=
		       lt_dataset_samples(r->set) / LT_SHARE_WORTH_CHECKING;
}

int lt_feed_new(struct lt_feed **out, const struct lt_recipe *recipe, struct lt_error *err)
{
	struct lt_feed *feed = calloc(1, sizeof(*feed));
	struct lt_gpu *gpu;
	int ret;

	if (!feed)
		return lt_fail_nomem(err);
	feed->recipe = recipe;
	feed->stopped = true;
	feed->check = check_is_due(recipe) ? LT_CHECK_DUE : LT_CHECK_DONE;
	lt_monitor_init(&feed->monitor);
	if ((ret = lt_device_gpu(&gpu, recipe->device, err)) ||
	    (gpu && (ret = lt_copy_queue_get(&feed->copy_queue, recipe->set->ctx, gpu, err))) ||
	    (ret = lt_context_pool(&feed->pool, recipe->set->ctx, err)) || (ret = hire(feed, err)))
		lt_feed_free(feed);
	else
		*out = feed;
	return ret;
}

void lt_feed_free(struct lt_feed *feed)
{
	feed->closing = true;
	if (feed->has_checker)
		pthread_join(feed->checker, NULL);
	lt_feed_stop(feed);
	for (size_t i = 0; i < feed->hand_count; i++)
		lt_maker_destroy(&feed->hands[i].maker);
	lt_copy_queue_put(feed->copy_queue);
	lt_monitor_destroy(&feed->monitor);
	free(feed->hands);
	free(feed->slots);
	free(feed);
}
