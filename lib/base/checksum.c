// SPDX-License-Identifier: MIT
/* xxHash's code, for one instruction set. Its static library makes no choice at run time. */
#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"

uint64_t LT_VARIANT(lt_checksum)(const struct iovec *iov, size_t skip, size_t len)
{
	XXH3_state_t state;

	if (iov->iov_len - skip >= len)
		return XXH3_64bits((char *)iov->iov_base + skip, len);
	XXH3_64bits_reset(&state);
	for (size_t part; len; len -= part, iov++, skip = 0) {
		part = lt_min(iov->iov_len - skip, len);
		XXH3_64bits_update(&state, (char *)iov->iov_base + skip, part);
	}
	return XXH3_64bits_digest(&state);
}
