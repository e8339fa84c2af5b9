// SPDX-License-Identifier: MIT
/* The start and the end of a public call that opens files. */
#include "catalog/call.h"

#include "base/error.h"
#include "base/monitor.h"
#include "base/opts.h"

#define KNOWN_FLAGS (LT_FILE_NO_VERIFY | LT_FILE_SAFETENSORS_ONLY | LT_FILE_LIST_TIES)

int lt_open_call_begin(struct lt_open_call *call, const struct lt_file_opts *user,
		       struct lt_error *err)
{
	struct lt_file_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags, KNOWN_FLAGS, err);
	if (ret)
		return ret;
	*call = (struct lt_open_call){
		.opts = opts,
		.opener = { .ctx = opts.context,
			    .unchecked = opts.flags & LT_FILE_NO_VERIFY,
			    .listings = &call->listings },
		.token = { .timeout_ms = opts.timeout_ms,
			   .report = opts.progress,
			   .report_arg = opts.progress_arg,
			   .progress.size = sizeof(struct lt_progress),
			   .started = opts.timeout_ms ? lt_now() : 0 },
	};
	call->outer_token = lt_cancel_enter(&call->token);
	return 0;
}

void lt_open_call_end(struct lt_open_call *call)
{
	lt_cancel_enter(call->outer_token);
	lt_listings_destroy(&call->listings);
}

int lt_open_call_result(int ret, const char *name, struct lt_error *err)
{
	int stopped = lt_cancel_check(err);

	return stopped ? lt_fail_in(err, stopped, "%s", name) : ret;
}
