/* SPDX-License-Identifier: MIT */
/* A compressed range of one source, as another source. */
#ifndef LT_IO_STREAM_H
#define LT_IO_STREAM_H

#include "io/codec.h"
#include "io/source.h"

struct lt_packed {
	const struct lt_codec *codec;
	uint64_t offset, length; /* in the parent */
	uint64_t size; /* once decoded */
	uint32_t crc; /* of the decoded bytes */
};

int lt_stream_new(struct lt_source **out, struct lt_source *parent, const struct lt_packed *packed,
		  struct lt_error *err);

#endif
