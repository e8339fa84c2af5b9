// SPDX-License-Identifier: MIT
/* The same byte of every word is coded apart, as the bytes of a float differ much in entropy. */
#define ZSTD_STATIC_LINKING_ONLY /* for the number of one parameter, which only affects sizes */
#include "io/codec/planes.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd_errors.h>

#define BIASES 8
#define BIAS_STEP (128 / BIASES)
#define BIAS_SAMPLES 16384

bool lt_method_valid(struct lt_method m)
{
	if (m.width != 1 && m.width != 2 && m.width != 4 && m.width != 8)
		return false;
	return m.rotated <= (m.width > 1) && (m.rotated || !m.bias) && !(m.coded >> m.width);
}

static int ascending(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The bits that a Huffman code takes, which is the sum of its tree's inner nodes. */
static uint64_t huffman_bits(uint32_t *counts, size_t n)
{
	uint32_t inner[256];
	size_t leaf = 0, taken = 0;
	uint64_t bits = 0;

	qsort(counts, n, sizeof(*counts), ascending);
	for (size_t made = 0; made + 1 < n; bits += inner[made++]) {
		inner[made] = 0;
		for (int child = 0; child < 2; child++)
			inner[made] += taken == made || (leaf < n && counts[leaf] <= inner[taken]) ?
					       counts[leaf++] :
					       inner[taken++];
	}
	return bits;
}

/*
 * Codes of whole bits fit some distributions better than others. Adding to the mantissas carries
 * some values into the next exponent, and so gives a choice of distributions.
 */
static uint8_t choose_bias(const char *in, size_t n, size_t width)
{
	uint32_t fine[256 * BIASES] = { 0 }, counts[256];
	uint64_t least = UINT64_MAX;
	uint8_t best = 0;

	for (size_t i = 0; i < n; i += n / BIAS_SAMPLES | 1)
		fine[(lt_le16(in + (i + 1) * width - 2) & 0x7fff) / BIAS_STEP]++;
	for (size_t shift = 0; shift < BIASES; shift++) {
		size_t used = 0;
		uint64_t bits;

		for (size_t exponent = 0; exponent < 256; exponent++) {
			counts[used] = 0;
			for (size_t i = 0; i < BIASES; i++)
				counts[used] +=
					fine[(exponent * BIASES + i - shift) % ARRAY_SIZE(fine)];
			used += !!counts[used];
		}
		bits = huffman_bits(counts, used);
		best = bits < least ? (uint8_t)(shift * BIAS_STEP) : best;
		least = lt_min(bits, least);
	}
	return best;
}

/* Returns the frame's size, 0 if over @room, or -ENOMEM. A @level of 0 is Huffman alone. */
static ssize_t code(ZSTD_CCtx *zstd, char *out, size_t room, const char *in, size_t n, int level)
{
	size_t size;

	ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, 0);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level ? level : ZSTD_minCLevel());
	if (!level)
		ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, 1);
	size = ZSTD_compress2(zstd, out, room, in, n);
	if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
		return -ENOMEM;
	return ZSTD_isError(size) ? 0 : (ssize_t)size;
}

/*
 * Chance matches among exponents cost more than they save. So floats are searched for repeats only
 * in their lowest plane, which is otherwise noise, and in the rest if that has any. Returns as
 * code().
 */
static ssize_t code_plane(struct lt_packer *p, char *out, const char *plane, size_t n, bool real,
			  bool search)
{
	size_t room = n - n / 64 - 1; /* a smaller gain is not worth decoding */
	ssize_t other, size = code(p->zstd, out, room, plane, n, !real ? 3 : search);

	if (!real || !search || size <= 0)
		return size;
	other = code(p->zstd, p->trial, room, plane, n, 0);
	if (other > 0 && other < size)
		memcpy(out, p->trial, (size_t)other);
	return other && other < size ? other : size;
}

ssize_t lt_planes_pack(struct lt_packer *p, struct lt_method *m, char *out, const char *in,
		       size_t size, struct lt_content content)
{
	size_t n = size / content.width, tail = size % content.width;
	const char *planes = content.width == 1 ? in : p->unpacker.planes;
	char *end = out;
	int ret;

	if (!p->zstd && !(p->zstd = ZSTD_createCCtx()))
		return -ENOMEM;
	*m = (struct lt_method){ .width = content.width,
				 .rotated = content.real && content.width > 1 };
	if (content.wide_exponent && n >= BIAS_SAMPLES)
		m->bias = choose_bias(in, n, m->width);
	if (m->width > 1)
		LT_VARIANT_FOR(p->unpacker.isa, lt_split)((uint8_t *)p->unpacker.planes, in, n, *m);

	for (unsigned int j = 0; n && j < m->width; j++, planes += n) {
		ssize_t coded = code_plane(p, end, planes, n, content.real, !j || m->coded & 1);

		if (coded < 0)
			return coded;
		m->coded |= (uint8_t)(!!coded << j);
		end = coded ? end + coded : mempcpy(end, planes, n);
	}
	end = mempcpy(end, in + size - tail, tail);

	/* The checksum is of what is stored, and the original may be about to be deleted. */
	ret = lt_planes_unpack(&p->unpacker, *m, p->trial, size, out, (size_t)(end - out));
	if (ret == -ENOMEM)
		return ret;
	return ret || memcmp(p->trial, in, size) != 0 ? -EIO : end - out;
}

int lt_planes_unpack(struct lt_unpacker *u, struct lt_method m, char *out, size_t size,
		     const char *stored, size_t length)
{
	size_t n = size / m.width, tail = size % m.width, at = 0;
	char *decoded = m.width == 1 ? out : u->planes;
	const uint8_t *planes[8];

	if (m.coded && !u->zstd && !(u->zstd = ZSTD_createDCtx()))
		return -ENOMEM;
	for (unsigned int j = 0; j < m.width; j++) {
		bool coded = m.coded >> j & 1;
		size_t taken = coded ? ZSTD_findFrameCompressedSize(stored + at, length - at) : n;

		if (ZSTD_isError(taken) || taken > length - at ||
		    (coded && ZSTD_decompressDCtx(u->zstd, decoded, n, stored + at, taken) != n))
			return -EBADMSG;
		planes[j] = (const uint8_t *)(coded ? decoded : stored + at);
		decoded += coded ? n : 0;
		at += taken;
	}
	if (length - at != tail)
		return -EBADMSG;
	memcpy(out + size - tail, stored + at, tail);
	if (m.width > 1)
		LT_VARIANT_FOR(u->isa, lt_merge)(out, planes, n, m);
	else if (!m.coded)
		memcpy(out, stored, n);
	return 0;
}
