/* SPDX-License-Identifier: MIT */
/* The content of a checksum file, which lazytensor-ltsum(5) specifies. */
#ifndef LT_IO_SUMS_H
#define LT_IO_SUMS_H

#include "io/source.h"

/* The largest block, which all files of over 2 MiB have. */
#define LT_SUM_BLOCK (64 * KiB)
/* Up to this size, blocks still grow with a file. */
#define LT_SUM_SMALL_FILE (2 * MiB)
/* The start of a growing file, which each commit replaces: one sector. */
#define LT_GROWING_HEAD 512

/* Start it zeroed. */
struct lt_sums {
	uint64_t size; /* of what they cover */
	uint32_t block;
	bool growing; /* an appender may add to the file */
	bool marks_end; /* and what it adds comes before an end mark */
	bool hashes_only; /* it is of version 1, which has no sketches */
	bool journalled; /* it is sealed as version 3, for an appender to add records to */
	char *image; /* as in the checksum file */
	size_t room;
};

void lt_sums_destroy(struct lt_sums *sums);
/* Reads those of @data from @file. Only a failure leaves sums->journalled set. */
int lt_sums_read(struct lt_sums *sums, struct lt_source *file, struct lt_source *data,
		 struct lt_error *err);
/* The last field of an image that was read or sealed: a checksum of all the rest. */
uint64_t lt_sums_digest(const struct lt_sums *sums);

/* Of the block at @offset. */
char *lt_sums_entry(const struct lt_sums *sums, uint64_t offset);
uint64_t lt_sums_sketch(const struct lt_sums *sums, uint64_t offset);

/* Blocks keep their sums, unless the new size calls for another size of block. */
int lt_sums_resize(struct lt_sums *sums, uint64_t size, struct lt_error *err);
/* Sums the blocks of a range, which starts at one and ends at one or at the file's end. */
void lt_sums_fill(struct lt_sums *sums, const char *data, size_t len, uint64_t offset);
/* Takes those of a range of whole blocks from the start of @part, whose blocks are as large. */
void lt_sums_insert(struct lt_sums *sums, const struct lt_sums *part, uint64_t offset,
		    uint64_t len);
/* Completes the image, which stays the caller's. */
struct lt_str lt_sums_seal(struct lt_sums *sums);

/*
 * The offset of the first block from @offset to @end that does not match, or else @end. The range
 * is as for lt_sums_fill(), and @iov holds at least that.
 */
uint64_t lt_sums_match(const struct lt_sums *sums, const struct iovec *iov, uint64_t offset,
		       uint64_t end);

#endif
