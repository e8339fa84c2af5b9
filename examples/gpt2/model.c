// SPDX-License-Identifier: MIT
/* GPT-2's forward pass, from the library's element-wise operations, reductions and products. */
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct lt_error err;
struct lt_compute_opts compute = { .size = sizeof(compute) };
uint64_t activation_bytes;

void check(int ret)
{
	if (ret < 0) {
		fprintf(stderr, "gpt2: %s\n", err.message);
		exit(1);
	}
}

/* A step's results, which are dropped together at its end. */
static tensor results[80], latest;
static size_t result_count;
static uint64_t result_bytes;

static tensor note(tensor t, bool is_view)
{
	result_bytes += is_view ? 0 : lt_tensor_nbytes(t);
	return results[result_count++] = t;
}

/* These share a variable, so no two may be unordered in one expression. */
#define VIEW(call, ...) (check(call(&latest, __VA_ARGS__, &err)), note(latest, true))
#define MAKE(call, ...) (check(call(&latest, __VA_ARGS__, &err)), note(latest, false))

/* A view of a weight holds its group, so none may be left when that is released. */
static tensor end_step(tensor result)
{
	lt_tensor_ref(result);
	while (result_count)
		lt_tensor_unref(results[--result_count]);
	if (activation_bytes < result_bytes)
		activation_bytes = result_bytes;
	result_bytes = 0;
	return result;
}

static tensor unary(enum lt_op op, tensor x)
{
	return MAKE(lt_unary, op, x, &compute);
}

static tensor binary(enum lt_op op, tensor a, tensor b)
{
	return MAKE(lt_binary, op, lt_arg_tensor(a), lt_arg_tensor(b), &compute);
}

static tensor scalar(enum lt_op op, tensor a, double b)
{
	return MAKE(lt_binary, op, lt_arg_tensor(a), lt_arg_real(b), &compute);
}

static tensor of_rows(enum lt_reduction op, tensor x)
{
	struct lt_compute_opts opts = compute;

	opts.flags = LT_COMPUTE_KEEP_DIMS;
	return MAKE(lt_reduce, op, x, (int[]){ -1 }, 1, &opts);
}

static tensor product(tensor a, tensor b, double scale)
{
	return MAKE(lt_matmul, a, b, scale, 0, &compute);
}

static tensor linear(tensor x, const tensor *w)
{
	return binary(LT_OP_ADD, product(x, w[0], 1), w[1]);
}

static tensor layer_norm(tensor x, const tensor *w)
{
	tensor scale = unary(LT_OP_RSQRT, scalar(LT_OP_ADD, of_rows(LT_REDUCE_VARIANCE, x), 1e-5));

	x = binary(LT_OP_MUL, binary(LT_OP_SUB, x, of_rows(LT_REDUCE_MEAN, x)), scale);
	return binary(LT_OP_ADD, binary(LT_OP_MUL, x, w[0]), w[1]);
}

/* The usual approximation, with (1 + tanh(y)) / 2 written as sigmoid(2y). */
static tensor gelu(tensor x)
{
	const double root = 1.5957691216057308; /* 2 sqrt(2 / pi) */
	tensor y =
		scalar(LT_OP_ADD, scalar(LT_OP_MUL, unary(LT_OP_SQUARE, x), 0.044715 * root), root);

	return binary(LT_OP_MUL, x, unary(LT_OP_SIGMOID, binary(LT_OP_MUL, x, y)));
}

/* Each position attends to itself and to those before it. */
static tensor causal_softmax(tensor scores)
{
	struct lt_layout layout = {
		sizeof(layout), LT_I32, 1, lt_tensor_shape(scores) + 1, NULL, 0
	};
	tensor places = MAKE(lt_tensor_new, &layout, lt_tensor_device(scores)), seen;

	check(lt_fill_range(places, lt_arg_integer(0), lt_arg_integer(1), &compute, &err));
	seen = binary(LT_OP_LE, places, VIEW(lt_tensor_unsqueeze, places, 1));
	scores = MAKE(lt_ternary, LT_OP_WHERE, lt_arg_tensor(seen), lt_arg_tensor(scores),
		      lt_arg_real(-INFINITY), &compute);
	scores = unary(LT_OP_EXP, binary(LT_OP_SUB, scores, of_rows(LT_REDUCE_MAX, scores)));
	return binary(LT_OP_DIV, scores, of_rows(LT_REDUCE_SUM, scores));
}

static tensor attention(tensor qkv, int64_t heads)
{
	int64_t length = lt_tensor_shape(qkv)[0];
	tensor q, k, v, x;

	qkv = VIEW(lt_tensor_reshape, qkv, (int64_t[]){ length, 3, heads, -1 }, 4);
	qkv = VIEW(lt_tensor_permute, qkv, (int[]){ 1, 2, 0, 3 }, 4);
	q = VIEW(lt_tensor_select, qkv, 0, 0);
	k = VIEW(lt_tensor_select, qkv, 0, 1);
	v = VIEW(lt_tensor_select, qkv, 0, 2);
	x = product(q, VIEW(lt_tensor_transpose, k, 1, 2), 1 / sqrt((double)lt_tensor_shape(q)[2]));
	x = product(causal_softmax(x), v, 1);
	x = VIEW(lt_tensor_transpose, x, 0, 1);
	x = MAKE(lt_copy, x, &compute);
	return VIEW(lt_tensor_reshape, x, (int64_t[]){ length, -1 }, 2);
}

tensor embed(tensor x, const tensor *outer)
{
	tensor places = VIEW(lt_tensor_narrow, outer[POSITIONS], 0, 0, lt_tensor_shape(x)[0]);

	note(x, false);
	x = MAKE(lt_gather_rows, outer[TOKENS], x, &compute);
	return end_step(binary(LT_OP_ADD, x, places));
}

tensor block(tensor x, const tensor *w, int64_t heads)
{
	tensor y = layer_norm(note(x, false), w + NORM_1);

	x = binary(LT_OP_ADD, x, linear(attention(linear(y, w + QKV), heads), w + MERGE));
	y = gelu(linear(layer_norm(x, w + NORM_2), w + UP));
	return end_step(binary(LT_OP_ADD, x, linear(y, w + DOWN)));
}

tensor unembed(tensor x, const tensor *outer)
{
	x = layer_norm(note(x, false), outer + LAST_NORM);
	return end_step(product(x, VIEW(lt_tensor_transpose, outer[TOKENS], 0, 1), 1));
}

int64_t predict(tensor logits, int64_t at)
{
	double token;

	check(lt_item(&token, of_rows(LT_REDUCE_ARGMAX, VIEW(lt_tensor_select, logits, 0, at)),
		      &compute, &err));
	end_step(NULL);
	return (int64_t)token;
}
