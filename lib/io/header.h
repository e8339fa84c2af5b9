/* SPDX-License-Identifier: MIT */
/* Whether a file backs a header with bytes, before memory is spent on it. */
#ifndef LT_IO_HEADER_H
#define LT_IO_HEADER_H

#include "io/source.h"

/* safetensors' own reader stops at 100 MB, which a million tensors can pass. */
#define LT_HEADER_MAX GiB

/*
 * To be called, while a file is being opened, for any range that is about to be held in memory.
 * Refuses one that is over @limit, that a few compressed bytes stand for, or that is a hole.
 * @what is its name in messages, such as "the ZIP directory".
 */
int lt_header_admit(struct lt_source *source, uint64_t offset, uint64_t length, uint64_t limit,
		    const char *what, struct lt_error *err);

/* Only the check on compression, for @length more bytes that are made from a header. */
int lt_header_charge(struct lt_source *source, uint64_t length, const char *what,
		     struct lt_error *err);

#endif
