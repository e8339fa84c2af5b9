/* SPDX-License-Identifier: MIT */
/*
 * A local file with no name, for bytes that wait their turn to be written. It goes when it is freed
 * or its process dies. Threads may use different ranges of it at once.
 */
#ifndef LT_IO_SCRATCH_H
#define LT_IO_SCRATCH_H

#include <lazytensor/base.h>

struct lt_scratch;

/* It lies on the filesystem of any local name @beside if that can have one, or else in $TMPDIR. */
int lt_scratch_new(struct lt_scratch **out, const char *beside, struct lt_error *err);
/* Sets space aside for its first @len bytes. False if they would not fit. */
bool lt_scratch_reserve(struct lt_scratch *s, uint64_t len);
int lt_scratch_write(struct lt_scratch *s, const void *data, size_t len, uint64_t offset,
		     struct lt_error *err);
int lt_scratch_read(struct lt_scratch *s, void *data, size_t len, uint64_t offset,
		    struct lt_error *err);
/* Gives back the space of a range that will not be read again. */
void lt_scratch_discard(struct lt_scratch *s, uint64_t offset, uint64_t len);
void lt_scratch_free(struct lt_scratch *s);

#endif
