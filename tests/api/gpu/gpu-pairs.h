/* SPDX-License-Identifier: MIT */
/* Making a compute call on the CPU and on the GPU, and comparing the results. */
#ifndef GPU_PAIRS_H
#define GPU_PAIRS_H

#include "../../support/gpu.h"

/* The same tensor on the host and on the GPU. */
struct pair {
	struct lt_tensor *on[2];
};

/* A fixture, which gpu_teardown() ends. */
void pairs_setup(void);
extern struct lt_compute_opts opts;
extern size_t shift; /* of outputs, in elements, from an address that suits vectors */
extern char story[100]; /* that a failure is reported with */

struct pair pair_of(struct lt_tensor *host);
struct pair slice(struct pair p, const char *text);
struct pair turned(struct pair p);
struct lt_tensor *cast(const struct lt_tensor *t, enum lt_dtype dtype);
/* Between -8 and 8, or 0 and 16; with @special, after the values that kernels get wrong. */
struct pair sample(enum lt_dtype dtype, int64_t rows, int64_t columns, uint64_t seed, bool special);

/* A GPU tensor like @want, with guard bytes around it. */
struct lt_tensor *guarded(const struct lt_tensor *want);
/*
 * Checks the last of those. One NaN is as good as another, unless the @tolerance is SAME_BITS.
 * With one above 0, so is either zero.
 */
void compare(const struct lt_tensor *want, double tolerance, int line);
#define SAME_BITS (-1.0)

/* Makes a call on each side. Its arguments name theirs by @side. */
#define BOTH(tolerance, call, ...)                        \
	do {                                              \
		struct lt_tensor *want;                   \
		int side = 0;                             \
		opts.dest = NULL;                         \
		want = MAKE(call, __VA_ARGS__, &opts);    \
		side = 1;                                 \
		opts.dest = guarded(want);                \
		OK(call(NULL, __VA_ARGS__, &opts, &err)); \
		compare(want, tolerance, __LINE__);       \
	} while (0)
#define ARG(pair) lt_arg_tensor((pair).on[side])
#define TELL(...) snprintf(story, sizeof(story), __VA_ARGS__)

/* The further cases of test-gpu-compute. */
void add_fast_kernel_tests(TCase *tests);
void add_gather_tests(TCase *tests);

#endif
