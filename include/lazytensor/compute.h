/* SPDX-License-Identifier: MIT */
/* Arithmetic on resident tensors, on the CPU or on a GPU. */
#ifndef LAZYTENSOR_COMPUTE_H
#define LAZYTENSOR_COMPUTE_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A call runs where its tensors are: all on the host, or all on one GPU. On the host it returns
 * when done; on a GPU, once the work is queued on the stream. The result is written to opts->dest
 * if there is one, and is otherwise new and contiguous. *out receives a reference to it; out may
 * be NULL if there is a dest. A dest may overlap the inputs in any way.
 *
 * Errors: -EINVAL for shapes, dtypes or devices that do not agree, or a dest that is not writable;
 * -ERANGE for a dimension, index or scalar out of range; -ENODATA for a lazy tensor; -ENOTSUP if
 * there is no form for this dtype or device; -ENOMEM; and from a GPU, -ENODEV, -E2BIG or -EIO.
 */

enum {
	LT_COMPUTE_KEEP_DIMS = 1 << 0, /* reductions: leave each reduced dimension, with size 1 */
	LT_COMPUTE_UNBIASED = 1 << 1, /* variance and deviation: divide by n - 1 */
	LT_COMPUTE_EQUAL_NAN = 1 << 2, /* lt_allclose(): NaN is close to NaN */
	LT_COMPUTE_DESCENDING = 1 << 3, /* sorts */
	LT_COMPUTE_TF32 = 1 << 4, /* lt_matmul(): a GPU may round F32 inputs to 10 bits */
	LT_COMPUTE_NO_WAIT = 1 << 9, /* lt_gather_rows(): a bad index on a GPU gives zeros */
};

struct lt_compute_opts {
	size_t size;
	struct lt_context *context; /* whose threads work */
	void *stream; /* the CUstream to queue on */
	struct lt_tensor *dest; /* any writable view with the result's shape and dtype */
	uint64_t flags; /* LT_COMPUTE_* */
	enum lt_dtype dtype; /* to compute in; without it, the tensors' dtypes must agree */
	uint32_t reserved; /* 0 */
};

/** A tensor, or a number that takes the dtype of the tensors beside it. Passed by value. */
struct lt_arg {
	const struct lt_tensor *tensor;
	enum lt_dtype dtype; /* with no tensor: LT_F64 for real; LT_I64 or LT_U64 for integer */
	double real;
	int64_t integer;
};

struct lt_arg lt_arg_tensor(const struct lt_tensor *tensor);
struct lt_arg lt_arg_real(double value);
struct lt_arg lt_arg_integer(int64_t value);

/* Copying and filling. */

/** Copy @p x, cast to opts->dtype or else to that of the dest, and broadcast to the dest. */
int lt_copy(struct lt_tensor **out, const struct lt_tensor *x, const struct lt_compute_opts *opts,
	    struct lt_error *err);
/** As lt_copy(), but the result is @p x itself where a copy would have its dtype and layout. */
int lt_contiguous(struct lt_tensor **out, struct lt_tensor *x, const struct lt_compute_opts *opts,
		  struct lt_error *err);
/** The value of a tensor of one element. Waits for the stream if it is on a GPU. */
int lt_item(double *out, const struct lt_tensor *x, const struct lt_compute_opts *opts,
	    struct lt_error *err);

/** lt_tensor_new() and lt_fill() in one: zeros, ones or any other value. */
int lt_full(struct lt_tensor **out, const struct lt_layout *layout, struct lt_device device,
	    struct lt_arg value, const struct lt_compute_opts *opts, struct lt_error *err);
int lt_fill(struct lt_tensor *dest, struct lt_arg value, const struct lt_compute_opts *opts,
	    struct lt_error *err);
/** Element i, in C order, becomes @p start + i * @p step. */
int lt_fill_range(struct lt_tensor *dest, struct lt_arg start, struct lt_arg step,
		  const struct lt_compute_opts *opts, struct lt_error *err);
/**
 * Element i, in C order, becomes draw @p first + i of the sequence that @p seed names, on any
 * device and with any number of threads. Values are at least @p low and less than @p high.
 */
int lt_fill_uniform(struct lt_tensor *dest, struct lt_arg low, struct lt_arg high, uint64_t seed,
		    uint64_t first, const struct lt_compute_opts *opts, struct lt_error *err);
/** Fill with normal values. @p seed and @p first choose the draws, as for lt_fill_uniform(). */
int lt_fill_normal(struct lt_tensor *dest, double mean, double deviation, uint64_t seed,
		   uint64_t first, const struct lt_compute_opts *opts, struct lt_error *err);

/* Element-wise operations, with broadcasting. */

enum lt_op {
	/* Unary. */
	LT_OP_NEG = 1,
	LT_OP_ABS,
	LT_OP_SIGN,
	LT_OP_SQUARE,
	LT_OP_RELU,
	LT_OP_FLOOR,
	LT_OP_CEIL,
	LT_OP_TRUNC,
	LT_OP_ROUND,
	/* Unary, for floating point only. */
	LT_OP_RECIPROCAL,
	LT_OP_SQRT,
	LT_OP_RSQRT,
	LT_OP_EXP,
	LT_OP_EXPM1,
	LT_OP_LOG,
	LT_OP_LOG1P,
	LT_OP_LOG2,
	LT_OP_LOG10,
	LT_OP_SIN,
	LT_OP_COS,
	LT_OP_TAN,
	LT_OP_ASIN,
	LT_OP_ACOS,
	LT_OP_ATAN,
	LT_OP_TANH,
	LT_OP_SIGMOID,
	LT_OP_ERF,
	/* Unary, giving BOOL. */
	LT_OP_NOT,
	LT_OP_IS_NAN,
	LT_OP_IS_INF,
	LT_OP_IS_FINITE,
	/* Binary. */
	LT_OP_ADD,
	LT_OP_SUB,
	LT_OP_MUL,
	LT_OP_FLOOR_DIV,
	LT_OP_MOD,
	LT_OP_POW,
	LT_OP_MIN,
	LT_OP_MAX,
	/* Binary, for floating point only. */
	LT_OP_DIV,
	LT_OP_ATAN2,
	/* Binary, giving BOOL. */
	LT_OP_EQ,
	LT_OP_NE,
	LT_OP_LT,
	LT_OP_LE,
	LT_OP_GT,
	LT_OP_GE,
	LT_OP_AND,
	LT_OP_OR,
	LT_OP_XOR,
	/* Ternary. */
	LT_OP_WHERE, /* a ? b : c, where a is BOOL */
	LT_OP_CLAMP, /* a, held between b and c */
};

int lt_unary(struct lt_tensor **out, enum lt_op op, const struct lt_tensor *x,
	     const struct lt_compute_opts *opts, struct lt_error *err);
int lt_binary(struct lt_tensor **out, enum lt_op op, struct lt_arg a, struct lt_arg b,
	      const struct lt_compute_opts *opts, struct lt_error *err);
int lt_ternary(struct lt_tensor **out, enum lt_op op, struct lt_arg a, struct lt_arg b,
	       struct lt_arg c, const struct lt_compute_opts *opts, struct lt_error *err);

/* Reductions along @p count @p dims, or along all for NULL. opts->dtype is that of the result. */

enum lt_reduction {
	LT_REDUCE_SUM = 1,
	LT_REDUCE_PRODUCT,
	LT_REDUCE_MEAN,
	LT_REDUCE_VARIANCE,
	LT_REDUCE_DEVIATION,
	LT_REDUCE_MIN,
	LT_REDUCE_MAX,
	LT_REDUCE_ARGMIN, /* the first such index, in C order over the reduced dimensions */
	LT_REDUCE_ARGMAX,
	/* Of two tensors, with broadcasting. */
	LT_REDUCE_DOT,
	LT_REDUCE_COSINE, /* the similarity; the cosine distance is 1 less that */
	LT_REDUCE_DISTANCE, /* Euclidean */
};

int lt_reduce(struct lt_tensor **out, enum lt_reduction op, const struct lt_tensor *x,
	      const int *dims, uint32_t count, const struct lt_compute_opts *opts,
	      struct lt_error *err);
int lt_reduce_pair(struct lt_tensor **out, enum lt_reduction op, const struct lt_tensor *a,
		   const struct lt_tensor *b, const int *dims, uint32_t count,
		   const struct lt_compute_opts *opts, struct lt_error *err);
/** The @p p-norm, for p from 0, which counts what is not zero, to INFINITY. */
int lt_norm(struct lt_tensor **out, const struct lt_tensor *x, double p, const int *dims,
	    uint32_t count, const struct lt_compute_opts *opts, struct lt_error *err);
/**
 * Whether |a - b| <= @p atol + @p rtol * |b| everywhere. Waits for the stream on a GPU.
 * @return 1, 0 or a negative errno value.
 */
int lt_allclose(const struct lt_tensor *a, const struct lt_tensor *b, double rtol, double atol,
		const struct lt_compute_opts *opts, struct lt_error *err);

/* Rearranging. */

/**
 * x[indices], for integer @p indices of any shape; a bad one is -ERANGE, and nothing is written.
 * With @p x on a GPU, indices on the host are read during the call, which does not wait for the
 * stream. Checking indices on the GPU does wait, unless LT_COMPUTE_NO_WAIT is set: a bad one then
 * picks a row of zero bytes.
 */
int lt_gather_rows(struct lt_tensor **out, const struct lt_tensor *x,
		   const struct lt_tensor *indices, const struct lt_compute_opts *opts,
		   struct lt_error *err);
/** dest[indices[i]] += rows[i], in the order of i. Host only. */
int lt_scatter_add_rows(struct lt_tensor *dest, const struct lt_tensor *indices,
			const struct lt_tensor *rows, const struct lt_compute_opts *opts,
			struct lt_error *err);

int lt_concat(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count, int dim,
	      const struct lt_compute_opts *opts, struct lt_error *err);
/** Join along a new dimension, which is @p dim of the result. */
int lt_stack(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count, int dim,
	     const struct lt_compute_opts *opts, struct lt_error *err);
/** Tile @p x, @p times[i] times along each of @p count dimensions, as numpy.tile() does. */
int lt_repeat(struct lt_tensor **out, const struct lt_tensor *x, const int64_t *times,
	      uint32_t count, const struct lt_compute_opts *opts, struct lt_error *err);

/** Sort @p x along @p dim. The sort is stable, with NaN as the largest value. Host only. */
int lt_sort(struct lt_tensor **out, const struct lt_tensor *x, int dim,
	    const struct lt_compute_opts *opts, struct lt_error *err);
/** The I64 indices along @p dim that would put @p x in the order of lt_sort(). Host only. */
int lt_argsort(struct lt_tensor **out, const struct lt_tensor *x, int dim,
	       const struct lt_compute_opts *opts, struct lt_error *err);

/**
 * @p beta * dest + @p alpha * a @ b, with numpy's rules for vectors and batches. With a beta of 0
 * the dest is not read, and need not be given. Fails with -ENOTSUP if the BLAS cannot be loaded.
 */
int lt_matmul(struct lt_tensor **out, const struct lt_tensor *a, const struct lt_tensor *b,
	      double alpha, double beta, const struct lt_compute_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
