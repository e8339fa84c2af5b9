/* SPDX-License-Identifier: MIT */
/* A range of one source as another, for a parser that takes a file to start at byte 0. */
#ifndef LT_IO_WINDOW_H
#define LT_IO_WINDOW_H

#include "io/source.h"

/* The range must lie within @parent. */
int lt_window_open(struct lt_source **out, struct lt_source *parent, uint64_t start, uint64_t size,
		   struct lt_error *err);

#endif
