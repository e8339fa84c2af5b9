/* SPDX-License-Identifier: MIT */
/* Turns a large tensor that is stored in Fortran order into C order, reading it once. */
#ifndef LT_STORE_TRANSPOSER_H
#define LT_STORE_TRANSPOSER_H

#include "store/unchecked.h"

struct lt_transposer;

/*
 * Returns 1 with the view of @t that has its dimensions reversed, if @t is better read that way and
 * put through a transposer as @dtype; 0 if it is not; or an error.
 */
int lt_transposer_view(struct lt_tensor **out, const struct lt_tensor *t, enum lt_dtype dtype,
		       struct lt_error *err);

/* Takes the bytes of that @view, which must outlive it. Its scratch file lies @beside a name. */
int lt_transposer_new(struct lt_transposer **out, const struct lt_tensor *view, enum lt_dtype dtype,
		      struct lt_context *ctx, const char *beside, struct lt_error *err);
/* Call it with all those bytes, in order. */
int lt_transposer_put(struct lt_transposer *t, const char *data, size_t len, struct lt_error *err);
/* And then this, for the next bytes in C order. They last until the next call. */
int lt_transposer_get(struct lt_span *span, struct lt_transposer *t, struct lt_error *err);
void lt_transposer_free(struct lt_transposer *t);

#endif
