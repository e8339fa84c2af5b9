/* SPDX-License-Identifier: MIT */
/* XXH3-64, with the widest vector code that the CPU has. */
#ifndef LT_BASE_CHECKSUM_H
#define LT_BASE_CHECKSUM_H

#include <sys/uio.h>

#include "base/variant.h"

/* Of @len bytes that start @skip into the first buffer. */
typedef uint64_t lt_checksum_fn(const struct iovec *iov, size_t skip, size_t len);
lt_checksum_fn LT_VARIANTS(lt_checksum);

static inline uint64_t lt_checksum_iov(const struct iovec *iov, size_t skip, size_t len)
{
	enum lt_isa isa = lt_context_isa(NULL);

	return LT_VARIANT_FOR(isa, lt_checksum)(iov, skip, len);
}

static inline uint64_t lt_checksum(const void *data, size_t len)
{
	return lt_checksum_iov(&(struct iovec){ (void *)data, len }, 0, len);
}

#endif
