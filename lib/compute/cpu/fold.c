// SPDX-License-Identifier: MIT
/* Reductions on the CPU. How they are cut depends on the layout alone, so results never vary. */
#include "compute/cpu/cpu.h"

#define JOB_ELEMENTS (256 * KiB)
/* Jobs of whole rows leave no partial results, so they can be smaller and share out better. */
#define ROWS_JOB_ELEMENTS (64 * KiB)
/* Shorter lines are quicker folded side by side. */
#define LINE_MIN 4

struct job {
	const struct lt_cpu *cpu;
	const struct lt_iter *it;
	const struct lt_fold *fold;
	struct lt_tiles tiles;
	bool across; /* runs go along the reduced dimensions, and not along the kept ones */
};

/* Whether it is a sum or an extreme of common floats, which run along dimension @d. */
static bool has_own_kernel(const struct lt_fold *fold, const struct lt_iter *it, uint32_t d)
{
	return (fold->kind == LT_FOLD_SUM || fold->kind == LT_FOLD_MIN ||
		fold->kind == LT_FOLD_MAX) &&
	       fold->work == LT_F32 && lt_dtype_is_common_float(it->operands[1].dtype) &&
	       it->dims[d].stride[1] == 1;
}

/* Whether a kernel takes whole lines of the reduced dimension, and gives each one's result. */
static bool folds_lines(const struct lt_fold *fold, const struct lt_iter *it)
{
	struct lt_fold like = *fold;

	/* A line can be searched for one value wherever its extreme can be found. */
	if (fold->kind == LT_FOLD_FIND && !it->dims->stride[2])
		like.kind = LT_FOLD_MAX;
	return fold->reduced == 1 && has_own_kernel(&like, it, 0);
}

static void plan(struct job *job)
{
	const struct lt_iter *it = job->it;
	uint32_t kept = job->fold->reduced;
	const struct lt_dim *r = &it->dims[0], *k = &it->dims[kept];
	struct lt_iter runs;
	uint64_t width;

	if (r->stride[1] <= k->stride[1])
		job->across = r->size >= (folds_lines(job->fold, it) ? LINE_MIN : LT_LANES) ||
			      r->size >= k->size;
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

/* @n outputs from @start along the first kept dimension. */
static void fold_down(const struct job *job, union lt_value *totals, const struct lt_iter *it,
		      struct lt_cursor *c, uint64_t start, uint64_t n)
{
	const struct lt_kernels *k = job->cpu->kernels;
	const struct lt_operand *x = &it->operands[1];
	uint64_t pitch = it->dims->stride[1], rows = it->dims->size;
	enum lt_fold_kind kind = job->fold->kind;
	uint32_t kept = job->fold->reduced;

	reset(job, totals, lt_round_up(n, LT_LANES));
	if (!has_own_kernel(job->fold, it, kept)) {
		do
			fold_run(job, totals, it, c->at, kept, start, n);
		while (lt_cursor_step(c, it, 0, kept));
		return;
	}
	do {
		const char *first = lt_operand_address(x, c->at[1] + start);

		if (kind == LT_FOLD_SUM)
			k->sum(totals, first, pitch, rows, n, x->dtype, false);
		else
			k->column_extremes(totals, first, pitch, rows, n, x->dtype,
					   kind == LT_FOLD_MIN);
	} while (lt_cursor_step(c, it, 1, kept));
}

/* Sums the first elements of a line, if a kernel of its own can, and returns how many. */
static uint64_t sum_across(const struct job *job, union lt_value *lanes, const struct lt_iter *it,
			   uint64_t at)
{
	const struct lt_operand *x = &it->operands[1];
	uint64_t rows = it->dims->size / LT_LANES;

	if (job->fold->kind != LT_FOLD_SUM || !has_own_kernel(job->fold, it, 0))
		return 0;
	job->cpu->kernels->sum(lanes, lt_operand_address(x, at), LT_LANES, rows, LT_LANES, x->dtype,
			       true);
	return rows * LT_LANES;
}

/* One output, whose first element the cursor is at. */
static union lt_value fold_across(const struct job *job, const struct lt_iter *it,
				  struct lt_cursor *c)
{
	union lt_value lanes[LT_LANES];

	reset(job, lanes, LT_LANES);
	do
		for (uint64_t done = sum_across(job, lanes, it, c->at[1]); done < it->dims->size;
		     done += LT_RUN)
			fold_run(job, lanes, it, c->at, 0, done,
				 lt_min(it->dims->size - done, LT_RUN));
	while (lt_cursor_step(c, it, 1, job->fold->reduced));
	return job->cpu->kernels->join(job->fold, lanes);
}

/* @n outputs from @start along the second dimension, where folds_lines(). */
static void fold_lines(const struct job *job, union lt_value *totals, const struct lt_iter *it,
		       const uint64_t *at, uint64_t start, size_t n)
{
	const struct lt_kernels *k = job->cpu->kernels;
	const uint64_t *stride = it->dims[1].stride, size = it->dims->size;
	const char *x = lt_operand_address(&it->operands[1], at[1] + start * stride[1]);
	enum lt_dtype dtype = it->operands[1].dtype;
	const lt_f32 *wanted;
	LT_RUN_BUFFER(buf);

	if (job->fold->kind == LT_FOLD_SUM) {
		k->sum_lines(totals, x, stride[1], n, size, dtype);
		return;
	}
	if (job->fold->kind != LT_FOLD_FIND) {
		k->extremes(totals, x, stride[1], n, size, dtype, job->fold->kind == LT_FOLD_MIN);
		return;
	}
	wanted = lt_fetch(job->cpu, buf, &it->operands[2], at[2] + start * stride[2], stride[2], n,
			  LT_F32);
	for (size_t i = 0, pitch = lt_dtype_bytes(dtype, stride[1]); i < n; i++) {
		uint64_t place = k->find(x + i * pitch, size, wanted[i], dtype);

		totals[i].f64 =
			(double)(int64_t)(place < size ? at[3] + place * it->dims->stride[3] :
							 INT64_MAX);
	}
}

/* The outputs along the first kept dimension. Leaves the cursor as it was. */
static void fold_line(const struct job *job, const struct lt_iter *it, struct lt_cursor *c)
{
	uint32_t kept = job->fold->reduced;
	const struct lt_dim *dim = &it->dims[kept];
	uint64_t out = c->at[0];
	LT_RUN_BUFFER(totals);

	for (uint64_t n, done = 0; done < dim->size; done += n) {
		n = lt_min(dim->size - done, LT_RUN);
		if (job->across && folds_lines(job->fold, it)) {
			fold_lines(job, totals, it, c->at, done, n);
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
