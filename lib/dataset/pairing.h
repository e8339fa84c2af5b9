/* SPDX-License-Identifier: MIT */
/* Whether the files that patterns have matched line up with another column's rows in one way only.
 */
#ifndef LT_DATASET_PAIRING_H
#define LT_DATASET_PAIRING_H

#include "dataset/column.h"

/* Fails with -EINVAL, and says how to settle it. */
int lt_pairing_check(const struct lt_column *a, const struct lt_column *b, struct lt_error *err);

#endif
