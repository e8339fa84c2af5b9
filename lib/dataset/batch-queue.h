/* SPDX-License-Identifier: MIT */
/*
 * The batch queue keeps builders busy ahead of the consumer, and delivers their batches in order.
 *
 * Batch n has slot n % depth of a ring. Batches from @delivered up to @started are being built or
 * are ready, and each slot has its batch's state. A job is a builder that can be posted to the
 * context's workers. It is idle, or it is busy with a batch: then it either runs on a thread or is
 * suspended. No thread schedules them: whoever frees a slot or a job starts the next batch.
 *
 * A stopped queue starts no batch. It stops after a failure and for a seek, and then drops what was
 * built, so that the next call starts again from the cursor.
 *
 * The monitor is the only lock. Builders run without it, and only posting to the pool nests in it.
 */
#ifndef LT_DATASET_BATCH_QUEUE_H
#define LT_DATASET_BATCH_QUEUE_H

#include "base/monitor.h"
#include "dataset/builder.h"
#include "dataset/shared-checks.h"
#include "io/cancel.h"

struct lt_build_job;
struct lt_batch_slot;

/*
 * The CRCs of archive members are checked on a thread, and no epoch ends before they have passed.
 * DUE becomes RUNNING when the queue starts, and then DONE or FAILED. Damage fails every batch.
 * After any other failure, an early check runs again once the epoch's last batch waits for it, and
 * a late one fails that batch and is DUE again.
 */
enum lt_crc_check { LT_CHECK_DONE, LT_CHECK_DUE, LT_CHECK_RUNNING, LT_CHECK_FAILED };

/* All of a loader that is tied to threads, and that a forked child therefore makes anew. */
struct lt_batch_queue {
	const struct lt_loader_config *config;
	struct lt_pool *pool;
	bool is_lookup; /* an epoch is one small batch, which the consumer makes when it asks */
	struct lt_copy_queue *copy_queue;
	struct lt_build_job *jobs;
	size_t job_count, running_max;
	pthread_t checker; /* of the dataset's archive members; the consumer starts and joins it */
	bool has_checker;
	atomic_bool closing;
	struct lt_cancel cancel; /* ends the builders' waits for remote shards, while it stops */
	bool has_reserved; /* room in the context's cache */

	struct lt_monitor monitor; /* guards the rest */
	atomic_bool stopped;
	struct lt_point cursor; /* the consumer's, who alone changes it */
	struct lt_point next; /* of the batch to be started next */
	struct lt_batch_slot *slots; /* a ring, of the config's depth */
	uint64_t delivered, started;
	SLIST_HEAD(, lt_build_job) idle;
	size_t busy, running; /* jobs that have a batch, and that have a worker */
	uint64_t waiting_since; /* or 0 if the consumer is not */
	struct lt_shared_checks shard_checks; /* a round that is running counts as a busy job */
	enum lt_crc_check check;
	bool shares_checks; /* as the config says, until a round fails */
	bool check_is_late; /* it began with the epoch's last batch waiting for it */
	struct lt_error check_error;
	struct lt_loader_status status; /* the counters */
};

/* It starts stopped. */
int lt_batch_queue_new(struct lt_batch_queue **out, const struct lt_loader_config *config,
		       struct lt_error *err);
void lt_batch_queue_free(struct lt_batch_queue *q);

/* Waits for the builders, and drops what they have made. The config may then change. */
void lt_batch_queue_stop(struct lt_batch_queue *q);
void lt_batch_queue_start(struct lt_batch_queue *q, struct lt_point at);

/* As lt_loader_next() and lt_loader_query(). */
int lt_batch_queue_next(struct lt_batch_queue *q, int timeout_ms, struct lt_batch **batch,
			struct lt_error *err);
struct lt_loader_status lt_batch_queue_status(struct lt_batch_queue *q);

#endif
