/* SPDX-License-Identifier: MIT */
/*
 * A derived source computes its bytes from ranges of its inputs. A tensor that is made of several
 * stored ones is a lazy tensor on such a source, so views, scans, saves and batches need no more.
 * A kind of it gives two functions: ops.needs, and make.
 */
#ifndef LT_IO_DERIVED_H
#define LT_IO_DERIVED_H

#include "io/source.h"

struct lt_derived_ops {
	/* With lt_derived_readv() as readv. needs keeps its ranges small: they are read whole. */
	struct lt_source_ops ops;
	/* Makes a range that needs has not shortened. @in has the bytes of each that it named. */
	int (*make)(struct lt_source *source, char *out, uint64_t offset, uint64_t length,
		    const char *const *in, struct lt_error *err);
};

int lt_derived_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		     struct lt_error *err);

#endif
