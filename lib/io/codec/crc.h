/* SPDX-License-Identifier: MIT */
/* CRC-32 as in ZIP, computed over pieces in any order. */
#ifndef LT_IO_CRC_H
#define LT_IO_CRC_H

#include <lazytensor/base.h>

/* A range whose bytes can be checked once all of them have been read. */
struct lt_crc_range {
	uint64_t offset, length; /* in the source */
	uint64_t end; /* of the checksummed member, which has a header and may have a trailer */
	uint32_t expected; /* the XOR of the range's terms */
};

uint32_t lt_crc32(uint32_t crc, const void *data, size_t len);

/* The CRC of a whole is the XOR of its pieces' terms. @after bytes follow this piece. */
uint32_t lt_crc_term(const void *data, size_t len, uint64_t after);

int lt_crc_mismatch(struct lt_error *err);
/* For a stored member, which a program can also have written to through a mapping. */
int lt_crc_mismatch_stored(struct lt_error *err);

#endif
