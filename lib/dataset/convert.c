// SPDX-License-Identifier: MIT
/* Preparing a field's conversion, and running it on the CPU. */
#include "dataset/convert.h"

#include "compute/call.h"
#include "compute/range.h"

static bool given(struct lt_arg arg)
{
	return arg.tensor || arg.dtype;
}

static bool fits_row(const struct lt_tensor *t, const struct lt_tensor *like)
{
	if (t->rank >= like->rank)
		return false;
	for (uint32_t back = 1; back <= t->rank; back++)
		if (t->shape[t->rank - back] != 1 &&
		    t->shape[t->rank - back] != like->shape[like->rank - back])
			return false;
	return true;
}

/* Broadcasts @arg to @layout, so that a run needs no more than a pointer into it. */
static int broadcast(struct lt_tensor **out, struct lt_arg arg, const struct lt_layout *layout,
		     const struct lt_tensor *like, struct lt_context *ctx, struct lt_error *err)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .context = ctx };
	int ret;

	if (arg.tensor && !fits_row(arg.tensor, like))
		return lt_fail(err, -EINVAL,
			       "a scale or shift of %s does not broadcast to rows of %s",
			       LT_TYPE(arg.tensor), LT_SHAPE(like->shape + 1, like->rank - 1));
	ret = lt_tensor_new(out, layout, (struct lt_device){ 0 }, err);
	if (ret || !arg.tensor)
		return ret ? ret : lt_fill(*out, arg, &opts, err);
	opts.dest = *out;
	return lt_copy(NULL, arg.tensor, &opts, err);
}

static int init_affine(struct lt_conversion *c, const struct lt_tensor *like,
		       const struct lt_field *field, struct lt_context *ctx, struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX] = { LT_RUN };
	struct lt_layout layout = { .size = sizeof(layout), .rank = 1, .shape = shape };
	uint64_t row = 1;
	int ret;

	if (!lt_dtype_is_float(c->to))
		return lt_fail(
			err, -EINVAL,
			"a scale or shift needs real numbers, and a floating-point dtype to deliver, not %s",
			lt_dtype_name(c->to));
	layout.dtype = c->work = c->from == LT_F64 || c->to == LT_F64 ? LT_F64 : LT_F32;
	c->uniform = !field->scale.tensor && !field->shift.tensor;
	if (!c->uniform) {
		for (; layout.rank < like->rank; layout.rank++)
			row *= (uint64_t)(shape[layout.rank] = like->shape[layout.rank]);
		shape[0] = (int64_t)lt_div_up(LT_RUN, lt_max(row, 1));
	}
	c->period = lt_max((uint64_t)shape[0] * row, 1);
	ret = broadcast(&c->scale, given(field->scale) ? field->scale : lt_arg_real(1), &layout,
			like, ctx, err);
	/* Adding -0 changes nothing, not even the sign of a zero. */
	return ret ? ret :
		     broadcast(&c->shift, given(field->shift) ? field->shift : lt_arg_real(-0.0),
			       &layout, like, ctx, err);
}

/* Whether every stored value fits the delivered dtype once it is scaled and shifted. */
static bool affine_always_fits(const struct lt_conversion *c)
{
	struct lt_cast_range unused;

	if (lt_cast_range_init(&unused, c->from, c->to, false))
		return false;
	for (uint64_t i = 0; i < c->scale->numel; i++) {
		union lt_value scale = lt_get(c->work, c->scale->storage->data, i);
		union lt_value shift = lt_get(c->work, c->shift->storage->data, i);
		double most = lt_dtype_largest(c->from) *
				      fabs(c->work == LT_F32 ? scale.f32 : scale.f64) +
			      fabs(c->work == LT_F32 ? shift.f32 : shift.f64);

		if (!(most <= lt_dtype_largest(c->to)))
			return false;
	}
	return true;
}

int lt_conversion_init(struct lt_conversion *c, const struct lt_tensor *like,
		       const struct lt_field *field, struct lt_context *ctx, struct lt_error *err)
{
	bool affine = given(field->scale) || given(field->shift);
	enum lt_dtype to = field->dtype ? field->dtype : like->dtype;
	int ret = lt_check_cast(like, to, err);

	*c = (struct lt_conversion){
		.cpu.kernels = lt_kernels_of(ctx),
		.from = like->dtype,
		.to = to,
		.work = to == LT_F32 ? LT_F32 : lt_work_type(like->dtype),
		.plain = to == like->dtype && !affine,
		.period = INT64_MAX,
	};
	if (to == LT_I64 && c->work == LT_I32)
		c->work = LT_I64;
	if (ret || (affine && (ret = init_affine(c, like, field, ctx, err))))
		return ret;
	c->checked = lt_cast_range_init(&c->range, affine ? c->work : c->from, c->to,
					field->flags & LT_FIELD_SATURATE) &&
		     !(affine && affine_always_fits(c));
	if (c->checked)
		c->work = c->range.work;
	return 0;
}

void lt_conversion_destroy(struct lt_conversion *c)
{
	lt_tensor_unref(c->scale);
	lt_tensor_unref(c->shift);
}

/* Returns @out. */
static const void *affine_run(const struct lt_conversion *c, void *out, void *buf,
			      const struct lt_operand *in, uint64_t at, uint64_t stride,
			      uint64_t phase, size_t n)
{
	const void *scale = c->scale->storage->data + phase * c->scale->itemsize;
	const void *shift = c->shift->storage->data + phase * c->shift->itemsize, *x;
	const struct lt_kernels *k = c->cpu.kernels;

	if (stride == 1 && c->work == LT_F32 && lt_work_type(c->from) == LT_I32) {
		k->normalise(out, lt_operand_address(in, at), scale, shift, n, c->from);
		return out;
	}
	x = lt_fetch(&c->cpu, buf, in, at, stride, n, c->work);
	k->map(buf, (const void *[]){ x, scale, x }, n, LT_OP_MUL, c->work);
	k->map(out, (const void *[]){ buf, shift, buf }, n, LT_OP_ADD, c->work);
	return out;
}

int lt_conversion_run(const struct lt_conversion *c, char *to, const char *from, uint64_t count,
		      uint64_t stride, uint64_t phase, struct lt_error *err)
{
	const struct lt_operand in = { .data = (char *)from, .dtype = c->from };
	const struct lt_operand out = { .data = to, .dtype = c->to };
	struct lt_cast_fault fault = { 0 };
	const struct lt_cpu cpu = { .kernels = c->cpu.kernels,
				    .range = c->checked ? &c->range : NULL,
				    .fault = &fault };
	LT_RUN_BUFFER(buf);
	int ret;

	if (c->plain) {
		cpu.kernels->move(to, 1, from, stride, count, lt_dtypes[c->to].block_bytes);
		return 0;
	}
	for (uint64_t n, done = 0; done < count; done += n, phase += n) {
		/* The last step writes to the destination, unless a cast comes after it. */
		void *last = c->to == c->work ? (void *)lt_operand_address(&out, done) : buf;
		const void *x;

		phase %= c->period;
		n = lt_min(lt_min(count - done, LT_RUN), c->period - phase);
		x = c->scale ? affine_run(c, last, buf, &in, done * stride, stride, phase, n) :
			       lt_fetch(&cpu, last, &in, done * stride, stride, n, c->work);
		lt_store_cast(&cpu, &out, done, 1, x, n, c->work);
	}
	if (!fault.found)
		return 0;
	ret = lt_cast_fail(&fault, &c->range, c->to, err);
	return c->scale ? lt_fail_in(err, ret, "once scaled and shifted") : ret;
}

int lt_conversion_copy(const struct lt_conversion *c, char *to, const char *from, uint64_t nbytes,
		       uint64_t phase, bool swapped, struct lt_error *err)
{
	char native[4 * KiB];
	int ret = 0;

	if (c->plain) {
		memcpy(to, from, nbytes);
		if (swapped)
			lt_swap_bytes(to, nbytes, lt_dtypes[c->from].word);
		return 0;
	}
	for (uint64_t len, count; !ret && nbytes; nbytes -= len, from += len, phase += count) {
		len = swapped ? lt_min(nbytes, sizeof(native)) : nbytes;
		count = lt_dtype_count(c->from, len);
		if (swapped)
			lt_swap_bytes(memcpy(native, from, len), len, lt_dtypes[c->from].word);
		ret = lt_conversion_run(c, to, swapped ? native : from, count, 1, phase, err);
		to += lt_dtype_bytes(c->to, count);
	}
	return ret;
}
