// SPDX-License-Identifier: MIT
/* The element-wise calls: choosing a dtype and a shape for their arguments, and running the op. */
#include "compute/call.h"

enum {
	FLOATS = 1 << 0, /* only */
	TRUTH = 1 << 1, /* the result is BOOL */
};

static const struct {
	const char *name;
	unsigned char inputs, traits;
} ops[] = {
	[LT_OP_NEG] = { "neg", 1, 0 },
	[LT_OP_ABS] = { "abs", 1, 0 },
	[LT_OP_SIGN] = { "sign", 1, 0 },
	[LT_OP_SQUARE] = { "square", 1, 0 },
	[LT_OP_RELU] = { "relu", 1, 0 },
	[LT_OP_FLOOR] = { "floor", 1, 0 },
	[LT_OP_CEIL] = { "ceil", 1, 0 },
	[LT_OP_TRUNC] = { "trunc", 1, 0 },
	[LT_OP_ROUND] = { "round", 1, 0 },
	[LT_OP_RECIPROCAL] = { "reciprocal", 1, FLOATS },
	[LT_OP_SQRT] = { "sqrt", 1, FLOATS },
	[LT_OP_RSQRT] = { "rsqrt", 1, FLOATS },
	[LT_OP_EXP] = { "exp", 1, FLOATS },
	[LT_OP_EXPM1] = { "expm1", 1, FLOATS },
	[LT_OP_LOG] = { "log", 1, FLOATS },
	[LT_OP_LOG1P] = { "log1p", 1, FLOATS },
	[LT_OP_LOG2] = { "log2", 1, FLOATS },
	[LT_OP_LOG10] = { "log10", 1, FLOATS },
	[LT_OP_SIN] = { "sin", 1, FLOATS },
	[LT_OP_COS] = { "cos", 1, FLOATS },
	[LT_OP_TAN] = { "tan", 1, FLOATS },
	[LT_OP_ASIN] = { "asin", 1, FLOATS },
	[LT_OP_ACOS] = { "acos", 1, FLOATS },
	[LT_OP_ATAN] = { "atan", 1, FLOATS },
	[LT_OP_TANH] = { "tanh", 1, FLOATS },
	[LT_OP_SIGMOID] = { "sigmoid", 1, FLOATS },
	[LT_OP_ERF] = { "erf", 1, FLOATS },
	[LT_OP_NOT] = { "not", 1, TRUTH },
	[LT_OP_IS_NAN] = { "is_nan", 1, TRUTH },
	[LT_OP_IS_INF] = { "is_inf", 1, TRUTH },
	[LT_OP_IS_FINITE] = { "is_finite", 1, TRUTH },
	[LT_OP_ADD] = { "add", 2, 0 },
	[LT_OP_SUB] = { "sub", 2, 0 },
	[LT_OP_MUL] = { "mul", 2, 0 },
	[LT_OP_FLOOR_DIV] = { "floor_div", 2, 0 },
	[LT_OP_MOD] = { "mod", 2, 0 },
	[LT_OP_POW] = { "pow", 2, 0 },
	[LT_OP_MIN] = { "min", 2, 0 },
	[LT_OP_MAX] = { "max", 2, 0 },
	[LT_OP_DIV] = { "div", 2, FLOATS },
	[LT_OP_ATAN2] = { "atan2", 2, FLOATS },
	[LT_OP_EQ] = { "eq", 2, TRUTH },
	[LT_OP_NE] = { "ne", 2, TRUTH },
	[LT_OP_LT] = { "lt", 2, TRUTH },
	[LT_OP_LE] = { "le", 2, TRUTH },
	[LT_OP_GT] = { "gt", 2, TRUTH },
	[LT_OP_GE] = { "ge", 2, TRUTH },
	[LT_OP_AND] = { "and", 2, TRUTH },
	[LT_OP_OR] = { "or", 2, TRUTH },
	[LT_OP_XOR] = { "xor", 2, TRUTH },
	[LT_OP_WHERE] = { "where", 3, 0 },
	[LT_OP_CLAMP] = { "clamp", 3, 0 },
};

/*
 * So that x == 0.1 holds where x was filled with 0.1. A number that the dtype has nothing near is
 * kept as it is.
 */
static void round_for_comparing(struct lt_operand *number, struct lt_arg arg, enum lt_dtype dtype)
{
	union lt_value rounded = lt_number_stored(arg, dtype);

	if (!lt_dtype_is_packed(dtype) &&
	    fabs(rounded.f32 - number->number.f32) <= fabs(number->number.f32) / 8)
		number->number = rounded;
}

int lt_call_apply(struct lt_call *call, const struct lt_tensor *to, enum lt_op op,
		  enum lt_dtype dtype, const struct lt_arg *args)
{
	const struct lt_tensor *tensors[LT_OPERANDS] = { to };
	struct lt_operand numbers[LT_OPERANDS];
	unsigned int inputs = ops[op].inputs;
	struct lt_iter it;

	for (unsigned int k = 1; k <= inputs; k++) {
		int ret;

		tensors[k] = args[k - 1].tensor;
		if (tensors[k])
			continue;
		ret = lt_number(&numbers[k], args[k - 1], dtype, call->err);
		if (ret)
			return ret;
		if (op >= LT_OP_EQ && op <= LT_OP_GE && numbers[k].dtype == LT_F32)
			round_for_comparing(&numbers[k], args[k - 1], dtype);
	}
	if (!to->nbytes)
		return 0;
	lt_iter_init(&it, to->shape, to->rank, tensors);
	lt_iter_order(&it, 0);
	for (unsigned int k = 1; k <= inputs; k++)
		if (!tensors[k])
			it.operands[k] = numbers[k];
	return lt_call_map(call, &it, op, lt_work_type(dtype));
}

/* With no tensor among the values, the dtype is the dest's, or else the numbers' own. */
static int choose_dtype(struct lt_call *call, enum lt_dtype *dtype, const struct lt_arg *values,
			unsigned int count)
{
	const struct lt_tensor *first = NULL;
	int ret = 0;

	*dtype = LT_I64;
	for (unsigned int k = 0; k < count; k++)
		if (values[k].dtype == LT_F64)
			*dtype = LT_F64;
	if (call->opts.dest && call->opts.dest->dtype != LT_BOOL &&
	    lt_dtype_is_real(call->opts.dest->dtype))
		*dtype = call->opts.dest->dtype;
	if (call->opts.dtype)
		*dtype = call->opts.dtype;
	for (unsigned int k = 0; k < count && !ret; k++) {
		first = first ? first : values[k].tensor;
		if (values[k].tensor)
			ret = lt_call_common_dtype(call, dtype, first, values[k].tensor);
	}
	return ret;
}

static int apply(struct lt_call *call, enum lt_op op, struct lt_arg *args)
{
	unsigned int count = ops[op].inputs, mask = op == LT_OP_WHERE;
	int64_t shape[LT_RANK_MAX];
	enum lt_dtype dtype;
	uint32_t rank = 0;
	int ret = 0;

	for (unsigned int k = 0; k < count && !ret; k++)
		if (args[k].tensor && !(ret = lt_call_use_real(call, args[k].tensor)))
			ret = lt_call_broadcast(call, shape, &rank, args[k].tensor);
	if (ret ||
	    (call->opts.dest && (ret = lt_call_broadcast(call, shape, &rank, call->opts.dest))) ||
	    (ret = choose_dtype(call, &dtype, args + mask, count - mask)))
		return ret;
	if (!args[0].tensor && !args[1].tensor && !args[2].tensor)
		return lt_fail(call->err, -EINVAL, "it needs a tensor among its arguments");
	if (mask && !(args[0].tensor && args[0].tensor->dtype == LT_BOOL))
		return lt_fail(call->err, -EINVAL, "the condition must be a BOOL tensor, not %s",
			       args[0].tensor ? LT_TYPE(args[0].tensor) : "a number");
	if (ops[op].traits & FLOATS && !lt_dtype_is_float(dtype))
		return lt_fail(
			call->err, -ENOTSUP,
			"it takes floating-point numbers, not %s; set the dtype to compute in",
			lt_dtype_name(dtype));

	ret = lt_call_result(call, LT_DENSE(ops[op].traits & TRUTH ? LT_BOOL : dtype, shape, rank));
	for (unsigned int k = 0; k < count && !ret; k++)
		if (args[k].tensor)
			ret = lt_call_unalias(call, &args[k].tensor, true);
	return ret ? ret : lt_call_apply(call, call->result, op, dtype, args);
}

static int map(struct lt_tensor **out, enum lt_op op, struct lt_arg *args, unsigned int count,
	       const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	int ret;

	if (!op || op >= ARRAY_SIZE(ops))
		return lt_fail(err, -EINVAL, "there is no op number %u", op);
	if (ops[op].inputs != count)
		return lt_fail(err, -EINVAL, "%s takes %u argument%s, not %u", ops[op].name,
			       ops[op].inputs, ops[op].inputs > 1 ? "s" : "", count);
	ret = lt_call_begin(&call, ops[op].name, opts, 0, err);
	return lt_call_end(&call, out, ret ? ret : apply(&call, op, args));
}

int lt_unary(struct lt_tensor **out, enum lt_op op, const struct lt_tensor *x,
	     const struct lt_compute_opts *opts, struct lt_error *err)
{
	return map(out, op, (struct lt_arg[3]){ lt_arg_tensor(x) }, 1, opts, err);
}

int lt_binary(struct lt_tensor **out, enum lt_op op, struct lt_arg a, struct lt_arg b,
	      const struct lt_compute_opts *opts, struct lt_error *err)
{
	return map(out, op, (struct lt_arg[3]){ a, b }, 2, opts, err);
}

int lt_ternary(struct lt_tensor **out, enum lt_op op, struct lt_arg a, struct lt_arg b,
	       struct lt_arg c, const struct lt_compute_opts *opts, struct lt_error *err)
{
	return map(out, op, (struct lt_arg[3]){ a, b, c }, 3, opts, err);
}
