// SPDX-License-Identifier: MIT
/* Making a context. A read engine or a disk cache that cannot be had fails it at once. */
#include "base/context.h"

#include "io/disk-cache.h"
#include "io/remote/s3.h"

int lt_context_new(struct lt_context **out, const struct lt_context_opts *opts,
		   struct lt_error *err)
{
	struct lt_context *ctx;
	int ret = lt_context_alloc(&ctx, opts, err);

	if (ret)
		return ret;
	ret = lt_cached_adopt_opts(&ctx->opts, err);
	if (!ret && ctx->opts.engine == LT_ENGINE_URING)
		ret = lt_context_engine(ctx, NULL, err);
	if (ret >= 0)
		ret = lt_s3_adopt_options(ctx, err);
	if (ret) {
		lt_context_unref(ctx);
		return ret;
	}
	*out = ctx;
	return 0;
}
