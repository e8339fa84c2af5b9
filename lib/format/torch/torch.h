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
	uint64_t repeated; /* the bytes that overlapping views have beyond what is stored */
};

/* tensor.c */

/* Lists the storages that the pickle names, with their sizes, and adds those to *@total. */
int lt_torch_list_storages(struct lt_torch *torch, uint64_t *total, struct lt_error *err);
void lt_torch_destroy(struct lt_torch *torch);

/* Whether this function makes a tensor, of any kind. */
bool lt_torch_makes_tensor(struct lt_str function);
bool lt_torch_is_storage(const struct lt_py *o);
/*
 * Fills in all but the name, for what @function makes of @args; or with no @function, for the
 * storage that @args is. A failure makes only this tensor unreadable.
 */
int lt_torch_describe(struct lt_torch *torch, struct lt_entry *entry, struct lt_str function,
		      const struct lt_py *args, struct lt_error *err);

/* walk.c: fills in and seals the table, once the storages have been found. */
int lt_torch_walk(struct lt_torch *torch, struct lt_py *root, struct lt_error *err);

/* nesting.c: *@out is for free(), also after a failure. */
int lt_torch_nesting(char **out, struct lt_py *root, struct lt_error *err);

/* archive.c */

/* Returns 1 if the archive is a checkpoint and has been parsed, 0 if it is none, or an error. */
int lt_torch_parse_zip(struct lt_table *table, struct lt_zip *zip, struct lt_error *err);
/* The least size of an archive whose pickle starts at @start, or 0 if that cannot be told. */
uint64_t lt_torch_least_size(struct lt_source *source, uint64_t start);

#endif
