/* SPDX-License-Identifier: MIT */
/* The library's own kinds of scan: for saves, and for statistics. */
#ifndef LT_LOAD_SCAN_H
#define LT_LOAD_SCAN_H

#include <lazytensor/scan.h>

#include "compute/summary.h"

/* As lt_scan_start() with valid options. Any scratch file lies @beside a name, which may be NULL.
 */
int lt_scan_start_beside(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
			 const struct lt_scan_opts *opts, const char *beside, struct lt_error *err);

/* As lt_scan_start() with valid options. The tensors are lazy, and hold real numbers. */
int lt_scan_summaries(struct lt_scan **out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_scan_opts *opts, bool histogram, struct lt_error *err);
/* Of the span that lt_scan_next() has just lent, which is not empty. Its data is not to be read. */
const struct lt_summary *lt_scan_summary(const struct lt_scan *scan);

#endif
