/* SPDX-License-Identifier: MIT */
/* Saving tensors, atomically and durably. */
#ifndef LAZYTENSOR_SAVE_H
#define LAZYTENSOR_SAVE_H

#include <lazytensor/context.h>
#include <lazytensor/file.h>
#include <lazytensor/load.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_save;

struct lt_save_item {
	struct lt_tensor *tensor; /* any view, lazy or resident, on any device */
	const char *name; /* NULL for the tensor's own */
	size_t name_len; /* 0 if the name ends at its first NUL */
	enum lt_dtype dtype; /* the dtype to store it as; zero leaves that to the options */
	uint32_t reserved[3]; /* 0 */
};

struct lt_pair {
	struct lt_str key, value;
};

enum {
	LT_SAVE_KEEP_CACHED = 1 << 0, /* read and write through the page cache, not around it */
	LT_SAVE_NO_VERIFY = 1 << 1, /* as LT_LOAD_NO_VERIFY, for lazy tensors */
	LT_SAVE_NO_CHECKSUMS = 1 << 2, /* write no checksum file, and remove an old one */
	LT_SAVE_DEFLATE = 1 << 3, /* compress the members of an npz */
	LT_SAVE_SATURATE = 1 << 5, /* as LT_LOAD_SATURATE */
	LT_SAVE_OVERWRITE = 1 << 11, /* replace shards even if they are another model's */
	/*
	 * Write one file with the very bytes that the safetensors package would, whatever the
	 * path's ending. Old shards are left alone.
	 */
	LT_SAVE_VERBATIM = 1 << 12,
};

/** Give memory for a whole file of @p nbytes, at a multiple of 8; or NULL if there is none. */
typedef void *lt_buffer_fn(size_t nbytes, void *arg);

struct lt_save_opts {
	size_t size;
	struct lt_context *context; /* default: that of the first tensor from a file */
	void *stream; /* the CUstream that GPU or pinned tensors were written on */
	uint64_t flags; /* LT_SAVE_* */
	const struct lt_pair *metadata; /* only safetensors holds any; it is copied */
	size_t metadata_count;
	uint64_t shard_bytes; /* the most tensor data in a safetensors shard; default: one file */
	uint64_t snapshot_bytes; /* the most that lt_save_start() copies aside; default 1 GiB */
	/* The dtype to cast float and quantised tensors to, if their item has none. */
	enum lt_dtype dtype;
	uint32_t reserved; /* 0 */
	const struct lt_file *origin; /* a file that is being saved again, whose metadata is kept */
	uint64_t lock_timeout_ms; /* the longest wait for another writer; default: no limit */
	/* Has lt_file_save() write to memory from this function. The path only gives the format. */
	lt_buffer_fn *buffer;
	void *buffer_arg;
	/* The file to write if the path is a folder. Default: "model.safetensors". */
	const char *file_name;
	/*
	 * Write a data file of PyTorch's distributed checkpoints, whatever the name. Before the
	 * call returns, this gets where each item's record starts, and then the size of the file.
	 */
	uint64_t *record_offsets;
};

/* What the file that a save writes can hold, and how it is stored. */
enum {
	LT_TARGET_NAMES = 1 << 0, /* any number of tensors, by name; otherwise exactly one */
	LT_TARGET_METADATA = 1 << 1,
	LT_TARGET_SHARDS = 1 << 2, /* it can be cut into shards */
	LT_TARGET_DEFLATE = 1 << 3, /* LT_SAVE_DEFLATE applies to it */
	LT_TARGET_CHECKSUMS = 1 << 4, /* it always has checksums inside it */
	LT_TARGET_PACKED = 1 << 5, /* it is an .ltz */
	LT_TARGET_IN_FOLDER = 1 << 6, /* the path names a folder, and it is a file in there */
};

struct lt_save_info {
	size_t size;
	const char *format; /* as lt_file_format() names it; static */
	uint64_t flags; /* LT_TARGET_* */
	size_t shards; /* the files of tensors, which is 1 if they are not cut into shards */
	uint64_t bytes; /* of all the tensors, after any casts */
};

enum lt_save_stage {
	LT_SAVE_CAPTURED, /* the tensors may be changed */
	LT_SAVE_DURABLE,
};

/**
 * Save as .npy, .npz or .safetensors, by the ending of @p path; a further .ltz packs it. If @p path
 * is a folder, the file is model.safetensors in it. A @p path that ends in a slash is a folder, and
 * is made if it is missing. Whatever happens, the path holds all of its old content or all of the
 * new. Safe from any thread.
 * @return 0 once that is durable; -EINVAL, -ENOTSUP for what the format cannot hold, -E2BIG,
 * -EEXIST if it would delete another model's shards, -EAGAIN if the lock's timeout expires, why a
 * tensor could not be read, or an error from the system.
 */
int lt_file_save(const char *path, const struct lt_save_item *items, size_t count,
		 const struct lt_save_opts *opts, struct lt_error *err);

/**
 * Fill in @p info, whose size is set, with what lt_file_save() would write for the same arguments.
 * If @p items is NULL, only the name and the options count. No file is read or written. Safe from
 * any thread.
 * @return 0, or the error that the save would give for its arguments.
 */
int lt_save_query(struct lt_save_info *info, const char *path, const struct lt_save_item *items,
		  size_t count, const struct lt_save_opts *opts, struct lt_error *err);

/**
 * As lt_file_save(), in the background. This waits only for an earlier save to the same path. The
 * save holds references to the tensors, and exit() waits for it. All its calls but lt_save_free()
 * are safe from any thread.
 */
int lt_save_start(struct lt_save **out, const char *path, const struct lt_save_item *items,
		  size_t count, const struct lt_save_opts *opts, struct lt_error *err);

/**
 * Wait until a save has reached @p stage.
 * @return 0 once it has, -EAGAIN on timeout, -EINVAL, or why the save failed before that. A save
 * that has failed no longer reads the tensors.
 */
int lt_save_wait(struct lt_save *save, enum lt_save_stage stage, int timeout_ms,
		 struct lt_error *err);

/**
 * A descriptor, owned by the save, that polls readable once the save has reached @p stage or
 * failed; or a negative errno value.
 */
int lt_save_fd(struct lt_save *save, enum lt_save_stage stage, struct lt_error *err);

/**
 * Fill in the counts of tensors and bytes in @p progress, whose size the caller has set.
 * @return 0, -EINVAL or -ECHILD.
 */
int lt_save_progress(struct lt_progress *progress, struct lt_save *save, struct lt_error *err);

/**
 * Cancel a save, and return at once. Unless the path is already being replaced, the save fails with
 * -ECANCELED and the old content stays.
 */
void lt_save_cancel(struct lt_save *save);

/** Wait for a save to end, and free it. This does not cancel it. */
void lt_save_free(struct lt_save *save);

#ifdef __cplusplus
}
#endif

#endif
