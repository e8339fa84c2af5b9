/* SPDX-License-Identifier: MIT */
/* A context owns the threads, the read engine, staging memory and open descriptors. */
#ifndef LAZYTENSOR_CONTEXT_H
#define LAZYTENSOR_CONTEXT_H

#include <lazytensor/device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_context;

enum lt_engine {
	LT_ENGINE_AUTO, /* io_uring where the kernel allows it, otherwise threads */
	LT_ENGINE_URING,
	LT_ENGINE_THREADS,
};

/** The CPU's instruction sets that kernels are built for. All give the same results. */
enum lt_isa {
	LT_ISA_AUTO, /* the best that this CPU has */
	LT_ISA_PORTABLE,
	LT_ISA_AVX2,
	LT_ISA_AVX512,
};

/** Keys for S3. If access_key_id is NULL, requests are not signed. */
struct lt_s3_credentials {
	size_t size; /* set by the library */
	const char *access_key_id, *secret_access_key;
	const char *session_token; /* or NULL */
	int64_t expires; /* in seconds since 1970, or 0 if that is not known */
};

/**
 * Fills in @p out, whose strings must last until the next call. It is called on a thread of the
 * library's, one call at a time: on first use, before the keys expire, and when they are refused.
 * @return 0, or a negative errno value, with a message in @p err if there is one.
 */
typedef int lt_s3_credentials_fn(struct lt_s3_credentials *out, void *arg, struct lt_error *err);

struct lt_context_opts {
	size_t size;
	uint64_t staging_bytes; /* default 256 MiB */
	enum lt_engine engine;
	/* The workers that decode and compute. Default: the usable CPUs, at most 32. */
	uint32_t threads;
	uint32_t io_depth; /* how many disk reads to keep in flight; default 16 */
	uint32_t max_open_files; /* default: an eighth of RLIMIT_NOFILE, at most 1024 */
	enum lt_isa isa;
	uint32_t reserved; /* 0 */
	uint64_t chunk_bytes; /* the most that a load reads or copies at a time; default 4 MiB */
	/*
	 * A folder that keeps up to disk_cache_bytes of what is read from URLs, for all of this
	 * user's processes. Default: LAZYTENSOR_CACHE_DIR and LAZYTENSOR_CACHE_SIZE, or none.
	 */
	const char *disk_cache;
	uint64_t disk_cache_bytes;
	/* For s3:// names. Each overrides the environment and the shared files, and is copied. */
	const char *s3_endpoint, *s3_region, *s3_profile;
	lt_s3_credentials_fn *s3_credentials;
	void *s3_arg;
	/* Frees s3_arg, on any thread. It is not called if lt_context_new() fails. */
	lt_release_fn *s3_release;
};

/**
 * Make a context. Threads and memory come on first use. Wherever a call takes a context, NULL
 * stands for a default one. A context is safe from any thread, and still works in a forked child.
 * @return 0, -EINVAL, -ENOMEM; -ENOTSUP if the engine or instruction set is unavailable; or -EIO or
 * -EPERM if the disk cache cannot be used.
 */
int lt_context_new(struct lt_context **out, const struct lt_context_opts *opts,
		   struct lt_error *err);
struct lt_context *lt_context_ref(struct lt_context *ctx);
/** Drop a reference. Files, mappings and loads hold their own. */
void lt_context_unref(struct lt_context *ctx);

/**
 * Do now what the first load onto @p device would: start the threads and the read engine, and for
 * a GPU, pin staging, make a stream and load the kernels.
 * @return 0, -EINVAL, -ENODEV, -ENOMEM or -EIO.
 */
int lt_context_prepare(struct lt_context *ctx, struct lt_device device, struct lt_error *err);

/**
 * Start the read engine if need be, and tell which it is. @p reason, if given, receives a sentence
 * on why, which lives as long as the context.
 * @return LT_ENGINE_URING, LT_ENGINE_THREADS or a negative errno value.
 */
int lt_context_engine(struct lt_context *ctx, const char **reason, struct lt_error *err);

/** The instruction set in use, which is never LT_ISA_AUTO. */
enum lt_isa lt_context_isa(struct lt_context *ctx);
/** How many workers the context has, which by default follows the CPUs and their quota. */
uint32_t lt_context_threads(struct lt_context *ctx);

/** The machine's memory in bytes, or its control group's limit if less. Safe from any thread. */
uint64_t lt_memory_limit(void);
/**
 * The bytes that can be allocated now without swapping, and without passing the control group's
 * limit. Cache that the kernel can reclaim counts as free. Safe from any thread.
 */
uint64_t lt_memory_available(void);
/** How many CPUs the calling thread may run on. Safe from any thread. */
uint32_t lt_cpu_count(void);
/** How many CPUs' worth of time the control group allows, or INFINITY. Safe from any thread. */
double lt_cpu_quota(void);

#ifdef __cplusplus
}
#endif

#endif
