/* SPDX-License-Identifier: MIT */
/* One chunk of an .ltz file: words as byte planes, each stored or coded. See lazytensor-ltz(5). */
#ifndef LT_IO_PLANES_H
#define LT_IO_PLANES_H

#include <lazytensor/base.h>
#include <sys/types.h>
#include <zstd.h>

#include "base/util.h"

#define LT_LTZ_CHUNK (256 * KiB)

/* What a chunk is known to hold, which decides how it is packed. */
struct lt_content {
	uint8_t width; /* of a word: 1, 2, 4 or 8 */
	bool real; /* floating point, in which little repeats but exponents are skewed */
	bool wide_exponent; /* of eight bits, after the sign */
};

/* How a chunk was packed. */
struct lt_method {
	uint8_t width;
	uint8_t rotated; /* the sign has moved to the bottom, after adding @bias */
	uint8_t bias;
	uint8_t coded; /* a bit for each plane that is a zstd frame */
};

struct lt_packer {
	ZSTD_CCtx *zstd; /* comes on first use */
	char planes[LT_LTZ_CHUNK], trial[LT_LTZ_CHUNK];
};

struct lt_unpacker {
	ZSTD_DCtx *zstd; /* comes on first use */
	char stored[LT_LTZ_CHUNK], planes[LT_LTZ_CHUNK];
};

bool lt_method_valid(struct lt_method method);

/* Writes at most @size bytes. Returns how many, or -ENOMEM. */
ssize_t lt_planes_pack(struct lt_packer *p, struct lt_method *method, char *out, const char *in,
		       size_t size, struct lt_content content);
/* From the @length bytes in u->stored. Returns 0, -EBADMSG or -ENOMEM. */
int lt_planes_unpack(struct lt_unpacker *u, struct lt_method method, char *out, size_t size,
		     size_t length);

#endif
