// SPDX-License-Identifier: MIT
/*
 * A miss takes the block's lock, looks again, and then fetches and stores the whole block. So
 * threads and processes that want one block make one request between them. That is all blocking,
 * and a request that must not block is cut into a task for each block, which run on threads of
 * their own.
 *
 * Whatever goes wrong with the folder after the open costs only speed.
 */
#include "io/disk-cache.h"

#include "base/error.h"
#include "base/monitor.h"
#include "base/pages.h"
#include "io/cache-folder.h"
#include "io/cancel.h"

/* Each holds one block while it fetches. */
#define THREADS 64
/* After a block could not be stored, as on a full disk, none is tried for so long. */
#define PAUSE_NS 30000000000
/* With a generation, the mark of a block that a task of that process is to bring. */
#define ARRIVING ((uint64_t)1 << 63)

struct lt_cached {
	struct lt_cache_folder folder;
	uint64_t key[2];
	atomic_bool closing;
	_Atomic uint64_t paused_until;
	atomic_bool passes_misses, bypassed;
	uint64_t warm_blocks; /* so many of the last to be brought count as still in memory */
	/* Guarded by the monitor. Tasks that an ancestor counted will never end. */
	unsigned int tasks, generation;
	/* For each block: 0, ARRIVING, or what blocks_brought was when it came into memory. */
	_Atomic uint64_t marks[];
};

struct workers {
	struct lt_pool *pool;
	struct lt_monitor monitor;
};

/* The tasks of one request, or of reading ahead if that is NULL. */
struct job {
	struct workers *workers;
	struct lt_source *file;
	struct lt_request *request;
	atomic_size_t pending;
	_Atomic ssize_t result;
	struct part {
		struct lt_task task;
		struct job *job;
		struct lt_scatter to;
		uint64_t offset, length;
	} parts[];
};

static _Atomic uint64_t blocks_brought;

int lt_cached_attach(struct lt_source *file, struct lt_error *err)
{
	struct lt_cache_folder folder;
	struct lt_cached *c;
	int ret = file->facts.identity ? lt_cache_folder_choose(&folder, &file->ctx->opts, err) : 0;

	if (ret <= 0)
		return ret;
	c = calloc(1, sizeof(*c) + lt_div_up(file->size, LT_CACHE_BLOCK) * sizeof(*c->marks));
	if (!c) {
		lt_cache_folder_close(&folder);
		return lt_fail_nomem(err);
	}
	c->folder = folder;
	c->warm_blocks = lt_min(folder.limit, lt_memory_limit() / 2) / LT_CACHE_BLOCK;
	lt_cache_folder_key(c->key, &folder, file->facts.identity, file->size);
	file->cached = c;
	return 0;
}

void lt_cached_free(struct lt_source *file)
{
	if (file->cached)
		lt_cache_folder_close(&file->cached->folder);
	free(file->cached);
}

uint64_t lt_cached_limit(const struct lt_source *file)
{
	return file->cached ? file->cached->folder.limit : 0;
}

void lt_cached_set_storing(struct lt_source *file, bool stores)
{
	if (file->cached)
		file->cached->passes_misses = !stores;
}

void lt_cached_bypass(struct lt_source *file)
{
	if (file->cached)
		file->cached->bypassed = true;
}

static bool is_used(const struct lt_cached *c)
{
	return c && !c->bypassed;
}

bool lt_cached_is_storing(const struct lt_source *file)
{
	const struct lt_cached *c = file->cached;

	return is_used(c) && !c->passes_misses && (!c->paused_until || lt_now() > c->paused_until);
}

static struct lt_cache_block block_at(const struct lt_source *file, uint64_t offset)
{
	const struct lt_cached *c = file->cached;
	uint64_t number = offset / LT_CACHE_BLOCK;

	return (struct lt_cache_block){ &c->folder,
					{ c->key[0], c->key[1] },
					number,
					lt_min(LT_CACHE_BLOCK,
					       file->size - number * LT_CACHE_BLOCK) };
}

void lt_cached_forget(struct lt_source *file, uint64_t offset)
{
	struct lt_cache_block block;

	if (!file->cached)
		return;
	block = block_at(file, offset);
	lt_cache_block_remove(&block);
	file->cached->marks[block.number] = 0;
}

/* With a length of 0, the block is only wanted in memory. */
static bool read_hit(struct lt_source *file, const struct lt_cache_block *b, const struct part *p)
{
	if (p->length)
		return lt_cache_block_read(b, p->to, p->length, p->offset % LT_CACHE_BLOCK);
	if (!lt_cache_block_advise(b))
		return false;
	file->cached->marks[b->number] = ++blocks_brought;
	return true;
}

/* Reads the part from the file itself. With @b, it reads and stores all of that block. */
static int read_miss(struct lt_source *file, const struct lt_cache_block *b, struct part *p,
		     struct lt_error *err)
{
	uint64_t start = b ? b->number * LT_CACHE_BLOCK : p->offset, size = b ? b->size : p->length;
	char *data = size ? lt_pages_map(size) : NULL;
	int ret;

	if (!data)
		return size ? lt_fail_nomem(err) : 0;
	ret = file->ops->read(file, data, size, start, err);
	if (!ret)
		lt_scatter_put(&p->to, data + (p->offset - start), p->length);
	if (!ret && b && lt_cache_block_write(b, data))
		file->cached->paused_until = lt_now() + PAUSE_NS;
	else if (!ret && b)
		file->cached->marks[b->number] = ++blocks_brought;
	lt_pages_unmap(data, size);
	return ret;
}

/* For a part that lies within one block. */
static int read_part(struct lt_source *file, struct part *p, struct lt_error *err)
{
	struct lt_cache_block block = block_at(file, p->offset);
	struct lt_lock_fd lock = { 0 };
	int ret;

	if (read_hit(file, &block, p))
		return 0;
	/* Marks outlive what another process has evicted. */
	if (p->length && file->cached->marks[block.number] < ARRIVING)
		file->cached->marks[block.number] = 0;
	if (!lt_cached_is_storing(file))
		return read_miss(file, NULL, p, err);
	lt_cache_block_lock(&lock, &block);
	ret = lt_cancel_check(err);
	if (!ret && !read_hit(file, &block, p))
		ret = read_miss(file, &block, p, err);
	lt_cache_unlock(&lock);
	return ret;
}

/* Cuts off the part of what is @left that lies in its first block. */
static struct part next_part(struct part *left)
{
	struct part first = *left;

	first.length = lt_min(left->length, LT_CACHE_BLOCK - left->offset % LT_CACHE_BLOCK);
	lt_scatter_put(&left->to, NULL, first.length);
	left->offset += first.length;
	left->length -= first.length;
	return first;
}

int lt_cached_read(struct lt_source *file, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err)
{
	struct iovec iov = { buf, len };
	struct part left = { .to = { &iov, 0 }, .offset = offset, .length = len };
	int ret = 0;

	if (!is_used(file->cached))
		return file->ops->read(file, buf, len, offset, err);
	while (!ret && left.length) {
		struct part part = next_part(&left);

		ret = read_part(file, &part, err);
	}
	return ret;
}

static int make_workers(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct workers *w = calloc(1, sizeof(*w));
	int ret = w ? lt_pool_new(&w->pool, "lt-cache", THREADS, err) : lt_fail_nomem(err);

	if (ret) {
		free(w);
		return ret;
	}
	lt_monitor_init(&w->monitor);
	*out = w;
	return 0;
}

static void free_workers(void *part)
{
	struct workers *w = part;

	lt_pool_free(w->pool);
	lt_monitor_destroy(&w->monitor);
	free(w);
}

static struct workers *workers_of(struct lt_source *file)
{
	static const struct lt_part_type type = { LT_PART_CACHE_WORKERS, make_workers, free_workers,
						  false };
	struct workers *w;

	return lt_context_part((void **)&w, file->ctx, &type, NULL) ? NULL : w;
}

/* Adds to the number of tasks that read ahead. */
static void count_tasks(struct workers *w, struct lt_cached *c, int more)
{
	lt_monitor_lock(&w->monitor);
	if (c->generation != lt_generation())
		c->tasks = 0;
	c->generation = lt_generation();
	c->tasks += (unsigned int)more;
	if (!c->tasks)
		lt_monitor_wake(&w->monitor);
	lt_monitor_unlock(&w->monitor);
}

static uint64_t arriving(void)
{
	return ARRIVING | lt_generation();
}

static int is_stopped(const struct lt_progress *progress, void *arg)
{
	const struct job *job = arg;

	return job->file->cached->closing ||
	       (job->request && job->request->stop && *job->request->stop);
}

static void run_part(struct lt_task *task)
{
	struct part *p = container_of(task, struct part, task);
	struct job *job = p->job;
	struct lt_cached *c = job->file->cached;
	uint64_t mark = arriving();
	struct lt_cancel token = { .report = is_stopped, .report_arg = job };
	int ret = is_stopped(NULL, job) ? -ECANCELED : 0;

	lt_cancel_enter(&token);
	if (!ret)
		ret = read_part(job->file, p, NULL);
	lt_cancel_enter(NULL);
	if (ret)
		job->result = ret;
	if (!job->request)
		atomic_compare_exchange_strong(&c->marks[p->offset / LT_CACHE_BLOCK], &mark, 0);
	if (--job->pending)
		return;
	if (job->request)
		job->request->done(job->request, job->result);
	else
		count_tasks(job->workers, c, -1);
	free(job);
}

static struct job *new_job(struct lt_source *file, size_t parts)
{
	struct workers *w = workers_of(file);
	struct job *job = w ? malloc(sizeof(*job) + parts * sizeof(*job->parts)) : NULL;

	if (job)
		*job = (struct job){ w, file, .pending = parts };
	return job;
}

static void submit_in_parts(struct lt_request *request)
{
	struct part left = { .to = { request->iov, 0 }, .offset = request->offset };
	size_t count;

	for (int i = 0; i < request->count; i++)
		left.length += request->iov[i].iov_len;
	left.length = lt_min(left.length, request->file->size - left.offset);
	count = lt_div_up(left.offset % LT_CACHE_BLOCK + left.length, LT_CACHE_BLOCK);
	left.job = left.length && count ? new_job(request->file, count) : NULL;
	if (!left.job) {
		request->done(request, left.length ? -ENOMEM : 0);
		return;
	}
	left.job->request = request;
	left.job->result = (ssize_t)left.length;
	for (struct part *p = left.job->parts; count--; p++) {
		*p = next_part(&left);
		lt_pool_post(left.job->workers->pool, &p->task, run_part);
	}
}

void lt_cached_submit(struct lt_request *request)
{
	if (is_used(request->file->cached))
		submit_in_parts(request);
	else
		request->file->ops->submit(request);
}

static enum lt_residency residency_of(const struct lt_cached *c, uint64_t mark)
{
	if (mark >= ARRIVING)
		return mark == arriving() ? LT_ARRIVING : LT_COLD;
	return mark && blocks_brought - mark < c->warm_blocks ? LT_CACHED : LT_COLD;
}

enum lt_residency lt_cached_residency(struct lt_source *file, uint64_t offset, uint64_t length)
{
	const struct lt_cached *c = file->cached;
	uint64_t end = lt_div_up(lt_min(offset + length, file->size), LT_CACHE_BLOCK);
	enum lt_residency worst = LT_CACHED;

	for (uint64_t i = offset / LT_CACHE_BLOCK; worst < LT_COLD && i < end; i++)
		worst = lt_max(worst, residency_of(c, c->marks[i]));
	return worst;
}

void lt_cached_readahead(struct lt_source *file, uint64_t offset, uint64_t length)
{
	struct lt_cached *c = file->cached;
	/* More than this would evict its own start before that was read. */
	uint64_t end = lt_min(offset + lt_min(length, c->folder.limit / 4), file->size);

	for (uint64_t i = offset / LT_CACHE_BLOCK; i * LT_CACHE_BLOCK < end; i++) {
		uint64_t mark = c->marks[i];
		struct job *job = residency_of(c, mark) == LT_COLD ? new_job(file, 1) : NULL;

		if (!job || !atomic_compare_exchange_strong(&c->marks[i], &mark, arriving())) {
			free(job);
			continue;
		}
		job->parts[0] = (struct part){ .job = job, .offset = i * LT_CACHE_BLOCK };
		count_tasks(job->workers, c, 1);
		lt_pool_post(job->workers->pool, &job->parts->task, run_part);
	}
}

void lt_cached_drain(struct lt_source *file)
{
	struct lt_cached *c = file->cached;
	struct workers *w = c ? workers_of(file) : NULL;

	if (!w)
		return;
	c->closing = true;
	lt_monitor_lock(&w->monitor);
	while (c->tasks && c->generation == lt_generation())
		lt_monitor_wait(&w->monitor, NULL, NULL);
	lt_monitor_unlock(&w->monitor);
}
