/* SPDX-License-Identifier: MIT */
/* Mappings of any range of a file: zero-copy views, prefetch and pinning. All thread safe. */
#ifndef LAZYTENSOR_MAP_H
#define LAZYTENSOR_MAP_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_mapping;
struct lt_prefetch;

/** A length that reaches to the end of the file or mapping. */
#define LT_TO_END UINT64_MAX

enum {
	LT_MAP_COPY_ON_WRITE = 1 << 0, /* writable; the file never changes */
	LT_MAP_SHARED_WRITE = 1 << 1, /* writable; writes reach the file */
	LT_MAP_PREFETCH = 1 << 2, /* start reading the pages in the background */
	LT_MAP_PIN = 1 << 3, /* read the pages now, and lock them for the view's life */
	LT_MAP_ALIGNED = 1 << 27, /* refuse data that is not aligned for its element type */
};

struct lt_mapping_opts {
	size_t size;
	struct lt_context *context;
	uint64_t flags; /* 0 for read-only, LT_MAP_COPY_ON_WRITE or LT_MAP_SHARED_WRITE */
};

/**
 * View a lazy tensor's bytes in place. The caller owns the result. Read-only views of one file
 * share one mapping. The data is as aligned as the file has it, and checksums are not checked.
 * @return 0; -ENOTSUP for data that is compressed, foreign-endian or, with LT_MAP_ALIGNED, not
 * aligned; -ESTALE if the file has changed; -EINVAL; or an error as from lt_mapping_pin().
 */
int lt_tensor_map(struct lt_tensor **out, const struct lt_tensor *tensor, uint64_t flags,
		  struct lt_error *err);

/**
 * The mapping that a view lies in, or NULL if it is not mapped. Sets *@p offset and *@p length to
 * the view's range in it. The mapping lives as long as the tensor.
 */
struct lt_mapping *lt_tensor_mapping(const struct lt_tensor *tensor, uint64_t *offset,
				     uint64_t *length);

/**
 * Map any byte range of any regular file. The caller owns the result.
 * @return 0, -ERANGE if the range is not within the file, or an error from the system.
 */
int lt_mapping_open(struct lt_mapping **out, const char *path, uint64_t offset, uint64_t length,
		    const struct lt_mapping_opts *opts, struct lt_error *err);
/** As lt_mapping_open(), from a descriptor, which is duplicated. */
int lt_mapping_open_fd(struct lt_mapping **out, int fd, uint64_t offset, uint64_t length,
		       const struct lt_mapping_opts *opts, struct lt_error *err);

struct lt_mapping *lt_mapping_ref(struct lt_mapping *map);
void lt_mapping_unref(struct lt_mapping *map);

/** The address of the first byte asked for. Offsets within a mapping count from here. */
void *lt_mapping_data(const struct lt_mapping *map);
uint64_t lt_mapping_size(const struct lt_mapping *map);

/**
 * Make a tensor that views the mapping's bytes from @p offset. The caller owns it, and it keeps the
 * mapping alive.
 * @return 0, -EINVAL, -ENOMEM, or -ERANGE if it does not fit.
 */
int lt_mapping_tensor(struct lt_tensor **out, struct lt_mapping *map, uint64_t offset,
		      const struct lt_layout *layout, struct lt_error *err);

/**
 * Lock a range in memory. Pins are counted per page, so ranges may overlap.
 * @return 0, -ERANGE, -ESTALE, or -ENOMEM with RLIMIT_MEMLOCK and the amount needed in the message.
 */
int lt_mapping_pin(struct lt_mapping *map, uint64_t offset, uint64_t length, struct lt_error *err);
/** Undo one pin. @return 0, -ERANGE, or -EINVAL if part of the range is not pinned. */
int lt_mapping_unpin(struct lt_mapping *map, uint64_t offset, uint64_t length,
		     struct lt_error *err);

/** Drop a range from memory. Pinned pages stay, and nothing that was written is lost. */
int lt_mapping_evict(struct lt_mapping *map, uint64_t offset, uint64_t length,
		     struct lt_error *err);

/** Count a range's bytes that are in memory. @return 0, -ERANGE, or -EPERM if Linux won't say. */
int lt_mapping_resident(uint64_t *nbytes, struct lt_mapping *map, uint64_t offset, uint64_t length,
			struct lt_error *err);

/** Wait until what was written to a shared mapping is on the disk. */
int lt_mapping_sync(struct lt_mapping *map, uint64_t offset, uint64_t length, struct lt_error *err);

/** Start making a range resident, and return at once. The prefetch keeps the mapping alive. */
int lt_prefetch_start(struct lt_prefetch **out, struct lt_mapping *map, uint64_t offset,
		      uint64_t length, struct lt_error *err);
/** Wait until a prefetch has read every page. @return 0, -EAGAIN on timeout, or why it failed. */
int lt_prefetch_wait(struct lt_prefetch *prefetch, int timeout_ms, struct lt_error *err);
/** A descriptor, owned by the prefetch, that polls readable once it has ended; or -errno. */
int lt_prefetch_fd(struct lt_prefetch *prefetch, struct lt_error *err);
/** Free a prefetch. This cancels the reads that have not started, and waits for the rest. */
void lt_prefetch_free(struct lt_prefetch *prefetch);

#ifdef __cplusplus
}
#endif

#endif
