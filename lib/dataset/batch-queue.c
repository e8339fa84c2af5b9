// SPDX-License-Identifier: MIT
/* Scheduling builders, and delivering their batches. batch-queue.h explains the states. */
#include "dataset/batch-queue.h"

#include <fenv.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/cache.h"

/* Enough batches at once to keep a disk's queue full, however few the cores. */
#define JOBS_MIN 8
#define REMOTE_JOBS_MIN 32
/* How long a worker makes batches before it lets the pool's other work have a turn. */
#define TIME_SLICE_NS 1000000
/* A batch of up to this is made sooner than a thread wakes. */
#define LOOKUP_BYTES (256 * KiB)
/* In place of a batch whose shared checks have failed. */
#define REBUILD 2

struct lt_batch_slot {
	enum lt_batch_state state;
	uint64_t round; /* of shared checks, that has to pass before it is delivered; or 0 */
	struct lt_batch *batch;
	struct lt_error error;
};

struct lt_build_job {
	struct lt_builder builder;
	struct lt_batch_queue *queue;
	struct lt_batch_slot *slot;
	SLIST_ENTRY(lt_build_job) link;
};

static void run_jobs(struct lt_task *task);

/* The functions from here to complete_job() need the lock. */

static struct lt_batch_slot *head(const struct lt_batch_queue *q)
{
	return &q->slots[q->delivered % q->config->depth];
}

static bool epoch_over(const struct lt_batch_queue *q, struct lt_point at)
{
	return !lt_sampler_steps_left(&q->config->sampler, at);
}

/* Whether the next batch is an epoch's last, with the members' check still to pass. */
static bool held_for_check(const struct lt_batch_queue *q)
{
	return q->check != LT_CHECK_DONE &&
	       lt_sampler_steps_left(&q->config->sampler, q->cursor) == 1;
}

static bool head_is_unchecked(const struct lt_batch_queue *q)
{
	return head(q)->round > q->shard_checks.passed;
}

static bool head_ready(const struct lt_batch_queue *q)
{
	return head(q)->state == LT_BATCH_READY &&
	       (!head_is_unchecked(q) || q->shard_checks.failed) &&
	       (!held_for_check(q) || q->check != LT_CHECK_RUNNING);
}

static void update_ready(struct lt_batch_queue *q)
{
	lt_monitor_set_ready(&q->monitor, q->stopped || head_ready(q) || epoch_over(q, q->cursor) ||
						  (q->is_lookup && q->started == q->delivered));
}

/* Adds the consumer's wait so far to the counter for the state that its batch is in. */
static void account_wait(struct lt_batch_queue *q)
{
	enum lt_batch_state state = head(q)->state;
	uint64_t now = lt_now(), *total = &q->status.wait_gather_ns;

	if (state == LT_BATCH_READING || (state == LT_BATCH_READY && held_for_check(q)))
		total = &q->status.wait_read_ns;
	else if (state == LT_BATCH_ON_GPU)
		total = &q->status.wait_gpu_ns;
	*total += now - q->waiting_since;
	q->waiting_since = now;
}

static void set_state(struct lt_batch_queue *q, struct lt_batch_slot *slot,
		      enum lt_batch_state state)
{
	if (q->waiting_since && slot == head(q))
		account_wait(q);
	slot->state = state;
}

/* Gives the next batch, perhaps of the next epoch, to an idle job. NULL if there is no room. */
static struct lt_build_job *assign_batch(struct lt_batch_queue *q)
{
	struct lt_build_job *job = SLIST_FIRST(&q->idle);

	if (!job || q->stopped || q->started - q->delivered == q->config->depth)
		return NULL;
	SLIST_REMOVE_HEAD(&q->idle, link);
	q->busy++;
	if (epoch_over(q, q->next))
		q->next = (struct lt_point){ q->next.epoch + 1, 0 };
	job->slot = &q->slots[q->started++ % q->config->depth];
	lt_builder_begin(&job->builder, q->next);
	job->builder.gather.shares_checks = q->shares_checks;
	q->next = lt_sampler_after(&q->config->sampler, q->next);
	return job;
}

static void dispatch(struct lt_batch_queue *q)
{
	if (q->is_lookup)
		return;
	for (struct lt_build_job *job; q->running < q->running_max && (job = assign_batch(q));) {
		q->running++;
		lt_pool_post(q->pool, &job->builder.task, run_jobs);
	}
}

static void complete_job(struct lt_batch_queue *q, struct lt_build_job *job)
{
	job->slot->batch = job->builder.batch;
	job->slot->round = job->builder.gather.shares_checks ?
				   lt_shared_checks_add(&q->shard_checks, &job->builder.gather) :
				   0;
	job->slot->error.code = 0;
	if (job->builder.error.code)
		job->slot->error = job->builder.error;
	SLIST_INSERT_HEAD(&q->idle, job, link);
	if (!--q->busy && q->stopped)
		lt_monitor_wake(&q->monitor);
	update_ready(q);
}

/* Batches wait for half a ring of others, unless those have no room, or wait for storage. */
static void check_shards(struct lt_batch_queue *q, bool reading)
{
	size_t depth = q->config->depth;

	while (!q->stopped &&
	       lt_shared_checks_due(&q->shard_checks,
				    reading || q->started - q->delivered == depth ? 1 :
										    depth / 2)) {
		q->busy++;
		lt_shared_checks_run(&q->shard_checks, &q->monitor);
		if (!--q->busy && q->stopped)
			lt_monitor_wake(&q->monitor);
		update_ready(q);
	}
}

/* Takes a batch as far as it goes without waiting. On a worker, returns the next to work on. */
static struct lt_build_job *run_job(struct lt_build_job *job, bool on_worker)
{
	struct lt_batch_queue *q = job->queue;
	struct lt_cancel *before = lt_cancel_enter(&q->cancel);
	enum lt_batch_state state = lt_builder_advance(&job->builder);
	struct lt_build_job *next = NULL;

	lt_cancel_enter(before);
	lt_monitor_lock(&q->monitor);
	set_state(q, job->slot, state);
	if (state == LT_BATCH_READY)
		complete_job(q, job);
	check_shards(q, state == LT_BATCH_READING);
	if (on_worker && q->running <= q->running_max)
		next = assign_batch(q);
	if (on_worker && !next)
		q->running--;
	dispatch(q);
	lt_monitor_unlock(&q->monitor);
	if (state != LT_BATCH_READY)
		lt_builder_suspend(&job->builder);
	return next;
}

static void run_jobs(struct lt_task *task)
{
	struct lt_build_job *job = container_of(task, struct lt_build_job, builder.task);
	uint64_t until = lt_now() + TIME_SLICE_NS;

	while ((job = run_job(job, true)) && lt_now() < until)
		;
	if (job)
		lt_pool_post(job->queue->pool, &job->builder.task, run_jobs);
}

static void resume(struct lt_task *task)
{
	struct lt_build_job *job = container_of(task, struct lt_build_job, builder.task);
	struct lt_batch_queue *q = job->queue;

	lt_monitor_lock(&q->monitor);
	q->running++;
	set_state(q, job->slot, LT_BATCH_GATHERING);
	lt_monitor_unlock(&q->monitor);
	run_jobs(task);
}

/* A small batch is made sooner than a thread wakes, so a consumer with time to spare makes one. */
static void run_on_consumer(struct lt_batch_queue *q, struct lt_build_job *job)
{
	femode_t mode;

	update_ready(q);
	lt_monitor_unlock(&q->monitor);
	fegetmode(&mode);
	fesetmode(FE_DFL_MODE);
	run_job(job, false);
	fesetmode(&mode);
	lt_monitor_lock(&q->monitor);
}

static void *run_checker(void *arg)
{
	struct lt_batch_queue *q = arg;
	int ret = lt_crcs_check(q->config->set, &q->closing, &q->check_error);

	lt_monitor_lock(&q->monitor);
	q->check = ret ? LT_CHECK_FAILED : LT_CHECK_DONE;
	update_ready(q);
	lt_monitor_unlock(&q->monitor);
	return NULL;
}

/* Needs the lock, which an earlier checker has no more use for. */
static void start_check(struct lt_batch_queue *q)
{
	if (q->has_checker)
		pthread_join(q->checker, NULL);
	q->check_is_late = held_for_check(q);
	q->has_checker = !lt_thread_start(&q->checker, "lt-crc", run_checker, q, &q->check_error);
	q->check = q->has_checker ? LT_CHECK_RUNNING : LT_CHECK_FAILED;
	update_ready(q);
}

/* Damage fails every batch. Whatever else stopped the check fails the last, and is tried again. */
static int check_failure(struct lt_batch_queue *q, struct lt_error *err)
{
	const struct lt_error *why = q->config->set->crcs.damage;

	if (!why && q->check == LT_CHECK_FAILED && held_for_check(q)) {
		why = &q->check_error;
		q->check = LT_CHECK_DUE;
	}
	return why ? lt_fail(err, why->code, "%s", why->message) : 0;
}

/* What stopped a check long before its result was needed, as a lack of memory, may be over. */
static bool poll_head(struct lt_batch_queue *q)
{
	if (q->check == LT_CHECK_FAILED && !q->check_is_late && held_for_check(q) &&
	    !q->config->set->crcs.damage)
		start_check(q);
	return head_ready(q);
}

static int await_head(struct lt_batch_queue *q, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	uint64_t help_until = 0;
	int ret = 0;

	q->status.waits++;
	q->waiting_since = lt_now();
	if (deadline.never || q->is_lookup)
		help_until = UINT64_MAX;
	else if (q->config->flags & LT_LOADER_HELP)
		help_until = q->waiting_since + (uint64_t)timeout_ms * 1000000;
	while (!ret && !poll_head(q)) {
		struct lt_build_job *job = lt_now() < help_until ? assign_batch(q) : NULL;

		if (job) {
			run_on_consumer(q, job);
		} else {
			dispatch(q);
			ret = lt_monitor_wait(&q->monitor, &deadline, err);
		}
	}
	account_wait(q);
	q->waiting_since = 0;
	return ret;
}

static int pop_head(struct lt_batch_queue *q, struct lt_batch **batch, struct lt_error *err)
{
	struct lt_batch_slot *slot = head(q);
	size_t depth = q->config->depth;
	int ret;

	if (head_is_unchecked(q))
		return REBUILD;
	if (slot->error.code)
		return lt_fail(err, slot->error.code, "%s", slot->error.message);
	ret = check_failure(q, err);
	if (ret)
		return ret;
	*batch = slot->batch;
	q->status.batches++;
	q->status.bytes_cached += slot->batch->bytes_cached;
	q->status.bytes_cold += slot->batch->bytes_cold;
	slot->batch = NULL;
	slot->state = LT_BATCH_GATHERING;
	q->cursor = lt_sampler_after(&q->config->sampler, q->cursor);
	q->delivered++;
	/* Deep rings are of small batches, for which a worker is woken only now and then. */
	if (depth - (q->started - q->delivered) > depth / 16)
		dispatch(q);
	return 1;
}

static int take_head(struct lt_batch_queue *q, int timeout_ms, struct lt_batch **batch,
		     struct lt_error *err)
{
	int ret = 0;

	lt_monitor_lock(&q->monitor);
	if (epoch_over(q, q->cursor))
		q->cursor = (struct lt_point){ q->cursor.epoch + 1, 0 };
	else if (poll_head(q) || !(ret = await_head(q, timeout_ms, err)))
		ret = pop_head(q, batch, err);
	update_ready(q);
	lt_monitor_unlock(&q->monitor);
	if (ret == REBUILD || (ret < 0 && ret != -EAGAIN))
		lt_batch_queue_stop(q);
	return ret;
}

static void start(struct lt_batch_queue *q, struct lt_point at, bool shares_checks)
{
	lt_monitor_lock(&q->monitor);
	q->shares_checks = shares_checks;
	lt_shared_checks_reset(&q->shard_checks);
	q->cursor = q->next = at;
	q->stopped = false;
	q->check_is_late = false;
	if (q->check == LT_CHECK_DUE)
		start_check(q);
	update_ready(q);
	dispatch(q);
	lt_monitor_unlock(&q->monitor);
}

void lt_batch_queue_start(struct lt_batch_queue *q, struct lt_point at)
{
	start(q, at, q->config->shares_checks);
}

int lt_batch_queue_next(struct lt_batch_queue *q, int timeout_ms, struct lt_batch **batch,
			struct lt_error *err)
{
	int ret;

	if (q->stopped)
		lt_batch_queue_start(q, q->cursor);
	while ((ret = take_head(q, timeout_ms, batch, err)) == REBUILD)
		start(q, q->cursor, false);
	return ret;
}

void lt_batch_queue_stop(struct lt_batch_queue *q)
{
	lt_monitor_lock(&q->monitor);
	q->stopped = true;
	q->cancel.code = -ECANCELED;
	while (q->busy)
		lt_monitor_wait(&q->monitor, NULL, NULL);
	q->cancel.code = 0;
	update_ready(q);
	lt_monitor_unlock(&q->monitor);
	for (; q->delivered < q->started; q->delivered++) {
		lt_batch_free(head(q)->batch);
		head(q)->state = LT_BATCH_GATHERING;
	}
}

struct lt_loader_status lt_batch_queue_status(struct lt_batch_queue *q)
{
	struct lt_loader_status status;

	lt_monitor_lock(&q->monitor);
	status = q->status;
	for (uint64_t i = q->delivered; i < q->started; i++)
		status.ready += q->slots[i % q->config->depth].state == LT_BATCH_READY &&
				q->slots[i % q->config->depth].round <= q->shard_checks.passed;
	lt_monitor_unlock(&q->monitor);
	status.epoch = q->cursor.epoch;
	status.position = q->cursor.position;
	status.steps_left = lt_sampler_steps_left(&q->config->sampler, q->cursor);
	return status;
}

static int init_jobs(struct lt_batch_queue *q, struct lt_error *err)
{
	struct lt_context *ctx = q->config->set->ctx;
	size_t least = q->config->set->remote ? REMOTE_JOBS_MIN : JOBS_MIN;
	size_t count = lt_min(q->config->depth, lt_max(ctx->opts.threads, least));
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, q->config->device, err);

	if (!ret && gpu)
		ret = lt_copy_queue_get(&q->copy_queue, ctx, gpu, err);
	if (!ret)
		ret = lt_context_pool(&q->pool, ctx, err);
	if (ret)
		return ret;
	/* One core is the consumer's, which works too when it has nothing else to do. */
	q->running_max = lt_max(ctx->opts.threads - 1, 1);
	q->slots = calloc(q->config->depth, sizeof(*q->slots));
	q->jobs = calloc(count, sizeof(*q->jobs));
	if (!q->slots || !q->jobs)
		return lt_fail_nomem(err);
	while (!ret && q->job_count < count) {
		struct lt_build_job *job = &q->jobs[q->job_count++];

		job->queue = q;
		job->builder.config = q->config;
		job->builder.copy_queue = q->copy_queue;
		job->builder.pool = q->pool;
		job->builder.resume = resume;
		job->builder.cancelled = &q->stopped;
		job->builder.stop = &q->cancel.code;
		job->builder.open_files = lt_max(ctx->opts.max_open_files / count, 1);
		ret = lt_builder_init(&job->builder, err);
		SLIST_INSERT_HEAD(&q->idle, job, link);
	}
	return ret;
}

/* A few samples that are looked up in one step are not worth reading all for, until they add up. */
static bool check_is_due(const struct lt_loader_config *config)
{
	struct lt_crcs *crcs = &config->set->crcs;
	uint64_t samples = config->sampler.order.samples;

	if (crcs->damage || lt_crcs_passed(crcs))
		return false;
	return samples > config->sampler.batch || config->mixing ||
	       atomic_fetch_add(&crcs->looked_up, samples) + samples >=
		       lt_dataset_samples(config->set) / LT_SHARE_WORTH_CHECKING;
}

static bool is_lookup(const struct lt_loader_config *config)
{
	const struct lt_sampler *sampler = &config->sampler;

	return config->depth == 1 && sampler->order.samples <= sampler->batch && !config->mixing &&
	       !config->set->remote && config->device.type == LT_DEVICE_CPU &&
	       config->set->sample_bytes <= LOOKUP_BYTES / sampler->batch;
}

int lt_batch_queue_new(struct lt_batch_queue **out, const struct lt_loader_config *config,
		       struct lt_error *err)
{
	struct lt_batch_queue *q = calloc(1, sizeof(*q));
	int ret;

	if (!q)
		return lt_fail_nomem(err);
	q->config = config;
	q->stopped = true;
	q->is_lookup = is_lookup(config);
	q->check = check_is_due(config) ? LT_CHECK_DUE : LT_CHECK_DONE;
	lt_monitor_init(&q->monitor);
	q->has_reserved = config->remote.reserve &&
			  lt_cache_reserve(config->set->ctx, (int64_t)config->remote.reserve);
	ret = config->shares_checks ?
		      lt_shared_checks_init(&q->shard_checks, config->set->shards, err) :
		      0;
	if (!ret)
		ret = init_jobs(q, err);
	if (ret)
		lt_batch_queue_free(q);
	else
		*out = q;
	return ret;
}

void lt_batch_queue_free(struct lt_batch_queue *q)
{
	q->closing = true;
	if (q->has_checker)
		pthread_join(q->checker, NULL);
	lt_batch_queue_stop(q);
	for (size_t i = 0; i < q->job_count; i++)
		lt_builder_destroy(&q->jobs[i].builder);
	lt_copy_queue_put(q->copy_queue);
	if (q->has_reserved)
		lt_cache_reserve(q->config->set->ctx, -(int64_t)q->config->remote.reserve);
	lt_monitor_destroy(&q->monitor);
	lt_shared_checks_destroy(&q->shard_checks);
	free(q->jobs);
	free(q->slots);
	free(q);
}
