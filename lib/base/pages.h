/* SPDX-License-Identifier: MIT */
/* Large allocations, on transparent huge pages. */
#ifndef LT_BASE_PAGES_H
#define LT_BASE_PAGES_H

#include "base/util.h"

#define LT_HUGE_PAGE (2 * MiB)

size_t lt_page_size(void);

/* Untouched anonymous memory, aligned to a huge page if it spans one. NULL on failure. */
void *lt_pages_map(size_t size);
void lt_pages_unmap(void *pages, size_t size);

/* Faults a writable range in now, without changing it. Only ever a hint. */
void lt_pages_populate(void *start, size_t size);

/*
 * Faults whole pages in for reading, as MADV_POPULATE_READ does from Linux 5.14. False if one
 * cannot be read, which raises no SIGBUS, or if the system call is forbidden.
 */
bool lt_pages_touch(const void *start, size_t size);

/* Returns the whole pages within a range to the system. */
void lt_pages_discard(void *start, size_t size);

/* malloc() for tables that can run to megabytes, where faults would cost more than filling them. */
void *lt_malloc_huge(size_t size);

#endif
