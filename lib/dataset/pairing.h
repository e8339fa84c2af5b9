/* SPDX-License-Identifier: MIT */
/* Whether files that patterns have matched pair with another column's in one way only. */
#ifndef LT_DATASET_PAIRING_H
#define LT_DATASET_PAIRING_H

#include "dataset/column.h"

/* Fails with -EINVAL, and says how to make the pairs unambiguous. */
int lt_pairing_check(const struct lt_column *a, const struct lt_column *b, struct lt_error *err);

#endif
