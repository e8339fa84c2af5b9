/* SPDX-License-Identifier: MIT */
/* PyTorch checkpoints: a pickle, whose tensors are views of storages that lie elsewhere. */
#ifndef LT_FORMAT_TORCH_H
#define LT_FORMAT_TORCH_H

#include "format/torch/pickle.h"
#include "format/zip/zip.h"

/* Its strings are passed over, so only reading it takes time in proportion to this. */
#define LT_TORCH_PICKLE_MAX (2 * GiB)

/* Start it zeroed, but for the first two. */
struct lt_torch {
	struct lt_table *table;
	struct lt_source *file;
	struct lt_pickle pickle;
	/* By key. One with several views is ambiguous. One that is not yet found has no storage. */
	struct lt_table storages;
	bool foreign; /* in its byte order */
	bool end_to_end; /* its storages are, so one of unknown size hides those after it */
	uint64_t repeated; /* the bytes that views and sparse tensors have beyond what is stored */
	uint64_t
		source_bytes; /* of memory that new sources take, which the walk is yet to charge */
	struct lt_storage *held, *in_pickle; /* the table's, once they are needed */
};

/* tensor.c */

/* Lists the storages that the pickle names, with their sizes, and adds those to *@total. */
int lt_torch_list_storages(struct lt_torch *torch, uint64_t *total, struct lt_error *err);
void lt_torch_destroy(struct lt_torch *torch);

/* Such as "float32"; NULL if PyTorch has no such dtype. */
const char *lt_torch_dtype_name(enum lt_dtype dtype);
/* Of a global such as torch.float32; LT_DTYPE_NONE if it is not read. */
enum lt_dtype lt_torch_dtype(const struct lt_py *global);
/* Whether this function makes a tensor, of any kind. */
bool lt_torch_makes_tensor(struct lt_str function);
bool lt_torch_is_storage(const struct lt_py *o);
/*
 * Fills in all but the name, for what @function makes of @args; or with no @function, for the
 * storage that @args is. A failure makes only this tensor unreadable.
 */
int lt_torch_describe(struct lt_torch *torch, struct lt_entry *entry, struct lt_str function,
		      const struct lt_py *args, struct lt_error *err);

/* The same for an object, which must be a view of a storage or a parameter of one. */
int lt_torch_describe_view(struct lt_torch *torch, struct lt_entry *entry, const struct lt_py *o,
			   struct lt_error *err);
/* Reads a tuple or a torch.Size of at most LT_RANK_MAX sizes. */
int lt_torch_read_shape(int64_t *shape, uint32_t *rank, const struct lt_py *sizes,
			struct lt_error *err);
/* Counts bytes that a tensor has, and its file does not, towards their limit. */
int lt_torch_repeat(struct lt_torch *torch, uint64_t bytes, const char *why, struct lt_error *err);
/* Puts an entry at the start of @source, and takes over the caller's reference to that. */
int lt_torch_place(struct lt_torch *torch, struct lt_entry *entry, struct lt_source *source,
		   struct lt_error *err);

/* These describe the other kinds of tensor. */

/* quantised.c: @entry has the codes, and gets their values. */
int lt_torch_dequantise(struct lt_torch *torch, struct lt_entry *entry, const struct lt_py *params,
			struct lt_error *err);
/* sparse.c */
int lt_torch_describe_sparse(struct lt_torch *torch, struct lt_entry *entry,
			     const struct lt_py *args, struct lt_error *err);
/* array.c: fails with -ENOTSUP or -E2BIG for a numpy array that is to be left out. */
int lt_torch_describe_array(struct lt_torch *torch, struct lt_entry *entry, const struct lt_py *o,
			    struct lt_error *err);

/*
 * held.c: puts an entry on entry->nbytes of memory, for values that the pickle itself has. The
 * caller fills *@out before the next call.
 */
int lt_torch_hold(void **out, struct lt_torch *torch, struct lt_entry *entry, struct lt_error *err);

/* walk.c: fills in and seals the table, once the storages have been found. */
int lt_torch_walk(struct lt_torch *torch, struct lt_py *root, struct lt_error *err);

/* What the walk made of an object that lies in no other: a range of entries and of metadata. */
struct lt_torch_object {
	const struct lt_py *object;
	size_t name_len; /* of the start that their names share, with its dot */
	size_t entry, entry_end, meta, meta_end;
	bool is_state_dict;
};

/* nesting.c: @table is not yet sealed. *@out is for free(), also after a failure. */
int lt_torch_nesting(char **out, struct lt_py *root, const struct lt_table *table,
		     const struct lt_torch_object *objects, size_t count, struct lt_error *err);
/* Whether the nesting has the items of this object, as it has a dict's. */
bool lt_torch_is_container(const struct lt_py *o);

/* archive.c */

/* Returns 1 if the archive is a checkpoint and has been parsed, 0 if it is none, or an error. */
int lt_torch_parse_zip(struct lt_table *table, struct lt_zip *zip, struct lt_error *err);
/* The least size of an archive whose pickle starts at @start, or 0 if that cannot be told. */
uint64_t lt_torch_least_size(struct lt_source *source, uint64_t start);

#endif
