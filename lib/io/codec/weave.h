/* SPDX-License-Identifier: MIT */
/* Words of 2, 4 or 8 bytes, to byte planes and back. */
#ifndef LT_IO_WEAVE_H
#define LT_IO_WEAVE_H

#include "base/variant.h"
#include "io/codec/planes.h"

/* The @n bytes of each plane follow those of the last. */
typedef void lt_split_fn(uint8_t *planes, const char *words, size_t n, struct lt_method m);
typedef void lt_merge_fn(char *words, const uint8_t *const *planes, size_t n, struct lt_method m);

lt_split_fn LT_VARIANTS(lt_split);
lt_merge_fn LT_VARIANTS(lt_merge);

#endif
