/* SPDX-License-Identifier: MIT */
/* An ordinary zstd file as a source. */
#ifndef LT_IO_ZST_H
#define LT_IO_ZST_H

#include "io/source.h"

bool lt_zst_recognise(const char magic[8]);
int lt_zst_open(struct lt_source **out, struct lt_source *parent, struct lt_error *err);

#endif
