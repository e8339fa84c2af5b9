/* SPDX-License-Identifier: MIT */
/* Puts large tensors that are stored in another order, such as Fortran's, into C order. */
#ifndef LT_LOAD_TRANSPOSER_H
#define LT_LOAD_TRANSPOSER_H

#include <lazytensor/scan.h>

#include "tensor/tensor.h"

struct lt_transposer;

/* The view of @t whose dimensions are in the order in which they are stored. */
int lt_tensor_as_stored(struct lt_tensor **out, const struct lt_tensor *t, struct lt_error *err);

/* The size of @t as @dtype, if reading it in C order would read the same bytes many times; or 0. */
uint64_t lt_transposer_bytes(const struct lt_tensor *t, enum lt_dtype dtype);

/*
 * For tensors of up to @nbytes. Its scratch file lies @beside a name, which may be NULL. Returns
 * NULL if there is no room for that file, or no memory.
 */
struct lt_transposer *lt_transposer_new(uint64_t nbytes, const char *beside);
/* Forgets any earlier tensor. @t must last until it is done with. */
void lt_transposer_begin(struct lt_transposer *transposer, const struct lt_tensor *t,
			 enum lt_dtype dtype, struct lt_context *ctx);
/* Call it with all the bytes of lt_tensor_as_stored(), in order. */
int lt_transposer_put(struct lt_transposer *t, const char *data, size_t len, struct lt_error *err);
/* And then this, for the next bytes in C order. They last until the next call. */
int lt_transposer_get(struct lt_span *span, struct lt_transposer *t, struct lt_error *err);
void lt_transposer_free(struct lt_transposer *t);

#endif
