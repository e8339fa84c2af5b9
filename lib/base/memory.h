/* SPDX-License-Identifier: MIT */
/* How much memory this process may use. */
#ifndef LT_BASE_MEMORY_H
#define LT_BASE_MEMORY_H

#include <stdint.h>

/* The machine's, or less if a control group says so, as in containers and batch jobs. */
uint64_t lt_memory_limit(void);

#endif
