// SPDX-License-Identifier: MIT
/* Checks a context's options, fills in their defaults, and makes its parts on first use. */
#include "base/context.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"

#define THREADS_MAX 1024
#define STAGING_MIN (16 * MiB)
#define STAGING_DEFAULT (256 * MiB)
#define CHUNK_MAX (STAGING_DEFAULT / 4)

static struct lt_context default_context;

const char *lt_version(void)
{
	return PACKAGE_VERSION;
}

static enum lt_isa best_isa(void)
{
#ifdef __x86_64__
	/* Every CPU with these two has F16C too, which not every compiler can ask about. */
	if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
		return LT_ISA_PORTABLE;
	if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
	    !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
		return LT_ISA_AVX2;
	return LT_ISA_AVX512;
#else
	return LT_ISA_PORTABLE;
#endif
}

static void init(struct lt_context *ctx)
{
	struct lt_context_opts *opts = &ctx->opts;
	struct rlimit files = { 0 };

	atomic_init(&ctx->refs, 1);
	pthread_mutex_init(&ctx->lock, NULL);

	/* Past 32 threads, copies are bound by memory. Past the quota, all of them are paused. */
	if (!opts->threads)
		opts->threads =
			(uint32_t)fmin(fmax(ceil(lt_cpu_quota()), 1), fmin(lt_cpu_count(), 32));
	if (!opts->isa)
		opts->isa = best_isa();
	if (!opts->io_depth)
		opts->io_depth = 16;
	if (!opts->staging_bytes)
		opts->staging_bytes = STAGING_DEFAULT;
	if (!opts->chunk_bytes)
		opts->chunk_bytes = LT_CHUNK;
	if (!opts->max_open_files) {
		getrlimit(RLIMIT_NOFILE, &files);
		opts->max_open_files = lt_max(1, lt_min(files.rlim_cur / 8, 1024));
	}
}

static void init_default(void)
{
	init(&default_context);
}

struct lt_context *lt_context_or_default(struct lt_context *ctx)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (ctx)
		return ctx;
	pthread_once(&once, init_default);
	return &default_context;
}

int lt_context_alloc(struct lt_context **out, const struct lt_context_opts *user,
		     struct lt_error *err)
{
	struct lt_context_opts opts;
	struct lt_context *ctx;
	uint64_t least;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret)
		return ret;
	if (opts.engine > LT_ENGINE_THREADS)
		return lt_fail(err, -EINVAL, "there is no engine number %u", opts.engine);
	if (opts.isa > LT_ISA_AVX512)
		return lt_fail(err, -EINVAL, "there is no instruction set number %u", opts.isa);
	if (opts.isa > best_isa())
		return lt_fail(err, -ENOTSUP, "this CPU does not have %s",
			       opts.isa == LT_ISA_AVX2 ? "AVX2" : "AVX-512");
	if (opts.reserved)
		return lt_fail_reserved(err);
	if (opts.threads > THREADS_MAX || opts.io_depth > THREADS_MAX)
		return lt_fail(err, -EINVAL, "threads and io_depth can be at most %d", THREADS_MAX);
	if (opts.chunk_bytes % MiB || opts.chunk_bytes > CHUNK_MAX)
		return lt_fail(err, -EINVAL,
			       "chunk_bytes is %" PRIu64
			       ", and must be a multiple of 1 MiB, up to %" PRIu64 " MiB",
			       opts.chunk_bytes, CHUNK_MAX / MiB);
	least = lt_max(STAGING_MIN, 4 * opts.chunk_bytes);
	if (opts.staging_bytes && opts.staging_bytes < least)
		return lt_fail(err, -EINVAL,
			       "staging_bytes is %" PRIu64 ", and must be at least %" PRIu64 "%s",
			       opts.staging_bytes, least,
			       least > STAGING_MIN ? ", four times chunk_bytes" : "");

	ctx = calloc(1, sizeof(*ctx));
	if (!ctx)
		return lt_fail_nomem(err);
	ctx->opts = opts;
	init(ctx);
	*out = ctx;
	return 0;
}

enum lt_isa lt_context_isa(struct lt_context *ctx)
{
	return lt_context_or_default(ctx)->opts.isa;
}

uint32_t lt_context_threads(struct lt_context *ctx)
{
	return lt_context_or_default(ctx)->opts.threads;
}

struct lt_context *lt_context_ref(struct lt_context *ctx)
{
	if (ctx)
		lt_refs_get(&ctx->refs);
	return ctx;
}

static bool usable(const struct lt_part *part)
{
	return part->object && (part->type->survives_fork || part->generation == lt_generation());
}

void lt_context_unref(struct lt_context *ctx)
{
	if (!ctx || !lt_refs_put(&ctx->refs))
		return;
	for (struct lt_part *part = ctx->parts; part < ctx->parts + LT_PART_COUNT; part++)
		if (usable(part))
			part->type->free(part->object);
	pthread_mutex_destroy(&ctx->lock);
	free((char *)ctx->opts.disk_cache);
	free(ctx);
}

int lt_context_part(void **out, struct lt_context *ctx, const struct lt_part_type *type,
		    struct lt_error *err)
{
	struct lt_part *part = &ctx->parts[type->id];
	int ret = 0;

	lt_lock(&ctx->lock);
	if (!usable(part)) {
		*part = (struct lt_part){ .type = type, .generation = lt_generation() };
		ret = type->make(&part->object, &ctx->opts, err);
	}
	*out = part->object;
	lt_unlock(&ctx->lock);
	return ret;
}

static int make_pool(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	return lt_pool_new((struct lt_pool **)out, "lt-work", opts->threads, err);
}

static void free_pool(void *pool)
{
	lt_pool_free(pool);
}

int lt_context_pool(struct lt_pool **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_POOL, make_pool, free_pool, false };

	return lt_context_part((void **)out, ctx, &type, err);
}
