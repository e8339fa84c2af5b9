/* SPDX-License-Identifier: MIT */
/*
 * A joined source has the bytes, in C order, of a tensor that is stored in parts, each of which is
 * a box of it. It can be read as any other source is. A load does better: it asks which parts a
 * view overlaps, and moves each straight from its own file.
 */
#ifndef LT_COMPUTE_JOINED_H
#define LT_COMPUTE_JOINED_H

#include "tensor/tensor.h"

#define LT_JOINED_RANK_MAX 64

struct lt_joined;

struct lt_joined_part {
	const int64_t *box; /* its corner, and then its shape */
	_Atomic(struct lt_tensor *) tensor; /* lazy; NULL until its store has opened it */
	/* Where it lies, for its store. */
	uint64_t offset, length;
	uint32_t file;
	bool raw; /* those bytes are its elements */
};

/* Opens parts when they are first needed. Any thread may call it. */
struct lt_part_store {
	lt_refs refs;
	/* Messages name the part's file. */
	int (*open)(struct lt_tensor **out, const struct lt_joined *joined,
		    const struct lt_joined_part *part, struct lt_error *err);
	/* Starts caching what open will read. */
	void (*advise)(struct lt_part_store *store, const struct lt_joined_part *part);
	/* The part's file, if that is open. This is no reference. */
	struct lt_source *(*file)(struct lt_part_store *store, const struct lt_joined_part *part);
	void (*free)(struct lt_part_store *store);
};

struct lt_joined {
	struct lt_source source;
	struct lt_tensor *whole; /* its name and layout, with no storage */
	bool pairs; /* its bytes stand for F4, which is not cut within a byte */
	struct lt_part_store *store; /* NULL if every part came open */
	struct lt_joined_part *parts; /* none is empty; in the order of their corners */
	size_t count;
	uint32_t axis; /* the outermost dimension that is cut */
	int64_t *reach; /* for each part, the furthest along that that it or an earlier one goes */
};

/* joined.c */

/* As for qsort_r(), with a pointer to the uint32_t rank: by corner, and then by shape. */
int lt_part_compare(const void *left, const void *right, void *rank);

struct lt_joined_opts {
	struct lt_tensor *whole;
	bool pairs;
	struct lt_part_store *store;
	const struct lt_joined_part *parts; /* sorted, not empty and within the whole */
	size_t count;
	struct lt_source *const *inputs; /* at least one, which gives the source its name */
	size_t input_count;
};

/*
 * Copies what it is given, and takes its own references. Fails with -EBADMSG if the parts overlap
 * or leave holes.
 */
int lt_joined_new(struct lt_source **out, const struct lt_joined_opts *opts, struct lt_error *err);

/* NULL if @source is NULL or of another kind. */
struct lt_joined *lt_source_joined(struct lt_source *source);

void lt_part_store_unref(struct lt_part_store *store);

/* The part as a lazy tensor, which lasts as long as @joined. Messages name its file. */
int lt_part_open(struct lt_tensor **out, const struct lt_joined *joined,
		 struct lt_joined_part *part, struct lt_error *err);

/* What holds a part, if that is open. This is no reference. */
static inline struct lt_source *lt_part_file(const struct lt_joined *joined,
					     const struct lt_joined_part *part)
{
	const struct lt_tensor *t = part->tensor;

	return t ? t->storage->source : joined->store->file(joined->store, part);
}

/* overlap.c */

/* What a selection of the whole has of one part. */
struct lt_overlap {
	const struct lt_joined *joined;
	struct lt_joined_part *part;
	bool complete; /* it has all of the part */
	int64_t start[LT_JOINED_RANK_MAX], count[LT_JOINED_RANK_MAX]; /* within the part */
	const int64_t *step;
	/* Where it goes in a copy of the selection, in elements. */
	uint64_t out;
	const int64_t *out_strides;
};

/* Returns 0 to go on. */
typedef int lt_overlap_fn(void *arg, const struct lt_overlap *overlap, struct lt_error *err);

/* Goes through the overlaps of the elements that @length bytes at @offset lie in. */
int lt_joined_visit_bytes(const struct lt_joined *joined, uint64_t offset, uint64_t length,
			  lt_overlap_fn *fn, void *arg, struct lt_error *err);

/* Whether the overlaps of a @view of a joined source make up its copy to @dest, or to C order. */
bool lt_joined_splits(const struct lt_tensor *view, const struct lt_tensor *dest);
/* Goes through those overlaps. If the view does not split, they are those of all that it spans. */
int lt_joined_visit(const struct lt_tensor *view, const struct lt_tensor *dest, lt_overlap_fn *fn,
		    void *arg, struct lt_error *err);

/* The overlap as a view of its part, which this opens. Messages name the part's file. */
int lt_overlap_source(struct lt_tensor **out, const struct lt_overlap *overlap,
		      struct lt_error *err);
/* Its layout in the copy, as @dtype. The storage is not memory, and the offset is from its start.
 */
int lt_overlap_dest(struct lt_tensor **out, const struct lt_overlap *overlap, enum lt_dtype dtype,
		    struct lt_error *err);

/* read.c: the operations of the source. */
int lt_joined_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		    struct lt_error *err);
bool lt_joined_advise(struct lt_source *source, uint64_t offset, uint64_t length);

#endif
