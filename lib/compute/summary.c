// SPDX-License-Identifier: MIT
/* Computes summaries on the CPU or on a GPU, and merges them. */
#include "compute/summary.h"

#include <stdlib.h>

#define JOB_ELEMENTS (512 * KiB)
#define JOBS_MAX 4096
#define GPU_THREADS (32 * KiB)
#define GPU_COPIES 256

/* The finest grid that covers the values so far, and in which a cell's number is exact. */
static void fit_grid(struct lt_summary *s)
{
	double min = s->moments.min, max = s->moments.max;
	int64_t old_first = s->first;
	int old_exponent = s->exponent, exponent, range;
	uint64_t old[LT_STATS_BINS];

	frexp(fmax(fmax(-min, max), 0x1p-970), &exponent);
	frexp(fmax(max / 2 - min / 2, 0x1p-1022), &range);
	s->exponent = exponent - 52 > range - 7 ? exponent - 52 : range - 7;
	while (lt_cell(max, ldexp(1, -s->exponent)) - lt_cell(min, ldexp(1, -s->exponent)) >=
	       LT_STATS_BINS)
		s->exponent++;
	s->first = (int64_t)lt_cell(min, ldexp(1, -s->exponent));
	if (s->exponent == old_exponent && s->first == old_first)
		return;

	memcpy(old, s->bins, sizeof(old));
	memset(s->bins, 0, sizeof(old));
	for (int64_t i = 0; i < LT_STATS_BINS; i++)
		if (old[i])
			s->bins[((old_first + i) >>
				 lt_min((uint64_t)(s->exponent - old_exponent), 63)) -
				s->first] += old[i];
}

void lt_summary_merge(struct lt_summary *into, const struct lt_summary *part)
{
	struct lt_summary moved = *part;

	lt_moments_merge(&into->moments, &part->moments);
	if (!part->moments.finite)
		return;
	moved.moments = into->moments;
	fit_grid(into);
	fit_grid(&moved);
	for (size_t i = 0; i < LT_STATS_BINS; i++)
		into->bins[i] += moved.bins[i];
}

/* Adds finite values, of which @part is the moments. */
static void add_finite(struct lt_summary *s, const struct lt_cpu *cpu, const void *x,
		       const struct lt_moments *part, enum lt_dtype work, bool histogram)
{
	bool wider = !s->moments.finite || part->min < s->moments.min || part->max > s->moments.max;

	lt_moments_merge(&s->moments, part);
	if (!histogram)
		return;
	if (wider)
		fit_grid(s);
	/* The exponent is always that of a normal number. */
	cpu->kernels->histogram(s->bins, x, part, work,
				lt_bits_double((uint64_t)(1023 - s->exponent) << 52),
				(double)s->first);
}

/* The vector kernel takes only finite values, so where there are others it gets what is left. */
static void add_run(struct lt_summary *s, const struct lt_cpu *cpu, const void *x, size_t n,
		    enum lt_dtype work, bool histogram)
{
	struct lt_moments part;
	double finite[LT_STATS_RUN];
	size_t kept = 0;

	if (cpu->kernels->moments(&part, x, n, work)) {
		add_finite(s, cpu, x, &part, work, histogram);
		return;
	}
	for (size_t i = 0; i < n; i++) {
		finite[kept] = work == LT_F32 ? ((const lt_f32 *)x)[i] : ((const lt_f64 *)x)[i];
		s->moments.nan += isnan(finite[kept]) != 0;
		s->moments.inf += isinf(finite[kept]) != 0;
		kept += isfinite(finite[kept]) != 0;
	}
	if (!kept)
		return;
	/* If it refuses these too, their squares need scaling. */
	if (!cpu->kernels->moments(&part, finite, kept, LT_F64)) {
		part = (struct lt_moments){ 0 };
		for (size_t i = 0; i < kept; i++)
			lt_moments_add(&part, finite[i]);
	}
	add_finite(s, cpu, finite, &part, LT_F64, histogram);
}

/* As lt_fetch(), for up to LT_STATS_RUN elements. */
static const void *fetch_run(const struct lt_cpu *cpu, char *buf, const struct lt_operand *from,
			     uint64_t at, uint64_t stride, size_t n, enum lt_dtype work)
{
	if (from->dtype == work && stride == 1)
		return lt_operand_address(from, at);
	for (size_t done = 0; done < n; done += LT_RUN)
		lt_fetch(cpu, buf + lt_dtype_bytes(work, done), from, at + done * stride, stride,
			 lt_min(n - done, LT_RUN), work);
	return buf;
}

void lt_summary_add(struct lt_summary *s, const struct lt_kernels *kernels,
		    const struct lt_iter *it, bool histogram)
{
	const struct lt_cpu cpu = { .kernels = kernels };
	const struct lt_operand *from = &it->operands[1];
	enum lt_dtype work =
		from->dtype == LT_F32 || lt_dtypes[from->dtype].word < 4 ? LT_F32 : LT_F64;
	uint64_t size = it->dims->size, stride = it->dims->stride[1];
	char buf[LT_STATS_RUN * sizeof(double)] __attribute__((aligned(64)));
	struct lt_cursor c;

	lt_cursor_start(&c, it);
	do
		for (uint64_t n, done = 0; done < size; done += n) {
			n = lt_min(size - done, LT_STATS_RUN);
			add_run(s, &cpu,
				fetch_run(&cpu, buf, from, c.at[1] + done * stride, stride, n,
					  work),
				n, work, histogram);
		}
	while (lt_cursor_step(&c, it, 1, it->rank));
}

struct job {
	const struct lt_kernels *kernels;
	const struct lt_iter *it;
	struct lt_tiles tiles;
	bool histogram;
	struct lt_summary *parts;
};

static void summarise_tile(void *arg, uint64_t number)
{
	const struct job *job = arg;
	struct lt_iter tile;

	lt_iter_tile(&tile, job->it, &job->tiles, number);
	lt_summary_add(&job->parts[number], job->kernels, &tile, job->histogram);
}

static int on_cpu(struct lt_summary *out, struct lt_call *call, const struct lt_iter *it,
		  bool histogram)
{
	struct job job = { .kernels = call->cpu.kernels, .it = it, .histogram = histogram };
	uint64_t count, budget = JOB_ELEMENTS;

	while (lt_iter_count(it, 0, it->rank) / budget > JOBS_MAX)
		budget *= 2;
	lt_tiles_fill(&job.tiles, it, budget, 1);
	count = lt_tiles_count(&job.tiles, it, 0, it->rank);
	job.parts = calloc(count, sizeof(*job.parts));
	if (!job.parts)
		return lt_fail_nomem(call->err);
	lt_cpu_for(&call->cpu, count, summarise_tile, &job);
	for (uint64_t i = 0; i < count; i++)
		lt_summary_merge(out, &job.parts[i]);
	free(job.parts);
	return 0;
}

/*
 * Runs a kernel whose operand 0 is @size bytes, which start as zeros, and returns them from
 * malloc().
 */
static int collect(void **out, struct lt_call *call, enum lt_kernel kernel, struct lt_launch *l,
		   size_t size)
{
	struct lt_tensor *t;
	int ret;

	*out = malloc(size);
	if (!*out)
		return lt_fail_nomem(call->err);
	if ((ret = lt_call_temp(call, &t, LT_DENSE(LT_U64, &(int64_t){ (int64_t)size / 8 }, 1))) ||
	    (ret = lt_call_fill(call, t, lt_arg_integer(0))))
		return ret;
	l->it.operands[0] = (struct lt_operand){ .data = lt_tensor_address(t), .dtype = LT_U64 };
	ret = lt_gpu_launch(call->queue, kernel, l, l->threads, call->err);
	return ret ? ret : lt_gpu_read(call->queue, *out, lt_tensor_address(t), size, call->err);
}

/* The grid cannot change under a GPU's threads, so the bins take a second pass. */
static int on_gpu(struct lt_summary *out, struct lt_call *call, const struct lt_iter *it,
		  bool histogram)
{
	struct lt_launch l = { .count = lt_iter_count(it, 0, it->rank), .group = GPU_COPIES };
	void *partials, *bins = NULL;
	int ret;

	lt_iter_copy(&l.it, it);
	l.threads = lt_min(lt_div_up(l.count, 64), GPU_THREADS);
	ret = collect(&partials, call, LT_KERNEL_moments, &l,
		      l.threads * sizeof(struct lt_moments));
	for (uint64_t i = 0; !ret && i < l.threads; i++)
		lt_moments_merge(&out->moments, (struct lt_moments *)partials + i);
	free(partials);
	if (ret || !histogram || !out->moments.finite)
		return ret;

	fit_grid(out);
	l.scale = ldexp(1, -out->exponent);
	l.first_cell = (double)out->first;
	ret = collect(&bins, call, LT_KERNEL_bins, &l, GPU_COPIES * sizeof(out->bins));
	for (size_t i = 0; !ret && i < (size_t)GPU_COPIES * LT_STATS_BINS; i++)
		out->bins[i % LT_STATS_BINS] += ((uint64_t *)bins)[i];
	free(bins);
	return ret;
}

int lt_summary_of(struct lt_summary *out, struct lt_call *call, const struct lt_tensor *t,
		  bool histogram)
{
	struct lt_iter it;

	memset(out, 0, sizeof(*out));
	if (!t->nbytes)
		return 0;
	lt_iter_init(&it, t->shape, t->rank, (const struct lt_tensor *[LT_OPERANDS]){ NULL, t });
	lt_iter_order(&it, 1);
	return (call->queue.gpu ? on_gpu : on_cpu)(out, call, &it, histogram);
}

void lt_summary_report(struct lt_stats *out, const struct lt_summary *s, bool histogram)
{
	const struct lt_moments *t = &s->moments;

	*out = (struct lt_stats){
		.size = sizeof(*out),
		.count = t->nan + t->inf + t->finite,
		.nan = t->nan,
		.inf = t->inf,
		.zeros = t->zeros,
		.negative = t->negative,
		.positive = t->finite - t->zeros - t->negative,
		/* Which zero a kernel keeps depends on its width, and adding 0 makes both alike. */
		.min = t->finite ? t->min + 0.0 : NAN,
		.max = t->finite ? t->max + 0.0 : NAN,
		.mean = t->finite ? t->mean : NAN,
		.std = t->finite ? lt_moments_deviation(t) : NAN,
	};
	if (!histogram || !t->finite)
		return;
	out->bin_width = ldexp(1, s->exponent);
	out->bin_start = (double)s->first * out->bin_width;
	memcpy(out->bins, s->bins, sizeof(out->bins));
}
