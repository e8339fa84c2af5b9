/* SPDX-License-Identifier: MIT */
/*
 * Decoders and block buffers between reads. A context keeps a few of them, so that a read can
 * continue where another has ended, and need not allocate.
 */
#ifndef LT_IO_IDLE_DECODERS_H
#define LT_IO_IDLE_DECODERS_H

#include "io/source.h"

struct lt_idle_decoder {
	TAILQ_ENTRY(lt_idle_decoder) link;
	void (*free)(struct lt_idle_decoder *decoder); /* also tells the kinds apart */
	const struct lt_source *source; /* not counted: freeing it drops its decoders */
	uint64_t from, to; /* the offsets of the reads that it would help */
};

/* Lets a new source keep idle decoders. */
int lt_idle_join(struct lt_source *source, struct lt_error *err);
void lt_idle_drop(struct lt_source *source);

/* Removes and returns the one that is closest before @offset, or NULL. */
struct lt_idle_decoder *lt_idle_find(struct lt_source *source, uint64_t offset);
/* Removes and returns any of that @kind that helps no read, or is the next to go; or NULL. */
struct lt_idle_decoder *lt_idle_recycle(struct lt_source *source,
					void (*kind)(struct lt_idle_decoder *decoder));
void lt_idle_put(struct lt_source *source, struct lt_idle_decoder *decoder);

#endif
