// SPDX-License-Identifier: MIT
/* Making a context. A read engine that is asked for, and cannot be had, fails it at once. */
#include "base/context.h"

int lt_context_new(struct lt_context **out, const struct lt_context_opts *opts,
		   struct lt_error *err)
{
	struct lt_context *ctx;
	int ret = lt_context_alloc(&ctx, opts, err);

	if (ret)
		return ret;
	if (ctx->opts.engine == LT_ENGINE_URING && (ret = lt_context_engine(ctx, NULL, err)) < 0) {
		lt_context_unref(ctx);
		return ret;
	}
	*out = ctx;
	return 0;
}
