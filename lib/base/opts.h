/* SPDX-License-Identifier: MIT */
/* Options structs, which start with their own size. */
#ifndef LT_BASE_OPTS_H
#define LT_BASE_OPTS_H

#include <lazytensor/base.h>

/* Copies the caller's struct, NULL or of any age, into one of this build's size. */
int lt_opts_copy(void *ours, size_t size, const void *user, struct lt_error *err);

/* Fills in as much of the caller's struct as its size field says there is. */
int lt_opts_return(void *user, const void *ours, size_t size, struct lt_error *err);

int lt_flags_check(uint64_t flags, uint64_t known, struct lt_error *err);

#endif
