// SPDX-License-Identifier: MIT
/*
 * The library's side of ops.py, which has the same table.
 *
 *   ops DEVICE SHAPE [NAME...]  operations on matrices, into memory that exists already
 *   ops matmul                  products, by the library and by the same BLAS called directly
 *
 * SHAPE is a square's side, or as 100x30. Each NAME is a part of the names of some operations.
 * ATEN_CPU_CAPABILITY=avx2 holds the library to AVX2, as it does PyTorch.
 */
#include <dlfcn.h>

#include "ours.h"

#define BATCHES 5
#define OPTS(to, ...)                                                       \
	(&(struct lt_compute_opts){ .size = sizeof(struct lt_compute_opts), \
				    .context = context,                     \
				    .dest = (to),                           \
				    __VA_ARGS__ })

enum work {
	CAST,
	UNARY,
	BINARY,
	WHERE,
	REDUCE,
	UNIFORM,
	NORMAL,
	TRANSPOSE,
	GATHER,
	GATHER_NO_WAIT
};
/* What a binary operation's second argument is, or what a reduction gives one result for. */
enum part { MATRIX, ROW, COLUMN, NUMBER };

static const struct op {
	const char *name;
	enum work work;
	enum lt_dtype from, to;
	int op; /* an enum lt_op or lt_reduction */
	enum part part;
	enum { ANY_DEVICE, HOST_ONLY, GPU_ONLY } where;
} ops[] = {
	{ "cast F32 to BF16", CAST, LT_F32, LT_BF16, 0, MATRIX, ANY_DEVICE },
	{ "cast BF16 to F32", CAST, LT_BF16, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "cast F32 to F16", CAST, LT_F32, LT_F16, 0, MATRIX, ANY_DEVICE },
	{ "cast F16 to F32", CAST, LT_F16, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "cast F32 to F8_E4M3", CAST, LT_F32, LT_F8_E4M3, 0, MATRIX, ANY_DEVICE },
	{ "cast U8 to F32", CAST, LT_U8, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "add F32", BINARY, LT_F32, LT_F32, LT_OP_ADD, MATRIX, ANY_DEVICE },
	{ "add BF16", BINARY, LT_BF16, LT_BF16, LT_OP_ADD, MATRIX, ANY_DEVICE },
	{ "add F16", BINARY, LT_F16, LT_F16, LT_OP_ADD, MATRIX, ANY_DEVICE },
	{ "add F32, a row", BINARY, LT_F32, LT_F32, LT_OP_ADD, ROW, HOST_ONLY },
	{ "multiply F32, a column", BINARY, LT_F32, LT_F32, LT_OP_MUL, COLUMN, HOST_ONLY },
	{ "multiply BF16, a number", BINARY, LT_BF16, LT_BF16, LT_OP_MUL, NUMBER, HOST_ONLY },
	{ "compare F32", BINARY, LT_F32, LT_BOOL, LT_OP_LT, MATRIX, HOST_ONLY },
	{ "where F32", WHERE, LT_F32, LT_F32, 0, MATRIX, HOST_ONLY },
	{ "exp F32", UNARY, LT_F32, LT_F32, LT_OP_EXP, MATRIX, ANY_DEVICE },
	{ "exp BF16", UNARY, LT_BF16, LT_BF16, LT_OP_EXP, MATRIX, ANY_DEVICE },
	{ "log F32", UNARY, LT_F32, LT_F32, LT_OP_LOG, MATRIX, ANY_DEVICE },
	{ "relu F32", UNARY, LT_F32, LT_F32, LT_OP_RELU, MATRIX, HOST_ONLY },
	{ "sqrt F32", UNARY, LT_F32, LT_F32, LT_OP_SQRT, MATRIX, HOST_ONLY },
	{ "sigmoid F32", UNARY, LT_F32, LT_F32, LT_OP_SIGMOID, MATRIX, HOST_ONLY },
	{ "tanh F32", UNARY, LT_F32, LT_F32, LT_OP_TANH, MATRIX, HOST_ONLY },
	{ "erf F32", UNARY, LT_F32, LT_F32, LT_OP_ERF, MATRIX, HOST_ONLY },
	{ "sin F32", UNARY, LT_F32, LT_F32, LT_OP_SIN, MATRIX, HOST_ONLY },
	{ "log1p F32", UNARY, LT_F32, LT_F32, LT_OP_LOG1P, MATRIX, HOST_ONLY },
	{ "random F32, uniform", UNIFORM, LT_F32, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "random F32, normal", NORMAL, LT_F32, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "sum F32", REDUCE, LT_F32, LT_F32, LT_REDUCE_SUM, NUMBER, ANY_DEVICE },
	{ "sum BF16", REDUCE, LT_BF16, LT_BF16, LT_REDUCE_SUM, NUMBER, ANY_DEVICE },
	{ "sum F32, each row", REDUCE, LT_F32, LT_F32, LT_REDUCE_SUM, ROW, ANY_DEVICE },
	{ "sum F32, each column", REDUCE, LT_F32, LT_F32, LT_REDUCE_SUM, COLUMN, ANY_DEVICE },
	{ "mean F32, each row", REDUCE, LT_F32, LT_F32, LT_REDUCE_MEAN, ROW, HOST_ONLY },
	{ "variance F32, each row", REDUCE, LT_F32, LT_F32, LT_REDUCE_VARIANCE, ROW, HOST_ONLY },
	{ "max F32", REDUCE, LT_F32, LT_F32, LT_REDUCE_MAX, NUMBER, HOST_ONLY },
	{ "max BF16, each row", REDUCE, LT_BF16, LT_BF16, LT_REDUCE_MAX, ROW, HOST_ONLY },
	{ "max F32, each row", REDUCE, LT_F32, LT_F32, LT_REDUCE_MAX, ROW, HOST_ONLY },
	{ "max F32, each column", REDUCE, LT_F32, LT_F32, LT_REDUCE_MAX, COLUMN, HOST_ONLY },
	{ "argmax F32, each row", REDUCE, LT_F32, LT_I64, LT_REDUCE_ARGMAX, ROW, HOST_ONLY },
	{ "transpose F32", TRANSPOSE, LT_F32, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "transpose BF16", TRANSPOSE, LT_BF16, LT_BF16, 0, MATRIX, ANY_DEVICE },
	{ "gather rows F32", GATHER, LT_F32, LT_F32, 0, MATRIX, ANY_DEVICE },
	{ "gather F32, no wait", GATHER_NO_WAIT, LT_F32, LT_F32, 0, MATRIX, GPU_ONLY },
	{ "cast BF16 to F8_E4M3", CAST, LT_BF16, LT_F8_E4M3, 0, MATRIX, GPU_ONLY },
	{ "cast F8_E4M3 to BF16", CAST, LT_F8_E4M3, LT_BF16, 0, MATRIX, GPU_ONLY },
	{ "sum BF16, each column", REDUCE, LT_BF16, LT_BF16, LT_REDUCE_SUM, COLUMN, GPU_ONLY },
	{ "transpose U8", TRANSPOSE, LT_U8, LT_U8, 0, MATRIX, GPU_ONLY },
};

static struct lt_device device;
static struct lt_context *context;

static struct lt_tensor *uniform(enum lt_dtype dtype, int64_t *shape, uint32_t rank, int64_t high)
{
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = dtype, .rank = rank, .shape = shape
	};
	struct lt_tensor *t;

	check(lt_tensor_new(&t, &layout, device, &error));
	check(lt_fill_uniform(t, lt_arg_integer(0), lt_arg_integer(high), 1, 0, NULL, &error));
	return t;
}

struct operands {
	struct lt_tensor *x, *y, *mask, *to;
};

static void run(const struct op *op, const struct operands *t)
{
	struct lt_arg x = lt_arg_tensor(t->x), y = t->y ? lt_arg_tensor(t->y) : lt_arg_real(1.5);
	int dim = op->part == ROW;

	if (op->work == CAST || op->work == TRANSPOSE)
		check(lt_copy(NULL, op->work == CAST ? t->x : t->y, OPTS(t->to), &error));
	else if (op->work == UNARY)
		check(lt_unary(NULL, op->op, t->x, OPTS(t->to), &error));
	else if (op->work == BINARY)
		check(lt_binary(NULL, op->op, x, y, OPTS(t->to), &error));
	else if (op->work == WHERE)
		check(lt_ternary(NULL, LT_OP_WHERE, lt_arg_tensor(t->mask), x, y, OPTS(t->to),
				 &error));
	else if (op->work == UNIFORM)
		check(lt_fill_uniform(t->to, lt_arg_real(0), lt_arg_real(1), 1, 0, OPTS(NULL),
				      &error));
	else if (op->work == NORMAL)
		check(lt_fill_normal(t->to, 0, 1, 1, 0, OPTS(NULL), &error));
	else if (op->work == GATHER)
		check(lt_gather_rows(NULL, t->x, t->y, OPTS(t->to), &error));
	else if (op->work == GATHER_NO_WAIT)
		check(lt_gather_rows(NULL, t->x, t->y, OPTS(t->to, .flags = LT_COMPUTE_NO_WAIT),
				     &error));
	else
		check(lt_reduce(NULL, op->op, t->x, op->part == NUMBER ? NULL : &dim, 1,
				OPTS(t->to), &error));
}

static struct operands make_operands(const struct op *op, int64_t *shape)
{
	struct operands t = { .x = uniform(op->from, shape, 2, 2) };
	int64_t part[] = { op->part == ROW ? 1 : shape[0], op->part == COLUMN ? 1 : shape[1] };

	t.to = op->work == REDUCE ?
		       uniform(op->to, shape + (op->part == COLUMN), op->part != NUMBER, 2) :
		       uniform(op->to, shape, 2, 2);
	if (op->work == TRANSPOSE) {
		lt_tensor_unref(t.x);
		t.x = uniform(op->from, (int64_t[]){ shape[1], shape[0] }, 2, 2);
		check(lt_tensor_transpose(&t.y, t.x, 0, 1, &error));
	} else if (op->work == WHERE || (op->work == BINARY && op->part != NUMBER)) {
		t.y = uniform(op->from, part, 2, 2);
	} else if (op->work == GATHER || op->work == GATHER_NO_WAIT) {
		t.y = uniform(LT_I64, shape, 1, shape[0]);
	}
	if (op->work == WHERE)
		t.mask = uniform(LT_BOOL, shape, 2, 2);
	return t;
}

static double time_op(const struct op *op, int64_t *shape)
{
	int64_t repeats = shape[0] * shape[1] > 1 << 21 ? 3 : 50;
	struct lt_tensor *one = uniform(LT_F32, NULL, 0, 1);
	struct operands t = make_operands(op, shape);
	double best = 1e9, unused;

	for (int batch = 0; batch < BATCHES; batch++) {
		double start = now();

		for (int64_t i = 0; i < repeats; i++)
			run(op, &t);
		check(lt_item(&unused, one, NULL, &error)); /* which waits for a GPU */
		best = least(best, (now() - start) / (double)repeats);
	}
	lt_tensor_unref(one);
	lt_tensor_unref(t.to);
	lt_tensor_unref(t.mask);
	lt_tensor_unref(t.y);
	lt_tensor_unref(t.x);
	return best;
}

static char *data_of(const struct lt_tensor *t)
{
	void *data;

	check(lt_tensor_data(&data, t, &error));
	return data;
}

/* The two take turns, on the same memory. */
static void time_matmul(const char *name, int64_t batch, int n, bool transposed)
{
	void *blas = dlopen("libopenblas.so.0", RTLD_NOW);
	void (*sgemm)(int, int, int, int, int, int, float, void *, int, void *, int, float, void *,
		      int);
	int64_t shape[] = { batch, n, n }, repeats = 1 + (1L << 30) / batch / n / n / n;
	struct lt_tensor *a = uniform(LT_F32, shape, 3, 1), *stored = uniform(LT_F32, shape, 3, 1),
			 *b;
	struct lt_tensor *c = uniform(LT_F32, shape, 3, 1);
	char *pa = data_of(a), *pb = data_of(stored), *pc = data_of(c);
	double best[2] = { 1e9, 1e9 };

	if (!blas || !(sgemm = dlsym(blas, "cblas_sgemm")))
		errx(1, "%s", dlerror());
	check(lt_tensor_transpose(&b, stored, 1, transposed ? 2 : 1, &error));
	for (int turn = 0; turn < 2 * BATCHES; turn++) {
		double start = now();

		for (int64_t i = 0; i < repeats && turn % 2 == 0; i++)
			check(lt_matmul(NULL, a, b, 1, 0, OPTS(c), &error));
		for (int64_t i = 0; i < repeats * batch && turn % 2; i++) {
			size_t at = (size_t)(i % batch * n * n) * sizeof(float);

			sgemm(101, 111, transposed ? 112 : 111, n, n, n, 1, pa + at, n, pb + at, n,
			      0, pc + at, n);
		}
		best[turn % 2] = least(best[turn % 2], (now() - start) / (double)repeats);
	}
	printf("ours|%s|%.9f\npeer|%s|%.9f\n", name, best[0], name, best[1]);
}

static bool is_chosen(const char *name, char **words)
{
	for (char **word = words; *word; word++)
		if (strstr(name, *word))
			return true;
	return !*words;
}

int main(int argc, char **argv)
{
	const char *isa = getenv("ATEN_CPU_CAPABILITY");
	int64_t shape[2];
	char *rest;

	if (argc == 2 && !strcmp(argv[1], "matmul")) {
		time_matmul("2048 by 2048", 1, 2048, false);
		time_matmul("the same, B transposed", 1, 2048, true);
		time_matmul("64 of 256 by 256", 64, 256, false);
		time_matmul("128 by 128", 1, 128, false);
		return 0;
	}
	if (argc < 3)
		errx(2, "usage: ops DEVICE SHAPE [NAME...] | ops matmul");
	check(lt_device_parse(&device, argv[1], &error));
	shape[0] = strtol(argv[2], &rest, 10);
	shape[1] = *rest ? strtol(rest + 1, NULL, 10) : shape[0];
	if (isa && !strcmp(isa, "avx2"))
		check(lt_context_new(&context,
				     &(struct lt_context_opts){ sizeof(struct lt_context_opts),
								.isa = LT_ISA_AVX2 },
				     &error));
	for (const struct op *op = ops; op < ops + COUNT(ops); op++)
		if (op->where != (device.type == LT_DEVICE_CUDA ? HOST_ONLY : GPU_ONLY) &&
		    is_chosen(op->name, argv + 3))
			printf("ours|%s|%.9f\n", op->name, time_op(op, shape));
	return 0;
}
