// SPDX-License-Identifier: MIT
/* Reductions on the CPU. How they are cut depends on the layout alone, so results never vary. */
#include "compute/cpu/cpu.h"

#define JOB_ELEMENTS (256 * KiB)
/* Jobs of whole rows leave no partial results, so they can be smaller and share out better. */
#define ROWS_JOB_ELEMENTS (64 * KiB)
#define LONG_LINE (8 * KiB)

struct job {
	const struct lt_cpu *cpu;
	const struct lt_iter *it;
	const struct lt_fold *fold;
	struct lt_tiles tiles;
	bool across; /* runs go along the reduced dimensions, and not along the kept ones */
};

static void plan(struct job *job)
{
	const struct lt_iter *it = job->it;
	uint32_t kept = job->fold->reduced;
	const struct lt_dim *r = &it->dims[0], *k = &it->dims[kept];
	struct lt_iter runs;
	uint64_t width;

	if (r->stride[1] <= k->stride[1])
		job->across = r->size >= LT_LANES || r->size >= k->size;
	else
		job->across = k->size < 8 && r->size > k->size;
	if (job->across && r->stride[1] <= k->stride[1]) {
		bool rows = lt_iter_count(it, 0, kept) <= ROWS_JOB_ELEMENTS;

		lt_tiles_fill(&job->tiles, it, rows ? ROWS_JOB_ELEMENTS : JOB_ELEMENTS, 1);
		return;
	}
	width = lt_min(k->size, LT_RUN);
	/* As if the first kept dimension were innermost, up to a run's width. */
	lt_iter_copy(&runs, it);
	runs.dims[kept].size = lt_div_up(k->size, width);
	lt_tiles_fill(&job->tiles, &runs, JOB_ELEMENTS / width, 1);
	job->tiles.size[kept] *= width;
}

uint64_t lt_cpu_fold_parts(const struct lt_iter *it, const struct lt_fold *fold)
{
	struct job job = { .it = it, .fold = fold };

	plan(&job);
	return lt_tiles_count(&job.tiles, it, 0, fold->reduced);
}

/* Folds the @n elements from @start along dimension @d. */
static void fold_run(const struct job *job, union lt_value *totals, const struct lt_iter *it,
		     const uint64_t *at, uint32_t d, uint64_t start, size_t n)
{
	const uint64_t *stride = it->dims[d].stride;
	enum lt_dtype work = job->fold->work;
	LT_RUN_BUFFER(xs);
	LT_RUN_BUFFER(ys);
	const void *x = lt_fetch(job->cpu, xs, &it->operands[1], at[1] + start * stride[1],
				 stride[1], n, work),
		   *y = x;

	if (it->operands[2].dtype)
		y = lt_fetch(job->cpu, ys, &it->operands[2], at[2] + start * stride[2], stride[2],
			     n, work);
	job->cpu->kernels->fold(job->fold, totals, x, y, at[3] + start * stride[3], stride[3], n,
				job->across);
}

static void reset(const struct job *job, union lt_value *totals, size_t n)
{
	union lt_value identity = lt_fold_identity(job->fold);

	for (size_t i = 0; i < n; i++)
		totals[i] = identity;
}

static bool can_fuse_sum(const struct job *job, const struct lt_iter *it)
{
	return job->fold->kind == LT_FOLD_SUM && job->fold->work == LT_F32 &&
	       lt_dtype_is_common_float(it->operands[1].dtype) &&
	       it->dims[job->across ? 0 : job->fold->reduced].stride[1] == 1;
}

/*
 * Sums the first elements of a line, or the first @n columns of the first reduced dimension, and
 * returns how many. That is 0 unless can_fuse_sum().
 */
static uint64_t fused_sum(const struct job *job, union lt_value *totals, const struct lt_iter *it,
			  uint64_t at, uint64_t n)
{
	const struct lt_operand *x = &it->operands[1];
	uint64_t width = lt_round_down(n, LT_LANES), pitch = it->dims->stride[1],
		 rows = it->dims->size;

	if (!can_fuse_sum(job, it))
		return 0;
	/* A line is taken as rows. A long one is read faster at several places at once. */
	if (job->across) {
		pitch = width = n < LONG_LINE ? LT_LANES : lt_round_down(n / LT_SUM_ROWS, LT_LANES);
		rows = n / width;
	}
	job->cpu->kernels->sum(totals, lt_operand_address(x, at), pitch, rows, width, x->dtype,
			       job->across);
	return job->across ? width * rows : width;
}

/* @n outputs from @start along the first kept dimension. */
static void fold_down(const struct job *job, union lt_value *totals, const struct lt_iter *it,
		      struct lt_cursor *c, uint64_t start, uint64_t n)
{
	uint32_t kept = job->fold->reduced;
	uint64_t done = 0;

	reset(job, totals, n);
	do
		done = fused_sum(job, totals, it, c->at[1] + start, n);
	while (done && lt_cursor_step(c, it, 1, kept));
	if (done == n)
		return;
	do
		fold_run(job, totals + done, it, c->at, kept, start + done, n - done);
	while (lt_cursor_step(c, it, 0, kept));
}

/* One output, whose first element the cursor is at. */
static union lt_value fold_across(const struct job *job, const struct lt_iter *it,
				  struct lt_cursor *c)
{
	union lt_value lanes[LT_LANES];

	reset(job, lanes, LT_LANES);
	do
		for (uint64_t done = fused_sum(job, lanes, it, c->at[1], it->dims->size);
		     done < it->dims->size; done += LT_RUN)
			fold_run(job, lanes, it, c->at, 0, done,
				 lt_min(it->dims->size - done, LT_RUN));
	while (lt_cursor_step(c, it, 1, job->fold->reduced));
	return job->cpu->kernels->join(job->fold, lanes);
}

/* The outputs along the first kept dimension. Leaves the cursor as it was. */
static void fold_line(const struct job *job, const struct lt_iter *it, struct lt_cursor *c)
{
	uint32_t kept = job->fold->reduced;
	const struct lt_dim *dim = &it->dims[kept];
	const struct lt_operand *x = &it->operands[1];
	bool short_sums =
		job->across && kept == 1 && it->dims->size < LONG_LINE && can_fuse_sum(job, it);
	uint64_t out = c->at[0];
	LT_RUN_BUFFER(totals);

	for (uint64_t n, done = 0; done < dim->size; done += n) {
		n = lt_min(dim->size - done, LT_RUN);
		if (short_sums) {
			job->cpu->kernels->sum_lines(
				totals, lt_operand_address(x, c->at[1] + done * dim->stride[1]),
				dim->stride[1], n, it->dims->size, x->dtype);
		} else if (job->across) {
			for (uint64_t i = 0; i < n; i++, lt_cursor_step(c, it, kept, kept + 1))
				totals[i] = fold_across(job, it, c);
		} else {
			fold_down(job, totals, it, c, done, n);
		}
		for (uint64_t i = 0; i < n && (job->fold->divisor != 1 || job->fold->root != 1);
		     i++)
			totals[i] = lt_fold_finish(job->fold, totals[i]);
		lt_store(job->cpu, it->operands, out + done * dim->stride[0], dim->stride[0],
			 totals, n, job->fold->total);
	}
}

static void fold_tile(void *arg, uint64_t number)
{
	const struct job *job = arg;
	uint32_t kept = job->fold->reduced;
	uint64_t part = number % lt_tiles_count(&job->tiles, job->it, 0, kept);
	struct lt_cursor c;
	struct lt_iter tile;

	lt_iter_tile(&tile, job->it, &job->tiles, number);
	tile.operands[0].at += part * lt_iter_count(job->it, kept, tile.rank);
	lt_cursor_start(&c, &tile);
	do
		fold_line(job, &tile, &c);
	while (lt_cursor_step(&c, &tile, kept + 1, tile.rank));
}

void lt_cpu_fold(const struct lt_cpu *cpu, const struct lt_iter *it, const struct lt_fold *fold)
{
	struct job job = { .cpu = cpu, .it = it, .fold = fold };

	plan(&job);
	lt_cpu_for(cpu, lt_tiles_count(&job.tiles, it, 0, it->rank), fold_tile, &job);
}
