/* SPDX-License-Identifier: MIT */
/* Decoders between reads. A context keeps a few, so that a read can go on where one ended. */
#ifndef LT_IO_SPARE_H
#define LT_IO_SPARE_H

#include "io/source.h"

struct lt_spare {
	TAILQ_ENTRY(lt_spare) link;
	void (*free)(struct lt_spare *spare); /* also tells the kinds apart */
	const struct lt_source *source; /* not counted: freeing it drops its spares */
	uint64_t from, to; /* the offsets of the reads that it would help */
};

/* Lets a new source keep spares. */
int lt_spares_join(struct lt_source *source, struct lt_error *err);
void lt_spares_drop(struct lt_source *source);

/* The one that is closest before @offset, or NULL. */
struct lt_spare *lt_spare_take(struct lt_source *source, uint64_t offset);
/* Any source's of the @kind that helps nobody, or that would be the next to go; or NULL. */
struct lt_spare *lt_spare_reuse(struct lt_source *source, void (*kind)(struct lt_spare *spare));
void lt_spare_put(struct lt_source *source, struct lt_spare *spare);

#endif
