/* SPDX-License-Identifier: MIT */
/* Scans that the library runs to their end for itself, mostly so that checksums get checked. */
#ifndef LT_LOAD_SCAN_ALL_H
#define LT_LOAD_SCAN_ALL_H

#include <lazytensor/scan.h>

#include "tensor/tensor.h"

/*
 * Gets each span with a @fault of 0, and each failure with its code and message. While nothing
 * arrives it gets empty spans, so that it can notice a cancellation. An error from it ends the
 * scan.
 */
typedef int lt_span_fn(void *arg, const struct lt_span *span, int fault, struct lt_error *err);

/* @flags are LT_SCAN_*. */
int lt_scan_all(struct lt_tensor *const *tensors, size_t count, struct lt_context *ctx,
		uint64_t flags, lt_span_fn *fn, void *arg, struct lt_error *err);

/* A range of lazy storage as a U8 tensor. */
int lt_storage_bytes(struct lt_tensor **out, struct lt_storage *storage, uint64_t offset,
		     uint64_t length, struct lt_str name, struct lt_error *err);
/* The same over new storage, which has no CRC. Its messages name only the file. */
int lt_source_bytes(struct lt_tensor **out, struct lt_source *source, uint64_t offset,
		    uint64_t length, struct lt_str name, struct lt_error *err);

#endif
