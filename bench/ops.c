// SPDX-License-Identifier: MIT
/*
 * The library's side of ops.py, which has the same table.
 *
 *   ops DEVICE SIDE    each operation on square matrices, into memory that exists already
 *   ops matmul         products, by the library and by the same BLAS called directly
 */
#include <dlfcn.h>

#include "ours.h"

#define BATCHES 5
#define OPTS(to, ...)               \
	(&(struct lt_compute_opts){ \
		.size = sizeof(struct lt_compute_opts), .dest = (to), __VA_ARGS__ })

enum work {
	CAST,
	ADD,
	EXP,
	LOG,
	UNIFORM,
	NORMAL,
	SUM,
	ROW_SUMS,
	COLUMN_SUMS,
	TRANSPOSE,
	GATHER,
	GATHER_NO_WAIT
};

static const struct op {
	const char *name;
	enum work work;
	enum lt_dtype from, to;
	enum { ANY_DEVICE, GPU_ONLY } where;
} ops[] = {
	{ "cast F32 to BF16", CAST, LT_F32, LT_BF16, ANY_DEVICE },
	{ "cast BF16 to F32", CAST, LT_BF16, LT_F32, ANY_DEVICE },
	{ "cast F32 to F16", CAST, LT_F32, LT_F16, ANY_DEVICE },
	{ "cast F16 to F32", CAST, LT_F16, LT_F32, ANY_DEVICE },
	{ "cast F32 to F8_E4M3", CAST, LT_F32, LT_F8_E4M3, ANY_DEVICE },
	{ "cast U8 to F32", CAST, LT_U8, LT_F32, ANY_DEVICE },
	{ "add F32", ADD, LT_F32, LT_F32, ANY_DEVICE },
	{ "add BF16", ADD, LT_BF16, LT_BF16, ANY_DEVICE },
	{ "add F16", ADD, LT_F16, LT_F16, ANY_DEVICE },
	{ "exp F32", EXP, LT_F32, LT_F32, ANY_DEVICE },
	{ "exp BF16", EXP, LT_BF16, LT_BF16, ANY_DEVICE },
	{ "log F32", LOG, LT_F32, LT_F32, ANY_DEVICE },
	{ "random F32, uniform", UNIFORM, LT_F32, LT_F32, ANY_DEVICE },
	{ "random F32, normal", NORMAL, LT_F32, LT_F32, ANY_DEVICE },
	{ "sum F32", SUM, LT_F32, LT_F32, ANY_DEVICE },
	{ "sum BF16", SUM, LT_BF16, LT_BF16, ANY_DEVICE },
	{ "sum F32, each row", ROW_SUMS, LT_F32, LT_F32, ANY_DEVICE },
	{ "sum F32, each column", COLUMN_SUMS, LT_F32, LT_F32, ANY_DEVICE },
	{ "transpose F32", TRANSPOSE, LT_F32, LT_F32, ANY_DEVICE },
	{ "transpose BF16", TRANSPOSE, LT_BF16, LT_BF16, ANY_DEVICE },
	{ "gather rows F32", GATHER, LT_F32, LT_F32, ANY_DEVICE },
	{ "gather F32, no wait", GATHER_NO_WAIT, LT_F32, LT_F32, GPU_ONLY },
	{ "cast BF16 to F8_E4M3", CAST, LT_BF16, LT_F8_E4M3, GPU_ONLY },
	{ "cast F8_E4M3 to BF16", CAST, LT_F8_E4M3, LT_BF16, GPU_ONLY },
	{ "sum BF16, each column", COLUMN_SUMS, LT_BF16, LT_BF16, GPU_ONLY },
	{ "transpose U8", TRANSPOSE, LT_U8, LT_U8, GPU_ONLY },
};

static struct lt_device device;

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

static void run(enum work work, struct lt_tensor *x, struct lt_tensor *y, struct lt_tensor *to)
{
	int dim = work == ROW_SUMS;

	if (work == CAST || work == TRANSPOSE)
		check(lt_copy(NULL, work == CAST ? x : y, OPTS(to), &error));
	else if (work == ADD)
		check(lt_binary(NULL, LT_OP_ADD, lt_arg_tensor(x), lt_arg_tensor(y), OPTS(to),
				&error));
	else if (work == EXP || work == LOG)
		check(lt_unary(NULL, work == EXP ? LT_OP_EXP : LT_OP_LOG, x, OPTS(to), &error));
	else if (work == UNIFORM)
		check(lt_fill_uniform(to, lt_arg_real(0), lt_arg_real(1), 1, 0, NULL, &error));
	else if (work == NORMAL)
		check(lt_fill_normal(to, 0, 1, 1, 0, NULL, &error));
	else if (work == GATHER)
		check(lt_gather_rows(NULL, x, y, OPTS(to), &error));
	else if (work == GATHER_NO_WAIT)
		check(lt_gather_rows(NULL, x, y, OPTS(to, .flags = LT_COMPUTE_NO_WAIT), &error));
	else
		check(lt_reduce(NULL, LT_REDUCE_SUM, x, work == SUM ? NULL : &dim, 1, OPTS(to),
				&error));
}

static double time_op(const struct op *op, int64_t side)
{
	int64_t shape[] = { side, side }, repeats = side > 1024 ? 3 : 50;
	uint32_t rank = op->work == SUM					? 0 :
			op->work == ROW_SUMS || op->work == COLUMN_SUMS ? 1 :
									  2;
	struct lt_tensor *x = uniform(op->from, shape, 2, 2), *to = uniform(op->to, shape, rank, 2);
	struct lt_tensor *y = NULL, *one = uniform(LT_F32, NULL, 0, 1);
	double best = 1e9, unused;

	if (op->work == TRANSPOSE)
		check(lt_tensor_transpose(&y, x, 0, 1, &error));
	else if (op->work == ADD)
		y = uniform(op->from, shape, 2, 2);
	else if (op->work == GATHER || op->work == GATHER_NO_WAIT)
		y = uniform(LT_I64, shape, 1, side);
	for (int batch = 0; batch < BATCHES; batch++) {
		double start = now();

		for (int64_t i = 0; i < repeats; i++)
			run(op->work, x, y, to);
		check(lt_item(&unused, one, NULL, &error)); /* which waits for a GPU */
		best = least(best, (now() - start) / (double)repeats);
	}
	lt_tensor_unref(one);
	lt_tensor_unref(to);
	lt_tensor_unref(y);
	lt_tensor_unref(x);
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

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "matmul")) {
		time_matmul("2048 by 2048", 1, 2048, false);
		time_matmul("the same, B transposed", 1, 2048, true);
		time_matmul("64 of 256 by 256", 64, 256, false);
		time_matmul("128 by 128", 1, 128, false);
		return 0;
	}
	if (argc != 3)
		errx(2, "usage: ops DEVICE SIDE | ops matmul");
	check(lt_device_parse(&device, argv[1], &error));
	for (const struct op *op = ops; op < ops + sizeof(ops) / sizeof(*ops); op++)
		if (op->where == ANY_DEVICE || device.type == LT_DEVICE_CUDA)
			printf("ours|%s|%.9f\n", op->name, time_op(op, strtol(argv[2], NULL, 10)));
	return 0;
}
