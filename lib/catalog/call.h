/* SPDX-License-Identifier: MIT */
/* One public call that opens files: its options, and what lasts only until it returns. */
#ifndef LT_CATALOG_CALL_H
#define LT_CATALOG_CALL_H

#include <lazytensor/file.h>

#include "io/cancel.h"
#include "io/names.h"

struct lt_open_call {
	struct lt_file_opts opts;
	struct lt_opener opener;
	struct lt_listings listings;
	struct lt_cancel token;
	struct lt_cancel *outer_token; /* that the thread had before */
};

/* Checks @opts and starts the timeout. On success, the same thread must end the call. */
int lt_open_call_begin(struct lt_open_call *call, const struct lt_file_opts *opts,
		       struct lt_error *err);
void lt_open_call_end(struct lt_open_call *call);

/*
 * Returns @ret, unless the call has timed out or been stopped. A request that was cut short can
 * look like an absent file, so no other result counts then.
 */
int lt_open_call_result(int ret, const char *name, struct lt_error *err);

/* Opens @source if there is one, and otherwise the path @name. Any thread of the call may. */
int lt_file_new(struct lt_file **out, const struct lt_open_call *call, struct lt_source *source,
		const char *name, struct lt_error *err);

const struct lt_table *lt_file_table(const struct lt_file *file);

#endif
