// SPDX-License-Identifier: MIT
/* Converts runs of an operand's elements to their working type, and stores them back. */
#include "compute/cpu/cpu.h"
#include "compute/element/quant.h"

const struct lt_kernels *lt_kernels_of(const struct lt_context *ctx)
{
	return LT_VARIANT_FOR(ctx->opts.isa, &lt_kernels);
}

void lt_cpu_for(const struct lt_cpu *cpu, uint64_t jobs, void (*fn)(void *arg, uint64_t job),
		void *arg)
{
	struct lt_pool *pool = NULL;

	if (jobs > 1 && cpu->ctx && cpu->ctx->opts.threads > 1)
		lt_context_pool(&pool, cpu->ctx, NULL);
	lt_pool_for(pool, jobs, fn, arg);
}

/* Packed elements that are not a run of whole blocks go one at a time. */
static bool splits_blocks(enum lt_dtype dtype, uint64_t at, uint64_t stride, size_t n)
{
	return lt_dtype_is_packed(dtype) &&
	       (stride != 1 || (at | n) % lt_dtypes[dtype].block_elems);
}

static float packed_value(const struct lt_operand *from, uint64_t at)
{
	if (!lt_dtype_is_quantised(from->dtype))
		return lt_get(from->dtype, from->data, at).f32;
	return lt_quant_value(from->dtype, (const uint8_t *)lt_operand_address(from, at),
			      at % lt_dtypes[from->dtype].block_elems);
}

const void *lt_fetch(const struct lt_cpu *cpu, void *buf, const struct lt_operand *from,
		     uint64_t at, uint64_t stride, size_t n, enum lt_dtype work)
{
	const struct lt_kernels *k = cpu->kernels;
	enum lt_dtype dtype = from->dtype, own = lt_work_type(dtype);
	const void *run = lt_operand_address(from, at), *place = run;
	LT_RUN_BUFFER(stored);
	LT_RUN_BUFFER(wide);
	void *to = own == work ? buf : wide;

	if (splits_blocks(dtype, at, stride, n)) {
		for (size_t i = 0; i < n; i++)
			((lt_f32 *)to)[i] = packed_value(from, at + i * stride);
		run = to;
	} else {
		if (stride != 1) {
			k->move(dtype == own ? to : stored, 1, run, stride, n,
				lt_dtypes[dtype].block_bytes);
			run = dtype == own ? to : stored;
		}
		if (dtype != own && own == LT_I32 && (work == LT_F32 || work == LT_I64)) {
			k->promote(buf, run, n, dtype, work);
			return buf;
		}
		if (dtype != own) {
			(lt_dtype_is_quantised(dtype) ? k->dequantise : k->widen)(to, run, n,
										  dtype);
			run = to;
		}
	}
	if (own == work)
		return dtype == work && stride == 1 ? place : buf;
	k->narrow(buf, run, n, work, own);
	return buf;
}

void lt_store(const struct lt_cpu *cpu, const struct lt_operand *to, uint64_t at, uint64_t stride,
	      const void *values, size_t n, enum lt_dtype work)
{
	const struct lt_kernels *k = cpu->kernels;
	char *place = lt_operand_address(to, at);
	LT_RUN_BUFFER(stored);

	if (splits_blocks(to->dtype, at, stride, n)) {
		for (size_t i = 0; i < n; i++)
			lt_put(to->dtype, to->data, at + i * stride, lt_get(work, values, i), work);
		return;
	}
	if (to->dtype != work && stride == 1 && !cpu->nontemporal) {
		k->narrow(place, values, n, to->dtype, work);
		return;
	}
	if (to->dtype != work) {
		k->narrow(stored, values, n, to->dtype, work);
		values = stored;
	}
	if (stride == 1 && cpu->nontemporal)
		k->copy_nontemporal(place, values, lt_dtype_bytes(to->dtype, n));
	else if (values != place)
		k->move(place, stride, values, 1, n, lt_dtypes[to->dtype].block_bytes);
}

/* Returns the values as they are to be cast, in @buf. */
static const void *fit_each(const struct lt_cpu *cpu, void *buf, const void *values, size_t n)
{
	size_t size = lt_dtypes[cpu->range->work].block_bytes;

	for (size_t i = 0; i < n; i++) {
		union lt_value v = lt_get(cpu->range->work, values, i);

		if (!lt_cast_fit(cpu->range, &v) &&
		    !__atomic_exchange_n(&cpu->fault->found, 1, __ATOMIC_RELAXED))
			cpu->fault->value = v;
		if (size == sizeof(v))
			((lt_u64 *)buf)[i] = v.u64;
		else
			((lt_i32 *)buf)[i] = v.i32;
	}
	return buf;
}

void lt_store_cast(const struct lt_cpu *cpu, const struct lt_operand *to, uint64_t at,
		   uint64_t stride, const void *values, size_t n, enum lt_dtype work)
{
	LT_RUN_BUFFER(fitted);

	if (cpu->range && lt_checks_as_it_casts(to->dtype, work) && stride == 1) {
		size_t done = cpu->kernels->cast_finite(lt_operand_address(to, at), values, n,
							to->dtype, work);

		if (done == n)
			return;
		values = (const char *)values + lt_dtype_bytes(work, done);
		at += done;
		n -= done;
	}
	/* The cast comes first, as its work hides the wait for memory. */
	lt_store(cpu, to, at, stride, values, n, work);
	if (cpu->range && !cpu->kernels->all_fit(values, n, cpu->range))
		lt_store(cpu, to, at, stride, fit_each(cpu, fitted, values, n), n, work);
}
