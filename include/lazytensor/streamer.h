/* SPDX-License-Identifier: MIT */
/* The weight streamer: groups of tensors that take turns in a fixed budget of memory. */
#ifndef LAZYTENSOR_STREAMER_H
#define LAZYTENSOR_STREAMER_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_streamer;

enum {
	LT_GROUP_RESIDENT = 1 << 0, /* once it has arrived, it stays */
	LT_GROUP_ON_DEMAND = 1 << 25, /* the default order leaves it out */
};

/** Tensors that arrive and leave together, such as a layer or an expert. */
struct lt_group {
	struct lt_tensor *const *tensors; /* any views, lazy or resident */
	size_t count;
	uint64_t flags; /* LT_GROUP_* */
	uint64_t reserved; /* 0 */
};

/**
 * Lets several of a group's tensors be joined into one as they are read. Each tensor either begins
 * a result, or is a box within the result that an earlier one began.
 */
struct lt_group_part {
	/* NULL to begin a result. Otherwise, the index where it starts in the last one begun. */
	const int64_t *start;
	enum lt_dtype dtype; /* of the result that it begins; zero leaves that to the options */
	uint32_t reserved; /* 0 */
};

enum {
	LT_STREAMER_MAP = 1 << 0, /* view the files in place; checksums are not checked */
	LT_STREAMER_PIN = 1 << 1, /* with LT_STREAMER_MAP, lock a group's pages until eviction */
	LT_STREAMER_KEEP_CACHED = 1 << 2, /* leave what is read in the page cache */
	LT_STREAMER_NO_VERIFY = 1 << 3, /* as LT_LOAD_NO_VERIFY */
	LT_STREAMER_ONCE = 1 << 4, /* read nothing ahead for a next pass */
	LT_STREAMER_SATURATE = 1 << 5, /* as LT_LOAD_SATURATE */
	LT_STREAMER_CACHE_IF_ROOM = 1 << 26, /* as KEEP_CACHED, if the host can hold the tensors */
	/* Align each result to 64 bytes, even if that costs a copy. */
	LT_STREAMER_ALIGNED = 1 << 27,
};

struct lt_streamer_opts {
	size_t size;
	struct lt_context *context; /* default: that of the first tensor from a file */
	struct lt_device device;
	void *stream; /* the CUstream that GPU or pinned tensors are used on; outlives them */
	uint64_t budget; /* in bytes; required */
	/*
	 * The order in which one pass uses the groups, as their numbers, which may repeat. Groups
	 * that it leaves out are read only when they are asked for.
	 */
	const size_t *order; /* NULL for each group in turn, unless LT_GROUP_ON_DEMAND */
	size_t order_count;
	uint64_t flags; /* LT_STREAMER_* */
	enum lt_dtype dtype; /* for float and quantised tensors */
	uint32_t reserved; /* 0 */
	/* NULL, or one for each tensor of each group, in turn. */
	const struct lt_group_part *parts;
	size_t demand_groups; /* how many on-demand groups to set room aside for; default 8 */
};

struct lt_streamer_stats {
	size_t size;
	uint64_t bytes_used, bytes_peak; /* of the budget, by groups that are here or arriving */
	uint64_t bytes_kept; /* of the budget, set aside for groups that stay from pass to pass */
	uint64_t bytes_loaded; /* of the tensors that have arrived, each time that they did */
	uint64_t acquires; /* that succeeded */
	uint64_t waits, wait_ns; /* acquires that found their group missing, and their time */
};

/**
 * Sort tensors into groups by the numbers in their names: first a group of the tensors whose names
 * have no number, then a group for each layer, and an on-demand group for each expert. The groups
 * borrow the tensors. The caller frees *@p out with free().
 * @return 0, -EINVAL or -ENOMEM.
 */
int lt_group_by_layer(struct lt_group **out, size_t *group_count, struct lt_tensor *const *tensors,
		      size_t count, struct lt_error *err);

/**
 * Start bringing in the first groups, and return at once. The arrays are copied, and the streamer
 * holds references to the tensors. All its calls but lt_streamer_free() are safe from any thread.
 * @return 0; -E2BIG if a group does not fit the budget beside the resident ones; -EINVAL; -ENOTSUP
 * for a tensor that cannot be cast or mapped, or is on a second GPU; -ENODEV, -ENOMEM, or -EIO from
 * the GPU.
 */
int lt_streamer_new(struct lt_streamer **out, const struct lt_group *groups, size_t count,
		    const struct lt_streamer_opts *opts, struct lt_error *err);

/**
 * Wait until a group is in memory, keep it there, and fill in @p tensors with its tensors, or with
 * the results that its parts make. They are read-only, and valid until lt_streamer_release(). A
 * reference to one, or a view of it, also keeps the group in memory.
 * @return 0; -EAGAIN on timeout; -ENOBUFS if the groups that are held leave it no room; -ERANGE;
 * -ENOMEM; -ECHILD; or why it could not be read, after which another call reads it again.
 */
int lt_streamer_acquire(struct lt_streamer *streamer, size_t group, int timeout_ms,
			struct lt_tensor **tensors, struct lt_error *err);

/**
 * Undo one acquire, without waiting. The memory is reused after the work now on the stream.
 * @return 0, -EINVAL if the group is not held, -ERANGE or -ECHILD.
 */
int lt_streamer_release(struct lt_streamer *streamer, size_t group, struct lt_error *err);

/**
 * Ask for a group to be read early, as soon as the budget has room for it.
 * @return 0, -ERANGE or -ECHILD.
 */
int lt_streamer_hint(struct lt_streamer *streamer, size_t group, struct lt_error *err);

/**
 * A descriptor, owned by the streamer, that polls readable unless the last acquire timed out and
 * would still have to wait; or a negative errno value.
 */
int lt_streamer_fd(struct lt_streamer *streamer, struct lt_error *err);

/** Fill in @p stats, whose size the caller has set. @return 0, -EINVAL or -ECHILD. */
int lt_streamer_query(struct lt_streamer_stats *stats, struct lt_streamer *streamer,
		      struct lt_error *err);

/** Stop reading, and release what is held. References and views that are left stay valid. */
void lt_streamer_free(struct lt_streamer *streamer);

#ifdef __cplusplus
}
#endif

#endif
