/* SPDX-License-Identifier: MIT */
/* XXH3-64, with the widest vector code that the CPU has. */
#ifndef LT_BASE_CHECKSUM_H
#define LT_BASE_CHECKSUM_H

#include <lazytensor/context.h>
#include <sys/uio.h>

/* Of @len bytes that start @skip into the first buffer. checksum.c is built once for each. */
typedef uint64_t lt_checksum_fn(const struct iovec *iov, size_t skip, size_t len);
lt_checksum_fn lt_checksum_portable, lt_checksum_avx2, lt_checksum_avx512;

static inline uint64_t lt_checksum_iov(const struct iovec *iov, size_t skip, size_t len)
{
#ifdef __x86_64__
	enum lt_isa isa = lt_context_isa(NULL);

	if (isa != LT_ISA_PORTABLE)
		return (isa == LT_ISA_AVX2 ? lt_checksum_avx2 : lt_checksum_avx512)(iov, skip, len);
#endif
	return lt_checksum_portable(iov, skip, len);
}

static inline uint64_t lt_checksum(const void *data, size_t len)
{
	return lt_checksum_iov(&(struct iovec){ (void *)data, len }, 0, len);
}

#endif
