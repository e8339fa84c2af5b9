/* SPDX-License-Identifier: MIT */
/* Copying from mappings through the kernel, for which a missing page is an error and no signal. */
#ifndef LT_DATASET_SAFE_COPY_H
#define LT_DATASET_SAFE_COPY_H

#include "dataset/read.h"

/* False once the quick way has been found forbidden, so that a file is better read than mapped. */
bool lt_safe_copy_is_quick(void);

/* Returns 0, -EFAULT if a page could not be had, or another -errno. */
int lt_safe_copy(void *to, const void *from, size_t length);
/* The message for its failure on a shard that is in memory. */
int lt_safe_copy_failed(const struct lt_shard *shard, int code, struct lt_error *err);

/* As lt_reads_copy(). The error for a failed copy is right only if there is one read. */
int lt_reads_copy_safely(const struct lt_reads *reads, struct lt_dataset *set,
			 struct lt_error *err);

#endif
