/* SPDX-License-Identifier: MIT */
/*
 * What every compute call does. Between lt_call_begin() and lt_call_end(), a call checks each input
 * with lt_call_use(), makes its result with lt_call_result(), copies inputs that the result
 * overlaps with lt_call_unalias(), and runs iterators. Temporaries and views belong to the call, so
 * any step may fail with a plain return.
 */
#ifndef LT_COMPUTE_CALL_H
#define LT_COMPUTE_CALL_H

#include <fenv.h>

#include "base/error.h"
#include "compute/cpu/cpu.h"
#include "compute/gpu/gpu.h"
#include "tensor/view.h"

struct lt_call {
	const char *name; /* starts each message */
	struct lt_error *err;
	struct lt_compute_opts opts;
	femode_t mode; /* the caller's, which could flush subnormals or round another way */
	struct lt_cpu cpu;
	struct lt_queue queue; /* with no GPU on the host */
	const struct lt_tensor *first; /* which has set the device */
	struct lt_tensor *result;
	/* The caller's tensors, which are fenced at the end, and our own, which are dropped. */
	struct lt_held {
		struct lt_tensor *tensor;
		bool ours;
	} * held;
	size_t held_count;
};

/* Whatever this returns, lt_call_end() must follow. @flags are those that mean something. */
int lt_call_begin(struct lt_call *call, const char *name, const struct lt_compute_opts *opts,
		  uint64_t flags, struct lt_error *err);
/* As lt_call_begin(), for a call whose dest is an argument. */
int lt_call_begin_on(struct lt_call *call, const char *name, struct lt_tensor *dest,
		     const struct lt_compute_opts *opts, struct lt_error *err);
/* Returns @ret. If that is 0, hands the result to @out. */
int lt_call_end(struct lt_call *call, struct lt_tensor **out, int ret);

/* Checks that one of the caller's tensors is resident, and with the others. */
int lt_call_use(struct lt_call *call, const struct lt_tensor *t);
/* As lt_call_use(), and checks that it holds real numbers. */
int lt_call_use_real(struct lt_call *call, const struct lt_tensor *t);
/* Fails on a GPU. */
int lt_call_host_only(struct lt_call *call);
/* Has the call drop *@t at its end, if @ret, from making it, is 0. Returns @ret or -ENOMEM. */
int lt_call_own(struct lt_call *call, struct lt_tensor **t, int ret);

/* Views that last for the call. The second replaces *@t. */
int lt_call_reshape(struct lt_call *call, struct lt_tensor **out, const struct lt_tensor *t,
		    const int64_t *shape, uint32_t rank);
int lt_call_transpose(struct lt_call *call, const struct lt_tensor **t, int dim1, int dim2);

/* opts.dtype if it is set, or else @fallback. */
#define LT_CALL_DTYPE(call, fallback) ((call)->opts.dtype ? (call)->opts.dtype : (fallback))
/* Sets *@dtype to opts.dtype, or else to the dtype of @first, which @t must then have too. */
int lt_call_common_dtype(struct lt_call *call, enum lt_dtype *dtype, const struct lt_tensor *first,
			 const struct lt_tensor *t);
/* Grows a shape as lt_shape_broadcast() does. */
int lt_call_broadcast(struct lt_call *call, int64_t *shape, uint32_t *rank,
		      const struct lt_tensor *t);

#define LT_DENSE(type, sizes, count) \
	(&(struct lt_layout){ .dtype = (type), .shape = (sizes), .rank = (count) })

/* Sets call->result: the dest, which must have this dtype and shape, or else a new tensor. */
int lt_call_result(struct lt_call *call, const struct lt_layout *layout);
/* A tensor that lasts for the call. */
int lt_call_temp(struct lt_call *call, struct lt_tensor **out, const struct lt_layout *layout);
/* A contiguous copy that lasts for the call. */
int lt_call_clone(struct lt_call *call, const struct lt_tensor **t, enum lt_dtype dtype);
/* A clone in which what is expanded, other than in the last @dense dimensions, is stored once. */
int lt_call_clone_once(struct lt_call *call, const struct lt_tensor **t, enum lt_dtype dtype,
		       uint32_t dense);
/* Clones an input that the result overlaps; with @in_place, unless it is the very same view. */
int lt_call_unalias(struct lt_call *call, const struct lt_tensor **t, bool in_place);

/* Runs an ordered iterator on the call's device. */
int lt_call_map(struct lt_call *call, struct lt_iter *it, enum lt_op op, enum lt_dtype work);

/* copy.c */

/* Fails unless @from's elements can be copied or cast to @dtype. */
int lt_check_cast(const struct lt_tensor *from, enum lt_dtype dtype, struct lt_error *err);
/* Casts and broadcasts. The two do not overlap, or are the same view. */
int lt_call_copy(struct lt_call *call, const struct lt_tensor *to, const struct lt_tensor *from);
/* The value of a tensor of one element, as @work. */
int lt_call_read(struct lt_call *call, union lt_value *out, const struct lt_tensor *t,
		 enum lt_dtype work);

/* fill.c */

/* Makes a number an operand of @dtype's working type. Fails if an integer dtype cannot hold it. */
int lt_number(struct lt_operand *out, struct lt_arg arg, enum lt_dtype dtype, struct lt_error *err);
/* A number that has passed that check, rounded once to @dtype, in its working type. */
union lt_value lt_number_stored(struct lt_arg arg, enum lt_dtype dtype);
int lt_call_fill(struct lt_call *call, const struct lt_tensor *to, struct lt_arg value);

/* map.c. Tensors broadcast to @to, and overlap it only as the same view. */
int lt_call_apply(struct lt_call *call, const struct lt_tensor *to, enum lt_op op,
		  enum lt_dtype dtype, const struct lt_arg *args);

/* fold.c. The greatest of some integers, taken as unsigned. */
int lt_call_max_unsigned(struct lt_call *call, uint64_t *out, const struct lt_tensor *t);

/* indices.c */

/* As lt_call_use(), but they may be on the host wherever the call runs. */
int lt_call_use_indices(struct lt_call *call, const struct lt_tensor *indices);
/*
 * Replaces @indices with a contiguous, aligned I64 tensor on the call's device, once each is found
 * to be below @size. With LT_COMPUTE_NO_WAIT, those on a GPU are left for the kernel to check.
 */
int lt_call_indices(struct lt_call *call, const struct lt_tensor **indices, int64_t size);

/* rows.c */

/* On the host. @indices are checked, and @rows has one for each. */
void lt_call_scatter_add(struct lt_call *call, const struct lt_tensor *dest, const int64_t *indices,
			 const struct lt_tensor *rows);

#endif
