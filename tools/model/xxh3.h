/* SPDX-License-Identifier: MIT */
/* XXH3's inner loop for each instruction set. Few builds of libxxhash choose one at run time. */
#ifndef TOOLS_MODEL_XXH3_H
#define TOOLS_MODEL_XXH3_H

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef void xxh3_update_fn(XXH3_state_t *state, const void *data, size_t size);
xxh3_update_fn xxh3_update, xxh3_update_avx2, xxh3_update_avx512;

#endif
