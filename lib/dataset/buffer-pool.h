/* SPDX-License-Identifier: MIT */
/* A shelf lends buffers, and takes each back when the last view of it has gone. */
#ifndef LT_DATASET_SHELF_H
#define LT_DATASET_SHELF_H

#include "tensor/storage.h"

struct lt_shelf;

/*
 * It keeps at most @keep spare buffers. With @stream, one that comes back is fenced on *@stream.
 * @ctx must last until lt_shelf_free(). NULL when out of memory.
 */
struct lt_shelf *lt_shelf_new(struct lt_context *ctx, struct lt_device device, size_t keep,
			      void *const *stream);
/* What is still on loan is freed as it comes back. */
void lt_shelf_free(struct lt_shelf *shelf);

/* Safe from any thread. The borrower waits for the fences of the loan's lender before writing. */
int lt_shelf_lend(struct lt_storage **out, struct lt_shelf *shelf, uint64_t size,
		  struct lt_error *err);

#endif
