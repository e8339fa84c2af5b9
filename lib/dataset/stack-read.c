// SPDX-License-Identifier: MIT
/*
 * Reading a batch's stacked samples. An open cannot be asked whether it would wait, so the builder
 * is suspended, and tasks on a pool of the context's that may block take the samples in turn. The
 * last task to end resumes the builder. Cached small files get one task for a batch, since waking
 * more would cost as much as the reads.
 */
#include <sys/resource.h>

#include "base/error.h"
#include "catalog/parallel.h"
#include "dataset/builder.h"
#include "dataset/stack.h"

#define TASKS_MAX 32
/* A sample that takes longer has waited for storage, or is large enough to share among cores. */
#define QUICK_NS 100000

struct lt_stack_reads {
	struct lt_builder *builder;
	struct lt_stack *stack; /* of the first stacked field, which keeps what was learnt */
	struct lt_pool *pool;
	bool due; /* the builder is about to be suspended for them */
	atomic_size_t next, running, slow;
	_Atomic uint64_t bytes_cached, bytes_cold;

	pthread_mutex_t lock; /* guards changes to these two */
	atomic_size_t failed; /* the batch's first sample that has, or SIZE_MAX */
	struct lt_error error;

	struct read_task {
		struct lt_task task;
		struct lt_stack_reads *reads;
	} tasks[TASKS_MAX];
	size_t count;
	struct lt_held_sample samples[]; /* for each of the batch's, one for each field */
};

static int make_pool(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	/* A file and its checksum file are open together. */
	uint64_t threads = lt_min(lt_max(2 * (uint64_t)opts->io_depth, opts->threads),
				  opts->max_open_files / 2);

	return lt_pool_new((struct lt_pool **)out, "lt-sample",
			   lt_max(lt_min(threads, lt_open_threads_max()), 1), err);
}

static void free_pool(void *pool)
{
	lt_pool_free(pool);
}

int lt_stack_reads_new(struct lt_builder *b, size_t samples, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_SAMPLE_READERS, make_pool, free_pool,
						  false };
	const struct lt_dataset *set = b->config->set;
	struct lt_stack_reads *r;
	size_t i = 0;

	while (i < set->count && !set->fields[i].stack)
		i++;
	if (i == set->count)
		return 0;
	r = calloc(1, sizeof(*r) + samples * set->count * sizeof(*r->samples));
	if (!r)
		return lt_fail_nomem(err);
	r->builder = b;
	r->count = samples * set->count;
	r->stack = set->fields[i].stack;
	pthread_mutex_init(&r->lock, NULL);
	b->stacked = r;
	return lt_context_part((void **)&r->pool, set->ctx, &type, err);
}

void lt_stack_reads_free(struct lt_stack_reads *r)
{
	if (!r)
		return;
	for (size_t i = 0; i < r->count; i++)
		lt_storage_unref(r->samples[i].memory);
	pthread_mutex_destroy(&r->lock);
	free(r);
}

static void record_failure(struct lt_stack_reads *r, size_t k, const struct lt_error *why)
{
	pthread_mutex_lock(&r->lock);
	if (k < r->failed) {
		r->failed = k;
		r->error = *why;
	}
	pthread_mutex_unlock(&r->lock);
}

/* Returns how many of its bytes are local. */
static uint64_t read_sample(struct lt_stack_reads *r, size_t k, char *buffer)
{
	const struct lt_dataset *set = r->builder->config->set;
	struct lt_held_sample *out = &r->samples[k * set->count];
	uint64_t sample = (uint64_t)r->builder->batch->indices[k], start = lt_now(), local = 0;
	struct lt_error why;

	if (lt_stack_read(out, set, sample, buffer, &why)) {
		record_failure(r, k, &why);
		return 0;
	}
	if (lt_now() - start > QUICK_NS)
		r->slow++;
	for (size_t i = 0; i < set->count; i++) {
		const struct lt_path_list *paths = set->fields[i].values.paths;

		if (paths && lt_path_list_is_remote(paths, sample))
			r->bytes_cold += out[i].tensor->nbytes;
		else if (out[i].tensor)
			local += out[i].tensor->nbytes;
	}
	return local;
}

static uint64_t bytes_from_disk(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return (uint64_t)usage.ru_inblock * 512;
}

static void run_task(struct lt_task *task)
{
	struct lt_stack_reads *r = container_of(task, struct read_task, task)->reads;
	struct lt_builder *b = r->builder;
	uint64_t bytes = 0, before = bytes_from_disk(), cold;
	struct lt_storage *buffer = NULL;

	/* Without one, files are opened as large ones are. */
	if (r->next < b->batch->size)
		lt_buffer_pool_get(&buffer, b->gather.lender->bounce_buffers, LT_SMALL_FILE, NULL);
	lt_cancel_enter(container_of(b->stop, struct lt_cancel, code));
	for (size_t k; !*b->cancelled && r->failed == SIZE_MAX && (k = r->next++) < b->batch->size;)
		bytes += read_sample(r, k, buffer ? buffer->data : NULL);
	lt_cancel_enter(NULL);
	lt_storage_unref(buffer);
	cold = lt_min(bytes_from_disk() - before, bytes);
	r->bytes_cold += cold;
	r->bytes_cached += bytes - cold;
	if (!--r->running)
		lt_pool_post(b->pool, &b->task, b->resume);
}

int lt_stack_reads_plan(struct lt_builder *b)
{
	struct lt_stack_reads *r = b->stacked;

	if (!r)
		return 0;
	r->due = true;
	r->next = r->slow = 0;
	r->bytes_cached = r->bytes_cold = 0;
	r->failed = SIZE_MAX;
	return LT_BATCH_READING;
}

bool lt_stack_reads_start(struct lt_builder *b)
{
	struct lt_stack_reads *r = b->stacked;
	struct lt_pool *pool;
	size_t count;

	if (!r || !r->due)
		return false;
	r->due = false;
	pool = r->pool;
	r->running = count = r->stack->quick ? 1 : lt_min(b->batch->size, TASKS_MAX);
	/* Once the last has been posted, nothing here is this thread's any more. */
	for (struct read_task *t = r->tasks; count--; t++) {
		t->reads = r;
		lt_pool_post(pool, &t->task, run_task);
	}
	return true;
}

/* Tasks that stop early leave samples unread. A cancelled builder runs no step, so not this one. */
int lt_stack_reads_collect(struct lt_builder *b)
{
	struct lt_stack_reads *r = b->stacked;

	if (!r)
		return 0;
	if (r->failed != SIZE_MAX) {
		b->error = r->error;
		return r->error.code;
	}
	r->stack->quick = r->slow <= b->batch->size / 8;
	b->batch->bytes_cached += r->bytes_cached;
	b->batch->bytes_cold += r->bytes_cold;
	return 0;
}

const struct lt_tensor *lt_stack_reads_get(const struct lt_builder *b,
					   const struct lt_field_scratch *s, size_t k)
{
	return b->stacked->samples[k * b->config->set->count + (size_t)(s - b->scratch)].tensor;
}

void lt_stack_reads_finish(struct lt_builder *b)
{
	struct lt_stack_reads *r = b->stacked;

	for (size_t i = 0; r && b->batch && i < b->batch->size * b->config->set->count; i++) {
		lt_tensor_unref(r->samples[i].tensor);
		r->samples[i].tensor = NULL;
	}
}
