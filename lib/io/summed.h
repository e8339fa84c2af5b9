/* SPDX-License-Identifier: MIT */
/* A file with checksums, as a source whose every read is checked. */
#ifndef LT_IO_SUMMED_H
#define LT_IO_SUMMED_H

#include "io/disk.h"
#include "io/sums.h"

struct lt_summed {
	struct lt_source source;
	struct lt_sums sums;
	char *sums_path;
	bool modified_since; /* by the clock, the file is no older than its checksums */
	char *head; /* of a growing file: the blocks that commits replace, as they were at the open
		     */
	size_t head_size;
	atomic_int verdict; /* on the first mismatch: -EBADMSG or -ESTALE */
	_Atomic uint64_t bad_end; /* of the last block that did not match */
};

/*
 * Stacks the checksums in @file on @disk, which nobody else uses yet. Sets *@growing if an appender
 * could be the cause of a failure. Messages leave naming @disk to the caller.
 */
int lt_summed_new(struct lt_source **out, struct lt_disk *disk, struct lt_disk *file, bool *growing,
		  struct lt_error *err);

/* NULL if @source is of another kind. */
struct lt_summed *lt_source_summed(struct lt_source *source);

/* The same bytes at the same offsets, with no checksum file checked. */
static inline struct lt_source *lt_source_unchecked(struct lt_source *source)
{
	return lt_source_summed(source) ? source->parent : source;
}

/* The file that has the source's bytes as they are, or NULL. Reading that checks nothing. */
static inline struct lt_disk *lt_source_stored(struct lt_source *source)
{
	return lt_source_disk(lt_source_unchecked(source));
}

#endif
