/* SPDX-License-Identifier: MIT */
/* The bytes of the rows that an appender is given. */
#ifndef LT_STORE_APPEND_ROWS_H
#define LT_STORE_APPEND_ROWS_H

#include <lazytensor/append.h>

#include "store/input.h"

/* Gives @consume all of @rows as @dtype, in pieces. Any scratch file goes @beside that name. */
int lt_append_rows_read(struct lt_tensor *rows, enum lt_dtype dtype,
			const struct lt_appender_opts *opts, const char *beside,
			lt_consume_fn *consume, void *arg, struct lt_error *err);

#endif
