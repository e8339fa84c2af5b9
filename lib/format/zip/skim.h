/* SPDX-License-Identifier: MIT */
/*
 * An archive's records are read last to first, and each step back in a serial source decodes it
 * anew. So one pass keeps the bytes that will be asked for: the tail, and what look like members'
 * headers. It is only a cache, and what it lacks is read from the source.
 */
#ifndef LT_FORMAT_ZIP_SKIM_H
#define LT_FORMAT_ZIP_SKIM_H

#include "io/source.h"

struct lt_skim;

int lt_skim_new(struct lt_skim **out, struct lt_source *source, struct lt_error *err);
void lt_skim_free(struct lt_skim *skim);

/* Copies a range if it has been kept. @skim may be NULL. */
bool lt_skim_get(const struct lt_skim *skim, void *buf, size_t len, uint64_t offset);

#endif
