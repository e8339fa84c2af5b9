/* SPDX-License-Identifier: MIT */
/* A pool of buffers. Each goes back to it when the last view of it has gone. */
#ifndef LT_DATASET_BUFFER_POOL_H
#define LT_DATASET_BUFFER_POOL_H

#include "tensor/storage.h"

struct lt_buffer_pool;

/*
 * It keeps at most @keep idle buffers. With @stream, one that comes back is fenced on *@stream.
 * @ctx must last until lt_buffer_pool_free(). NULL when out of memory.
 */
struct lt_buffer_pool *lt_buffer_pool_new(struct lt_context *ctx, struct lt_device device,
					  size_t keep, void *const *stream);
/* Buffers that are still in use are freed as they come back. */
void lt_buffer_pool_free(struct lt_buffer_pool *pool);

/* Safe from any thread. Wait for the fences of (*@out)->lender before writing to it. */
int lt_buffer_pool_get(struct lt_storage **out, struct lt_buffer_pool *pool, uint64_t size,
		       struct lt_error *err);

#endif
