// SPDX-License-Identifier: MIT
/* Choosing the read engine. */
#include "io/local/engine.h"

#include <stdio.h>

#include "base/error.h"

#ifndef HAVE_LIBURING
int lt_uring_engine_new(struct lt_io_engine **out, unsigned int depth, struct lt_error *err)
{
	return lt_fail(err, -ENOTSUP, "io_uring is unavailable: built without liburing");
}
#endif

static int make_engine(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_error why = { .message = "asked for" };
	struct lt_io_engine *engine;
	int ret = -ENOTSUP;

	if (opts->engine != LT_ENGINE_THREADS)
		ret = lt_uring_engine_new(&engine, opts->io_depth, &why);
	if (ret && opts->engine == LT_ENGINE_URING)
		return lt_fail(err, ret, "%s", why.message);
	if (!ret && opts->engine == LT_ENGINE_AUTO)
		strcpy(why.message, "io_uring works here");
	if (ret && (ret = lt_thread_engine_new(&engine, opts->io_depth, err)))
		return ret;

	snprintf(engine->reason, sizeof(engine->reason), "%.*s", (int)sizeof(engine->reason) - 1,
		 why.message);
	*out = engine;
	return 0;
}

static void free_engine(void *part)
{
	struct lt_io_engine *engine = part;

	engine->free(engine);
}

int lt_context_io_engine(struct lt_io_engine **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_ENGINE, make_engine, free_engine, false };

	return lt_context_part((void **)out, ctx, &type, err);
}

static int make_threads(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	return lt_thread_engine_new((struct lt_io_engine **)out, opts->io_depth, err);
}

int lt_context_buffered_engine(struct lt_io_engine **out, struct lt_context *ctx,
			       struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_BUFFERED_ENGINE, make_threads,
						  free_engine, false };

	return lt_context_part((void **)out, ctx, &type, err);
}

int lt_context_engine(struct lt_context *ctx, const char **reason, struct lt_error *err)
{
	struct lt_io_engine *engine;
	int ret = lt_context_io_engine(&engine, lt_context_or_default(ctx), err);

	if (ret)
		return ret;
	if (reason)
		*reason = engine->reason;
	return (int)engine->kind;
}
