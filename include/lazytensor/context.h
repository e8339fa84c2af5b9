/* SPDX-License-Identifier: MIT */
/* A context owns the threads, the read engine, staging memory and open descriptors. */
#ifndef LAZYTENSOR_CONTEXT_H
#define LAZYTENSOR_CONTEXT_H

#include <lazytensor/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_context;

enum lt_engine {
	LT_ENGINE_AUTO, /* io_uring where the kernel allows it, otherwise threads */
	LT_ENGINE_URING,
	LT_ENGINE_THREADS,
};

struct lt_context_opts {
	size_t size;
	uint64_t staging_bytes; /* default 256 MiB */
	enum lt_engine engine;
	uint32_t threads; /* that copy and decode; default: the usable CPUs, at most 32 */
	uint32_t io_depth; /* how many disk reads to keep in flight; default 16 */
	uint32_t max_open_files; /* default: an eighth of RLIMIT_NOFILE, at most 1024 */
};

/**
 * Make a context. Threads and memory come on first use. Wherever a call takes a context, NULL
 * stands for a default one. A context is safe from any thread, and works on in a forked child.
 * @return 0, -EINVAL, -ENOMEM, or -ENOTSUP if LT_ENGINE_URING was asked for and is unavailable.
 */
int lt_context_new(struct lt_context **out, const struct lt_context_opts *opts,
		   struct lt_error *err);
struct lt_context *lt_context_ref(struct lt_context *ctx);
/** Drop a reference. Files, mappings and loads hold their own. */
void lt_context_unref(struct lt_context *ctx);

/**
 * Start the read engine if need be, and tell which it is. @p reason, if given, receives a sentence
 * on why, which lives as long as the context.
 * @return LT_ENGINE_URING, LT_ENGINE_THREADS or a negative errno value.
 */
int lt_context_engine(struct lt_context *ctx, const char **reason, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
