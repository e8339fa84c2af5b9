/* SPDX-License-Identifier: MIT */
/* Reading tensors of any size in bounded memory. */
#ifndef LAZYTENSOR_SCAN_H
#define LAZYTENSOR_SCAN_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_scan;

enum {
	LT_SCAN_KEEP_CACHED = 1 << 0, /* as LT_LOAD_KEEP_CACHED */
	LT_SCAN_NO_VERIFY = 1 << 1, /* as LT_LOAD_NO_VERIFY */
	LT_SCAN_ORDERED = 1 << 2, /* tensor after tensor, each from its start to its end */
	LT_SCAN_SATURATE = 1 << 5, /* as LT_LOAD_SATURATE */
};

struct lt_scan_opts {
	size_t size;
	struct lt_context *context; /* default: that of the first tensor from a file */
	void *stream; /* the CUstream that GPU tensors were written on */
	uint64_t flags; /* LT_SCAN_* */
	const enum lt_dtype *dtypes; /* to cast each tensor to; LT_DTYPE_NONE leaves one as it is */
};

/** A run of one tensor's elements, in C order and native byte order, aligned for their type. */
struct lt_span {
	size_t index; /* which tensor */
	uint64_t offset; /* in bytes, within a contiguous copy of it as cast */
	const void *data;
	size_t nbytes;
	bool last; /* the tensor is complete, and its checksums have passed */
	uint64_t reserved[2];
};

/**
 * Start reading ahead. The scan holds references to the tensors, and serves one thread at a time.
 * @return 0, -EINVAL, -ENOTSUP, -ENODEV, -ENOMEM, or -EIO from the GPU.
 */
int lt_scan_start(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		  const struct lt_scan_opts *opts, struct lt_error *err);

/**
 * Borrow the next span until the next call. Each tensor ends with a last span or with an error.
 * @return 1; 0 at the end; -EAGAIN on timeout; or why tensor span->index failed, after which the
 * scan goes on with the others. If there is no tensor to report, span->index is SIZE_MAX.
 */
int lt_scan_next(struct lt_scan *scan, int timeout_ms, struct lt_span *span, struct lt_error *err);

/** A descriptor, owned by the scan, that polls readable when lt_scan_next() has work; or -errno. */
int lt_scan_fd(struct lt_scan *scan, struct lt_error *err);

/** Stop a scan, wait until nothing is reading, and free it. */
void lt_scan_free(struct lt_scan *scan);

#ifdef __cplusplus
}
#endif

#endif
