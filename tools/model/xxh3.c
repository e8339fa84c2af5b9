// SPDX-License-Identifier: MIT
/* Built once for each instruction set, under the name that XXH3_UPDATE gives. */
#include "model/xxh3.h"

#ifndef XXH3_UPDATE
#define XXH3_UPDATE xxh3_update
#endif

void XXH3_UPDATE(XXH3_state_t *state, const void *data, size_t size)
{
	XXH3_64bits_update(state, data, size);
}
