// SPDX-License-Identifier: MIT
/* Batches of chunks. */
#include "store/encoder.h"

#include "base/error.h"
#include "base/pages.h"

#define JOBS_MIN 16
#define JOBS_MAX 64

static void code_job(void *arg, uint64_t job)
{
	struct lt_jobs *b = arg;

	b->ops->code(&b->jobs[job], b->ctx->opts.isa);
}

static int run(struct lt_jobs *b, struct lt_error *err)
{
	struct lt_pool *pool = NULL;
	int ret = b->count > 1 ? lt_context_pool(&pool, b->ctx, err) : 0;

	if (!ret)
		lt_pool_for(pool, b->count, code_job, b);
	for (struct lt_job *job = b->jobs; job < b->jobs + b->count; job++) {
		if (!ret && job->length < 0)
			ret = lt_fail_sys(err, (int)job->length, "cannot compress");
		if (!ret)
			ret = b->ops->emit(b->owner, job, err);
		job->size = 0;
	}
	b->count = 0;
	return ret;
}

int lt_jobs_cut(struct lt_jobs *b, struct lt_error *err)
{
	return b->jobs && b->jobs[b->count].size && ++b->count == b->room ? run(b, err) : 0;
}

int lt_jobs_flush(struct lt_jobs *b, struct lt_error *err)
{
	int ret = lt_jobs_cut(b, err);

	return ret || !b->count ? ret : run(b, err);
}

int lt_jobs_write(struct lt_jobs *b, const void *data, size_t len, struct lt_content content,
		  struct lt_error *err)
{
	int ret = 0;

	if (!b->jobs) {
		b->room = lt_min(lt_max(4 * (uint64_t)b->ctx->opts.threads, JOBS_MIN), JOBS_MAX);
		b->jobs = lt_pages_map(b->room * sizeof(*b->jobs));
		if (!b->jobs)
			return lt_fail_nomem(err);
	}
	for (size_t part, done = 0; !ret && done < len; done += part) {
		struct lt_job *job = &b->jobs[b->count];

		if (!job->size)
			job->content = content;
		part = lt_min(len - done, sizeof(job->in) - job->size);
		memcpy(job->in + job->size, (const char *)data + done, part);
		job->size += part;
		if (job->size == sizeof(job->in))
			ret = lt_jobs_cut(b, err);
	}
	return ret;
}

void lt_jobs_destroy(struct lt_jobs *b)
{
	for (size_t i = 0; b->jobs && i < b->room; i++)
		if (b->jobs[i].state)
			b->ops->free(b->jobs[i].state);
	lt_pages_unmap(b->jobs, b->room * sizeof(*b->jobs));
	b->jobs = NULL;
}
