/* SPDX-License-Identifier: MIT */
/*
 * Packs: neighbouring elements that one load or store moves. Callers pass constants for the dtypes
 * and counts, and a pack then stays in registers.
 */
#ifndef LT_COMPUTE_GPU_KERNELS_PACK_H
#define LT_COMPUTE_GPU_KERNELS_PACK_H

#include "compute/gpu/kernels/convert.h"
#include "compute/gpu/kernels/place.h"

struct __attribute__((aligned(LT_PACK_BYTES), may_alias)) lt_pack {
	uint32_t words[LT_PACK_BYTES / 4];
};

/* @bytes is 2, 4, 8 or 16, and @from is aligned to it. */
LT_ELEMENT struct lt_pack lt_pack_load(const char *from, size_t bytes)
{
	struct lt_pack pack = { { 0 } };
	uint64_t bits;

	if (bytes == LT_PACK_BYTES)
		return *(const struct lt_pack *)from;
	bits = bytes == 8 ? *(const lt_u64 *)from :
	       bytes == 4 ? *(const lt_u32 *)from :
			    *(const lt_u16 *)from;
	pack.words[0] = (uint32_t)bits;
	pack.words[1] = (uint32_t)(bits >> 32);
	return pack;
}

/* @bytes is 4, 8 or 16, and @to is aligned to it. */
LT_ELEMENT void lt_pack_store(char *to, struct lt_pack pack, size_t bytes)
{
	if (bytes == LT_PACK_BYTES)
		*(struct lt_pack *)to = pack;
	else if (bytes == 8)
		*(lt_u64 *)to = pack.words[0] | (uint64_t)pack.words[1] << 32;
	else
		*(lt_u32 *)to = pack.words[0];
}

/* The bits of element @j, of @size bytes. */
LT_ELEMENT uint64_t lt_pack_bits(const struct lt_pack *pack, size_t j, size_t size)
{
	if (size == 8)
		return pack->words[2 * j] | (uint64_t)pack->words[2 * j + 1] << 32;
	return pack->words[j * size / 4] >> j * size % 4 * 8 & UINT32_MAX >> (32 - 8 * size);
}

/* Sets them, where they are 0. */
LT_ELEMENT void lt_pack_set_bits(struct lt_pack *pack, size_t j, size_t size, uint64_t bits)
{
	pack->words[j * size / 4] |= (uint32_t)bits << j * size % 4 * 8;
	if (size == 8)
		pack->words[2 * j + 1] = (uint32_t)(bits >> 32);
}

/* The first @n elements, in their working type, by the element code. */
LT_ELEMENT void lt_pack_get(union lt_value *v, enum lt_dtype dtype, const struct lt_pack *pack,
			    size_t n)
{
	LT_EACH(j, n) {
		uint64_t bits = lt_pack_bits(pack, j, lt_size_in_pack(dtype));

		v[j] = lt_get(dtype, &bits, 0);
	}
}

LT_ELEMENT void lt_pack_put(struct lt_pack *pack, enum lt_dtype dtype, const union lt_value *v,
			    enum lt_dtype work, size_t n)
{
	memset(pack, 0, sizeof(*pack));
	LT_EACH(j, n) {
		uint64_t bits = 0;

		lt_put(dtype, &bits, 0, v[j], work);
		lt_pack_set_bits(pack, j, lt_size_in_pack(dtype), bits);
	}
}

/* As those two, with the GPU's own conversions. False if the element code could give other bits. */
LT_ELEMENT bool lt_pack_try_get(union lt_value *v, enum lt_dtype dtype, const struct lt_pack *pack,
				size_t n)
{
	bool same = true;

	if (!lt_decodes_pairs(dtype)) {
		lt_pack_get(v, dtype, pack, n);
		return true;
	}
	LT_EACH(j, n / 2) {
		float low, high;

		lt_decode_pair(&low, &high, dtype, (uint16_t)lt_pack_bits(pack, j, 2));
		same &= (low == low) & (high == high);
		v[2 * j].f32 = low;
		v[2 * j + 1].f32 = high;
	}
	return same;
}

LT_ELEMENT bool lt_pack_try_put(struct lt_pack *pack, enum lt_dtype dtype, const union lt_value *v,
				enum lt_dtype work, size_t n)
{
	float limit = lt_pair_limit(dtype);
	bool same = true;

	if (!lt_encodes_pairs(dtype)) {
		lt_pack_put(pack, dtype, v, work, n);
		return true;
	}
	memset(pack, 0, sizeof(*pack));
	LT_EACH(j, n / 2) {
		float low = lt_odd_float(v[2 * j], work), high = lt_odd_float(v[2 * j + 1], work);

		same &= fabs(low) <= limit;
		same &= fabs(high) <= limit;
		lt_pack_set_bits(pack, j, 2 * lt_size_in_pack(dtype),
				 lt_encode_pair(dtype, low, high));
	}
	return same;
}

#endif
