/* SPDX-License-Identifier: MIT */
/* A file with checksums, as a source whose every read is checked until it proves replaced. */
#ifndef LT_IO_SUMMED_H
#define LT_IO_SUMMED_H

#include "io/sums/replaced.h"

/*
 * The checksums start out as the file's. The first block that fails has the file judged, and if it
 * proves to be another program's they are set aside for good, and no read is checked any more.
 * There is no lock: threads that judge at the same time all come to the same verdict.
 */
struct lt_summed {
	struct lt_source source;
	struct lt_sums sums;
	char *sums_path;
	lt_extents_fn *extents; /* set by whoever reads its header, if it has one */
	/* Of a growing file: the blocks that commits replace, as they were at the open. */
	char *head;
	size_t head_size;
	bool binding; /* they are not to be set aside, whatever the file holds */
	atomic_int history; /* an enum lt_history, or -1 until it is needed */
	atomic_bool judged; /* as a whole */
	atomic_bool replaced; /* by another program, so that the checksums are set aside */
	_Atomic uint64_t bad_end; /* of the last block that did not match */
};

/*
 * Stacks the checksums in @sums on @file, which nobody else uses yet. Sets *@growing if an appender
 * could be the cause of a failure, and the file's unused_sums if a file of another size could.
 * Messages leave naming @file to the caller.
 */
int lt_summed_open(struct lt_source **out, struct lt_source *file, struct lt_source *sums,
		   bool *growing, struct lt_error *err);

/*
 * Makes a growing file that nobody else uses yet end at @size, so that the next appender can cut it
 * there. Fails with -EAGAIN if one just has.
 */
int lt_summed_shorten(struct lt_summed *s, uint64_t size, struct lt_error *err);

/* NULL if @source is of another kind. */
struct lt_summed *lt_source_summed(struct lt_source *source);

/* The one that @source is, or is stacked on; or NULL. */
struct lt_summed *lt_source_find_summed(struct lt_source *source);

/*
 * Finds out now what a mismatch would. Returns 1 if the checksums are the file's, and no read will
 * ever set them aside; 0 if not; or an error.
 */
int lt_summed_stands(struct lt_summed *s, struct lt_error *err);

/*
 * For whoever reads blocks unchecked once they have passed. If the file may have been written to
 * since *@writes_seen was set, checks again the blocks from @offset to @end whose bit is set.
 */
int lt_summed_recheck(struct lt_source *source, atomic_uint *writes_seen,
		      const atomic_uchar *passed, uint64_t offset, uint64_t end,
		      struct lt_error *err);

/* The checksum file that has been set aside for @source's file so far, or NULL. */
const char *lt_source_stale_sums(struct lt_source *source);

/*
 * A hash that stands for all the bytes that checked reads of @source can give, made from the
 * checksums of all its inputs. It is 0 if one of them has none.
 */
uint64_t lt_source_digest(struct lt_source *source);
/* Such a hash that needs no reads. It is 0 unless the checksums are known to be the file's. */
uint64_t lt_source_known_digest(struct lt_source *source);

/* Fails, for a file that is not of the size that its unused checksums cover. */
int lt_fail_other_size(const struct lt_source *file, struct lt_error *err);

/* The same bytes at the same offsets, with no checksum file checked. */
static inline struct lt_source *lt_source_unchecked(struct lt_source *source)
{
	return lt_source_summed(source) ? source->parent : source;
}

/* The file that has the source's bytes as they are, or NULL. Reading that checks nothing. */
static inline struct lt_source *lt_source_stored(struct lt_source *source)
{
	source = lt_source_unchecked(source);
	return lt_source_is_file(source) ? source : NULL;
}

#endif
