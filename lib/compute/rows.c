// SPDX-License-Identifier: MIT
/* Gathering rows, and adding to them, by index. */
#include "compute/call.h"

#define JOB_BYTES (256 * KiB)
/* A source this small is in the cache, where copying one row after another is quickest. */
#define CACHED_BYTES (8 * MiB)
/* Shorter rows cost more to start a copy of than to copy. */
#define ROW_BYTES_MIN 256

struct job {
	struct lt_cpu cpu;
	struct lt_iter row; /* the first of each side */
	uint64_t to_pitch, from_pitch; /* in the iterator's elements */
	const int64_t *indices;
	uint64_t count, each;
	bool cached; /* the source */
};

/* Over a row of @to and one of @from, which have as many dimensions after their first. */
static void start_job(struct job *job, struct lt_call *call, const struct lt_tensor *to,
		      const struct lt_tensor *from)
{
	job->cpu = (struct lt_cpu){ .kernels = call->cpu.kernels };
	lt_iter_init(&job->row, to->shape + 1, to->rank - 1,
		     (const struct lt_tensor *[LT_OPERANDS]){ to, from });
	lt_iter_order(&job->row, 0);
	job->to_pitch = (uint64_t)to->strides[0];
	job->from_pitch = (uint64_t)from->strides[0];
}

/* Of rows that are runs of @nbytes. */
static void gather_runs(const struct job *job, char *to, const char *from, size_t from_pitch,
			const int64_t *indices, uint64_t count, size_t nbytes)
{
	const struct lt_kernels *k = job->cpu.kernels;

	if (job->cpu.nontemporal && nbytes >= LT_NONTEMPORAL_LINE) {
		for (uint64_t i = 0; i < count; i++)
			k->copy_nontemporal(to + i * nbytes, from + (size_t)indices[i] * from_pitch,
					    nbytes);
		k->store_fence();
	} else if (job->cached && nbytes >= ROW_BYTES_MIN) {
		for (uint64_t i = 0; i < count; i++) {
			const char *next =
				from + (size_t)indices[lt_min(i + 1, count - 1)] * from_pitch;

			for (size_t at = 0; at < ROW_BYTES_MIN; at += 64)
				__builtin_prefetch(next + at);
			memcpy(to + i * nbytes, from + (size_t)indices[i] * from_pitch, nbytes);
		}
	} else {
		k->gather(to, nbytes, from, from_pitch, indices, count, nbytes);
	}
}

static void gather_some(void *arg, uint64_t number)
{
	const struct job *job = arg;
	const struct lt_operand *to = &job->row.operands[0], *from = &job->row.operands[1];
	uint64_t first = number * job->each, count = lt_min(job->each, job->count - first);
	size_t size = lt_dtypes[to->dtype].block_bytes;
	struct lt_iter row;

	if (lt_iter_is_run(&job->row, 1)) {
		gather_runs(job, lt_operand_address(to, first * job->to_pitch), from->data,
			    job->from_pitch * size, job->indices + first, count,
			    job->to_pitch * size);
		return;
	}
	for (uint64_t i = first; i < first + count; i++) {
		lt_iter_copy(&row, &job->row);
		row.operands[0].at = i * job->to_pitch;
		row.operands[1].at = (uint64_t)job->indices[i] * job->from_pitch;
		lt_cpu_map(&job->cpu, &row, LT_OP_COPY, LT_DTYPE_NONE);
	}
}

/* @to is contiguous, with @x's dtype and a row for each index. */
static int gather(struct lt_call *call, const struct lt_tensor *to, const struct lt_tensor *x,
		  const struct lt_tensor *indices)
{
	struct job job = { .indices = (const int64_t *)lt_tensor_address(indices),
			   .count = indices->numel };
	struct lt_iter *it = &job.row;

	start_job(&job, call, to, x);
	/* The size of the indices' dimension is set later, as one of 1 would be merged away. */
	lt_iter_insert(it, it->rank, (struct lt_dim){ 2, { job.to_pitch, job.from_pitch, 1 } });
	it->operands[2] =
		(struct lt_operand){ .data = lt_tensor_address(indices), .dtype = LT_I64 };
	lt_iter_to_units(it, x->itemsize, call->queue.gpu);
	if (call->queue.gpu) {
		it->dims[it->rank - 1].size = job.count;
		return lt_gpu_gather(call->queue, it, (uint64_t)x->shape[0], call->err);
	}

	job.to_pitch = it->dims[it->rank - 1].stride[0];
	job.from_pitch = it->dims[it->rank - 1].stride[1];
	it->dims[it->rank - 1].size = 1;
	it->operands[2] = (struct lt_operand){ 0 };
	job.cpu.nontemporal = to->nbytes >= LT_NONTEMPORAL_MIN;
	job.cached = x->span <= CACHED_BYTES;
	job.each = lt_div_up(JOB_BYTES, to->nbytes / job.count + 64);
	lt_cpu_for(&call->cpu, lt_div_up(job.count, job.each), gather_some, &job);
	return 0;
}

static int check_rows(struct lt_call *call, const struct lt_tensor *t)
{
	if (!t->rank)
		return lt_fail(call->err, -EINVAL, "%s has no rows", LT_TYPE(t));
	if (t->nbytes && t->numel / (uint64_t)t->shape[0] % lt_dtypes[t->dtype].block_elems)
		return lt_fail(call->err, -ENOTSUP, "the rows of %s are not whole %s", LT_TYPE(t),
			       lt_dtype_is_quantised(t->dtype) ? "blocks" : "bytes");
	return 0;
}

/* Leaves the shape of @of[indices] in @v. */
static int picked_shape(struct lt_call *call, struct lt_view *v, const struct lt_tensor *of,
			const struct lt_tensor *indices)
{
	int ret = check_rows(call, of);

	if (!ret && of->rank + indices->rank > LT_RANK_MAX)
		ret = lt_fail(call->err, -EINVAL, "the result would have over %d dimensions",
			      LT_RANK_MAX);
	if (ret)
		return ret;
	lt_view_start(v, of);
	lt_view_remove(v, 0);
	for (uint32_t d = 0; d < indices->rank; d++)
		lt_view_insert(v, d, indices->shape[d], 0);
	return 0;
}

/* A contiguous tensor of that shape, with the indices in one dimension. */
static int flatten(struct lt_call *call, struct lt_tensor **out, const struct lt_tensor *t,
		   const struct lt_tensor *indices)
{
	struct lt_view v;

	lt_view_start(&v, t);
	for (uint32_t d = 0; d < indices->rank; d++)
		lt_view_remove(&v, 0);
	lt_view_insert(&v, 0, (int64_t)indices->numel, 0);
	return lt_call_reshape(call, out, t, v.shape, v.rank);
}

static int gather_rows(struct lt_call *call, const struct lt_tensor *x,
		       const struct lt_tensor *indices)
{
	struct lt_layout layout = lt_tensor_dense_layout(x, LT_CALL_DTYPE(call, x->dtype));
	struct lt_tensor *picked, *flat;
	struct lt_view v;
	int ret = picked_shape(call, &v, x, indices);

	if (ret)
		return ret;
	layout.rank = v.rank;
	layout.shape = v.shape;
	ret = lt_check_cast(x, layout.dtype, call->err);
	if (!ret)
		ret = lt_call_indices(call, &indices, x->shape[0]);
	if (!ret)
		ret = lt_call_result(call, &layout);
	if (ret || !call->result->nbytes || (ret = lt_call_unalias(call, &x, false)))
		return ret;
	if (indices->numel == 1 && !call->queue.gpu) {
		int64_t index = *(const int64_t *)lt_tensor_address(indices);

		ret = lt_call_own(call, &picked, lt_tensor_select(&picked, x, 0, index, call->err));
		return ret ? ret : lt_call_copy(call, call->result, picked);
	}

	picked = call->result;
	layout.dtype = x->dtype;
	if (picked->dtype != x->dtype || !picked->contiguous)
		ret = lt_call_temp(call, &picked, &layout);
	if (ret || (ret = flatten(call, &flat, picked, indices)) ||
	    (ret = gather(call, flat, x, indices)))
		return ret;
	return lt_call_copy(call, call->result, picked);
}

int lt_gather_rows(struct lt_tensor **out, const struct lt_tensor *x,
		   const struct lt_tensor *indices, const struct lt_compute_opts *opts,
		   struct lt_error *err)
{
	struct lt_call call;
	int ret = lt_call_begin(&call, "gather", opts, LT_COMPUTE_NO_WAIT, err);

	if (!ret)
		ret = lt_call_use(&call, x);
	if (!ret)
		ret = lt_call_use_indices(&call, indices);
	return lt_call_end(&call, out, ret ? ret : gather_rows(&call, x, indices));
}

/* Each job owns some of the destination's rows, so the order of the additions never varies. */
static void add_some(void *arg, uint64_t number)
{
	const struct job *job = arg;
	struct lt_iter row;

	for (uint64_t i = 0; i < job->count; i++) {
		if ((uint64_t)job->indices[i] % job->each != number)
			continue;
		lt_iter_copy(&row, &job->row);
		row.operands[0].at = row.operands[2].at = (uint64_t)job->indices[i] * job->to_pitch;
		row.operands[1].at = i * job->from_pitch;
		lt_cpu_map(&job->cpu, &row, LT_OP_ADD, lt_work_type(row.operands->dtype));
	}
}

/* Rows of one element, which a sparse tensor's usually are, cost less without an iterator. */
static void add_elements(const struct job *job)
{
	const struct lt_operand *to = &job->row.operands[0], *from = &job->row.operands[1];
	enum lt_dtype work = lt_work_type(to->dtype);

	for (uint64_t i = 0; i < job->count; i++) {
		uint64_t at = (uint64_t)job->indices[i] * job->to_pitch;
		union lt_value sum = lt_get(to->dtype, to->data, at);
		union lt_value v = lt_convert(lt_get(from->dtype, from->data, i * job->from_pitch),
					      lt_work_type(from->dtype), work);

		if (work == LT_F32)
			sum.f32 += v.f32;
		else if (work == LT_F64)
			sum.f64 += v.f64;
		else if (work == LT_I32)
			sum.i32 = (int32_t)((uint32_t)sum.i32 + (uint32_t)v.i32);
		else
			sum.u64 += v.u64;
		lt_put(to->dtype, to->data, at, sum, work);
	}
}

void lt_call_scatter_add(struct lt_call *call, const struct lt_tensor *dest, const int64_t *indices,
			 const struct lt_tensor *rows)
{
	struct job job = { .indices = indices, .count = (uint64_t)rows->shape[0], .each = 1 };

	if (!rows->nbytes)
		return;
	start_job(&job, call, dest, rows);
	if (rows->numel == job.count) {
		add_elements(&job);
		return;
	}
	job.row.operands[2] = job.row.operands[0];
	for (uint32_t d = 0; d < job.row.rank; d++)
		job.row.dims[d].stride[2] = job.row.dims[d].stride[0];
	/* Short rows of two threads would share cache lines, or even bytes. */
	if (rows->nbytes >= JOB_BYTES && rows->nbytes / job.count >= 256 && dest->itemsize)
		job.each = call->cpu.ctx->opts.threads;
	lt_cpu_for(&call->cpu, job.each, add_some, &job);
}

static int scatter_add_rows(struct lt_call *call, const struct lt_tensor *indices,
			    const struct lt_tensor *rows)
{
	const struct lt_tensor *dest = call->result;
	struct lt_tensor *flat;
	struct lt_view v;
	int ret;

	if ((ret = lt_call_host_only(call)) || (ret = picked_shape(call, &v, dest, indices)))
		return ret;
	if (rows->dtype != dest->dtype || !lt_tensor_has_shape(rows, v.shape, v.rank))
		return lt_fail(call->err, -EINVAL,
			       "the rows are %s, and %s at indices %s needs %s %s", LT_TYPE(rows),
			       LT_TYPE(dest), LT_SHAPE(indices->shape, indices->rank),
			       lt_dtype_name(dest->dtype), LT_SHAPE(v.shape, v.rank));
	ret = lt_call_indices(call, &indices, dest->shape[0]);
	if (!ret)
		ret = lt_call_unalias(call, &rows, false);
	if (!ret && indices->rank > 1 && !rows->contiguous)
		ret = lt_call_clone(call, &rows, rows->dtype);
	if (!ret)
		ret = flatten(call, &flat, rows, indices);
	if (!ret)
		lt_call_scatter_add(call, dest, (const int64_t *)lt_tensor_address(indices), flat);
	return ret;
}

int lt_scatter_add_rows(struct lt_tensor *dest, const struct lt_tensor *indices,
			const struct lt_tensor *rows, const struct lt_compute_opts *opts,
			struct lt_error *err)
{
	struct lt_call call;
	int ret = lt_call_begin_on(&call, "scatter-add", dest, opts, err);

	if (!ret)
		ret = lt_call_use_real(&call, rows);
	if (!ret)
		ret = lt_call_use(&call, indices);
	return lt_call_end(&call, NULL, ret ? ret : scatter_add_rows(&call, indices, rows));
}
