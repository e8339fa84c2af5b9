/* SPDX-License-Identifier: MIT */
/*
 * Storage is the reference-counted bytes that tensors are views of: a range of a source if it is
 * lazy, and otherwise memory. Its fields are fixed once it is shared, but for the atomic ones.
 */
#ifndef LT_TENSOR_STORAGE_H
#define LT_TENSOR_STORAGE_H

#include "device/heap.h"
#include "io/codec/crc.h"
#include "io/source.h"

struct lt_mapping;

struct lt_storage {
	lt_refs refs;
	uint64_t flags; /* LT_TENSOR_*, but for LT_TENSOR_CONTIGUOUS */
	struct lt_device device;
	char *data; /* NULL if lazy; may be NULL if empty */
	uint64_t size;

	/* If lazy. Offsets in the storage are offsets in the source. */
	struct lt_source *source;
	size_t match; /* its file's place among those that a pattern matched, from 1; or 0 */
	struct lt_tensor *list_offsets; /* if its tensor is the values of lists; a reference */
	bool whole_file; /* its one tensor only stands for the bytes, and messages do not name it */
	/* None if crc.end is 0. A compressed member has only the length of its array. */
	struct lt_crc_range crc;
	/* The whole of a stored member of a compressed archive. Loads do not check it; saves do. */
	struct lt_crc_range skipped_crc;
	atomic_bool crc_matched; /* once, so it need not be read again for the sake of a part */

	/* If mapped. */
	struct lt_mapping *mapping;
	uint64_t mapping_offset;
	struct lt_source *checked; /* the mapped file with its checksums, if any, for loads */
	struct lt_storage *origin; /* see origin.h */
	uint64_t origin_offset;

	struct lt_storage *lender; /* if the bytes are on loan, the storage that takes its fences */
	lt_fences fences;
	atomic_bool exported; /* to unknown streams, so it is fenced on all as it is dropped */
	struct lt_queue drop_fence; /* if it has a GPU, it is fenced as the storage is dropped */

	/* Who owns the bytes, if anyone. The first two inherit the fences. */
	struct lt_allocation *allocation;
	struct lt_storage *slab;
	lt_release_fn *release; /* runs after the fences have passed */
	void *release_arg;
	bool external; /* the bytes are the caller's */
	/* If set, @release calls this GPU's driver, which the last holder does not wait for. */
	struct lt_gpu *deferred_by;
	struct lt_deferred deferred;
};

/* Zeroed but for one reference, with @extra bytes after it for the maker. NULL on failure. */
struct lt_storage *lt_storage_new(size_t extra);

/* Takes its own reference to @source. NULL on failure. */
struct lt_storage *lt_storage_lazy(struct lt_source *source);

/* Reads all that a lazy storage's CRC covers, on this thread, unless that has matched before. */
int lt_storage_check_crc(struct lt_storage *storage, struct lt_error *err);

/* Memory that can be used at once, on any stream. @ctx may be NULL. */
int lt_storage_alloc(struct lt_storage **out, struct lt_context *ctx, struct lt_device device,
		     uint64_t size, struct lt_error *err);
/* Host memory from malloc(), which reuses freed pages where a new mapping would fault each in. */
int lt_storage_malloc(struct lt_storage **out, size_t size, struct lt_error *err);
/* GPU memory that is ready only for work queued on @queue from now on. */
int lt_storage_alloc_on(struct lt_storage **out, struct lt_context *ctx, struct lt_queue queue,
			uint64_t size, struct lt_error *err);
/* Copies the caller's options, and checks their stream. */
int lt_place_opts_copy(struct lt_place_opts *opts, const struct lt_place_opts *user,
		       struct lt_error *err);
/* As lt_tensor_alloc(). */
int lt_storage_alloc_for(struct lt_storage **out, const struct lt_place_opts *place, uint64_t size,
			 struct lt_error *err);

static inline bool lt_storage_has_owner(const struct lt_storage *storage)
{
	return storage->allocation || storage->slab || storage->release;
}

/* What a storage is a part of, or on loan from, in the end. */
const struct lt_storage *lt_storage_root(const struct lt_storage *storage);
/* Whether the whole pages of a root are the library's, and shared with no other process. */
bool lt_storage_has_private_pages(const struct lt_storage *root);

/* Says that others use GPU or pinned memory, on streams that we are not told of. */
void lt_storage_mark_exported(struct lt_storage *storage);

/* A part of @slab that keeps it alive, but on the CPU gives its own pages back when dropped. */
struct lt_storage *lt_storage_carve(struct lt_storage *slab, uint64_t offset, uint64_t size);

struct lt_storage *lt_storage_ref(struct lt_storage *storage);
void lt_storage_unref(struct lt_storage *storage);

/* Holds the storage's release back until the work now on @stream is done. */
int lt_storage_fence(struct lt_storage *storage, void *stream, struct lt_error *err);
/* As lt_storage_fence(), where a failure cannot be reported: it then waits for the stream. */
void lt_storage_hold(struct lt_storage *storage, void *stream);

/* Makes @stream wait for the fences of storage that nobody else is using. Does not block. */
int lt_storage_await(struct lt_storage *storage, struct lt_gpu *gpu, void *stream,
		     struct lt_error *err);

#endif
