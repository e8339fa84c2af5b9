/* SPDX-License-Identifier: MIT */
/* Scans that also summarise, for statistics. */
#ifndef LT_LOAD_SCAN_H
#define LT_LOAD_SCAN_H

#include <lazytensor/scan.h>

#include "compute/summary.h"

/* As lt_scan_start() with valid options. The tensors are lazy, and hold real numbers. */
int lt_scan_summaries(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_scan_opts *opts, bool histogram, struct lt_error *err);
/* Of the span that lt_scan_next() has just lent. */
const struct lt_summary *lt_scan_summary(const struct lt_scan *scan);

#endif
