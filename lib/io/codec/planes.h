/* SPDX-License-Identifier: MIT */
/* One chunk of an .ltz file: words as byte planes, each stored or coded. See lazytensor-ltz(5). */
#ifndef LT_IO_PLANES_H
#define LT_IO_PLANES_H

#include <sys/types.h>
#include <zstd.h>

#include "base/util.h"
#include "base/variant.h"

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

/* One thread's buffers. Start it with @isa, and no contexts: those come on first use. */
struct lt_unpacker {
	enum lt_isa isa;
	ZSTD_DCtx *zstd;
	char planes[LT_LTZ_CHUNK];
};

struct lt_packer {
	struct lt_unpacker unpacker;
	ZSTD_CCtx *zstd;
	char trial[LT_LTZ_CHUNK];
};

bool lt_method_valid(struct lt_method method);

/* Writes at most @size bytes. Returns how many, -ENOMEM, or -EIO if they do not unpack to @in. */
ssize_t lt_planes_pack(struct lt_packer *p, struct lt_method *method, char *out, const char *in,
		       size_t size, struct lt_content content);
/* Returns 0, -EBADMSG or -ENOMEM. */
int lt_planes_unpack(struct lt_unpacker *u, struct lt_method method, char *out, size_t size,
		     const char *stored, size_t length);

/* planes-simd.c: @n words of 2, 4 or 8 bytes, to planes that lie end to end, and back. */
typedef void lt_split_fn(uint8_t *planes, const char *words, size_t n, struct lt_method m);
typedef void lt_merge_fn(char *words, const uint8_t *const *planes, size_t n, struct lt_method m);

lt_split_fn LT_VARIANTS(lt_split);
lt_merge_fn LT_VARIANTS(lt_merge);

#endif
