// SPDX-License-Identifier: MIT
/* CRC-32 by ISA-L, and the arithmetic that moves a piece's CRC to its place in a whole. */
#include "io/codec/crc.h"

#include <isa-l/crc.h>

#include "base/error.h"

/* Polynomials over GF(2), reflected: the top bit is the constant term. */
#define POLYNOMIAL 0xedb88320u
#define X_TO_THE(n) (0x80000000u >> (n))

static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1) {
		product ^= b & -(a >> 31);
		b = b >> 1 ^ (POLYNOMIAL & -(b & 1));
	}
	return product;
}

uint32_t lt_crc32(uint32_t crc, const void *data, size_t len)
{
	return len ? crc32_gzip_refl(crc, data, len) : crc;
}

uint32_t lt_crc_term(const void *data, size_t len, uint64_t after)
{
	uint32_t term = lt_crc32(0, data, len);

	/* Each byte that follows multiplies the piece by x^8. */
	for (uint32_t power = X_TO_THE(8); after; after >>= 1, power = multiply(power, power))
		if (after & 1)
			term = multiply(term, power);
	return term;
}

int lt_crc_mismatch(struct lt_error *err)
{
	return lt_fail(err, -EBADMSG,
		       "corrupt: the data does not match the archive's CRC-32 checksum");
}

int lt_crc_mismatch_stored(struct lt_error *err)
{
	return lt_fail(
		err, -EBADMSG,
		"corrupt: the data does not match the archive's CRC-32 checksum; either the file is damaged, so restore it, or it was changed in place, as through torch.load's MAP_SHARED, so read it unchecked (verify=False, --no-verify) and save it again");
}
