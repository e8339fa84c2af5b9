// SPDX-License-Identifier: MIT
/* Sorting along a dimension: each value becomes an unsigned key, and keys are sorted by radix. */
#include <stdlib.h>

#include "base/pages.h"
#include "compute/call.h"

#define JOB_ELEMENTS (32 * KiB)
#define RADIX_MIN 64
#define SIGN ((uint64_t)1 << 63)

struct entry {
	uint64_t key, index;
};

struct job {
	const struct lt_cpu *cpu;
	struct lt_iter it; /* whose first dimension is sorted */
	struct lt_tiles tiles;
	bool descending, indices;
	atomic_bool failed;
};

/* The two zeros are equal, and so are all NaNs. */
static uint64_t key_of(union lt_value v, enum lt_dtype work)
{
	if (work != LT_F64)
		return work == LT_I64 ? v.u64 ^ SIGN : v.u64;
	return isnan(v.f64) ? UINT64_MAX : v.f64 < 0 ? SIGN - (v.u64 ^ SIGN) : v.u64 | SIGN;
}

static void insertion_sort(struct entry *e, size_t n)
{
	for (size_t i = 1, j; i < n; i++) {
		struct entry next = e[i];

		for (j = i; j && e[j - 1].key > next.key; j--)
			e[j] = e[j - 1];
		e[j] = next;
	}
}

/* Returns whichever of the two arrays has the result. Bytes that never differ cost no pass. */
static struct entry *radix_sort(struct entry *from, struct entry *to, size_t n)
{
	uint64_t differ = 0;

	for (size_t i = 1; i < n; i++)
		differ |= from[i].key ^ from->key;
	for (unsigned int shift = 0; shift < 64; shift += 8) {
		struct entry *sorted = to;
		size_t starts[257] = { 0 };

		if (!(differ >> shift & 255))
			continue;
		for (size_t i = 0; i < n; i++)
			starts[(from[i].key >> shift & 255) + 1]++;
		for (size_t i = 1; i < 256; i++)
			starts[i] += starts[i - 1];
		for (size_t i = 0; i < n; i++)
			to[starts[from[i].key >> shift & 255]++] = from[i];
		to = from;
		from = sorted;
	}
	return from;
}

static void sort_line(const struct job *job, const uint64_t *at, struct entry *entries)
{
	const struct lt_operand *to = &job->it.operands[0], *from = &job->it.operands[1];
	const struct lt_dim *dim = job->it.dims;
	enum lt_dtype work = lt_dtype_is_float(from->dtype) ? LT_F64 :
			     from->dtype == LT_U64	    ? LT_U64 :
							      LT_I64;
	size_t size = lt_dtypes[to->dtype].block_bytes;
	LT_RUN_BUFFER(buf);

	for (uint64_t done = 0; done < dim->size; done += LT_RUN) {
		size_t n = lt_min(dim->size - done, LT_RUN);
		const lt_u64 *values = lt_fetch(job->cpu, buf, from, at[1] + done * dim->stride[1],
						dim->stride[1], n, work);

		for (size_t i = 0; i < n; i++) {
			uint64_t key = key_of((union lt_value){ values[i] }, work);

			entries[done + i] =
				(struct entry){ job->descending ? ~key : key, done + i };
		}
	}
	if (dim->size < RADIX_MIN)
		insertion_sort(entries, dim->size);
	else
		entries = radix_sort(entries, entries + dim->size, dim->size);
	for (uint64_t i = 0; i < dim->size; i++)
		memcpy(to->data + (at[0] + i * dim->stride[0]) * size,
		       job->indices ?
			       (char *)&entries[i].index :
			       from->data + (at[1] + entries[i].index * dim->stride[1]) * size,
		       size);
}

static void sort_tile(void *arg, uint64_t number)
{
	struct job *job = arg;
	struct entry *entries = lt_malloc_huge(2 * job->it.dims->size * sizeof(*entries));
	struct lt_cursor c;
	struct lt_iter tile;

	if (!entries) {
		job->failed = true;
		return;
	}
	lt_iter_tile(&tile, &job->it, &job->tiles, number);
	lt_cursor_start(&c, &tile);
	do
		sort_line(job, c.at, entries);
	while (lt_cursor_step(&c, &tile, 1, tile.rank));
	free(entries);
}

static int sort_lines(struct lt_call *call, const struct lt_tensor *x, int dim, bool indices)
{
	struct job job = { .cpu = &call->cpu,
			   .descending = call->opts.flags & LT_COMPUTE_DESCENDING,
			   .indices = indices };
	enum lt_dtype dtype = indices ? LT_I64 : x->dtype;
	const struct lt_tensor *to;
	int ret;

	if (lt_dtype_is_packed(x->dtype) || (call->opts.dtype && call->opts.dtype != dtype))
		return lt_fail(call->err, -ENOTSUP,
			       "it cannot take %s and give %s; cast in another step", LT_TYPE(x),
			       lt_dtype_name(LT_CALL_DTYPE(call, dtype)));
	ret = lt_call_result(call, LT_DENSE(dtype, x->shape, x->rank));
	to = call->result;
	if (!ret)
		ret = lt_call_unalias(call, &x, false);
	if (!ret)
		ret = lt_call_transpose(call, &x, dim, -1);
	if (!ret)
		ret = lt_call_transpose(call, &to, dim, -1);
	if (ret || !to->nbytes)
		return ret;

	lt_iter_init(&job.it, to->shape, to->rank,
		     (const struct lt_tensor *[LT_OPERANDS]){ to, x });
	if (to->shape[to->rank - 1] == 1)
		lt_iter_insert(&job.it, 0, (struct lt_dim){ .size = 1 });
	lt_tiles_fill(&job.tiles, &job.it, lt_max(JOB_ELEMENTS, job.it.dims->size), 1);
	lt_cpu_for(&call->cpu, lt_tiles_count(&job.tiles, &job.it, 0, job.it.rank), sort_tile,
		   &job);
	return job.failed ? lt_fail_nomem(call->err) : 0;
}

static int sort(struct lt_tensor **out, const struct lt_tensor *x, int dim, bool indices,
		const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	const char *name = indices ? "argsort" : "sort";
	int ret = lt_call_begin(&call, name, opts, LT_COMPUTE_DESCENDING, err);

	if (!ret)
		ret = lt_call_use_real(&call, x);
	if (!ret)
		ret = lt_call_host_only(&call);
	return lt_call_end(&call, out, ret ? ret : sort_lines(&call, x, dim, indices));
}

int lt_sort(struct lt_tensor **out, const struct lt_tensor *x, int dim,
	    const struct lt_compute_opts *opts, struct lt_error *err)
{
	return sort(out, x, dim, false, opts, err);
}

int lt_argsort(struct lt_tensor **out, const struct lt_tensor *x, int dim,
	       const struct lt_compute_opts *opts, struct lt_error *err)
{
	return sort(out, x, dim, true, opts, err);
}
