/* SPDX-License-Identifier: MIT */
/* A compressed range of one source, as another source. */
#ifndef LT_IO_DECOMPRESS_H
#define LT_IO_DECOMPRESS_H

#include "io/codec/codec.h"
#include "io/codec/crc.h"
#include "io/source.h"

/* Only for a whole file, which is then decoded once to find out. */
#define LT_SIZE_UNKNOWN UINT64_MAX

struct lt_compressed {
	const struct lt_codec *codec;
	uint64_t offset, length; /* in the parent */
	uint64_t size; /* once decoded */
	uint32_t crc; /* of the decoded bytes */
	bool shared; /* it can hold many tensors, which continue with each other's decoder */
	bool whole; /* it is a file of its own, and has no CRC */
	bool has_checksums; /* if so, the codec has put its own in it */
};

int lt_decompress_open(struct lt_source **out, struct lt_source *parent,
		       const struct lt_compressed *data, struct lt_error *err);

/*
 * Set while a whole file is being opened, when only one thread reads it. It bounds how often a
 * parser that the file sends back and forth can have it decoded. @source may be NULL.
 */
void lt_decompress_limit_passes(struct lt_source *source, bool on);

/*
 * Has the check at the end of shared data cover the CRCs of whole members of an archive in it too.
 * Call it at most once, while the file is being opened. It takes over @ranges, from malloc().
 */
void lt_decompress_check_ranges(struct lt_source *source, struct lt_crc_range *ranges,
				size_t count);

#endif
