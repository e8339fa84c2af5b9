/* SPDX-License-Identifier: MIT */
/* The files that hold a distributed checkpoint's chunks, as the store that opens those. */
#ifndef LT_CATALOG_DATA_FILES_H
#define LT_CATALOG_DATA_FILES_H

#include "compute/joined/joined.h"
#include "format/table.h"
#include "io/open.h"

struct lt_data_file {
	char *name; /* relative to the metadata */
	_Atomic(struct lt_source *) source; /* NULL until it has been opened */
	_Atomic(struct lt_safetensors_chunks *) safetensors; /* if it has been found to hold any */
};

/* The list is fixed before any tensor has the store. */
struct lt_data_files {
	struct lt_part_store store;
	struct lt_source *metadata;
	bool raw; /* with LT_FILE_PICKLES: files are opened only when a chunk needs them */
	struct lt_data_file *files;
	size_t count;
};

/* For lt_part_store_unref(). NULL when out of memory. */
struct lt_data_files *lt_data_files_new(struct lt_source *metadata);
int lt_data_files_add(struct lt_data_files *files, struct lt_str name, struct lt_error *err);

/* Opens file number @index, unless it is open. *@out is no reference. Messages name the file. */
int lt_data_file_open(struct lt_source **out, struct lt_data_files *files, size_t index,
		      struct lt_opener opener, struct lt_error *err);
/* Fails if @file ends before the chunk does. */
int lt_data_file_check(const struct lt_source *file, const struct lt_joined_part *chunk,
		       struct lt_error *err);

/* chunk.c: the chunk of @joined that lies in @file. Messages leave naming that to the caller. */
int lt_dcp_chunk_open(struct lt_tensor **out, const struct lt_joined *joined,
		      const struct lt_joined_part *chunk, struct lt_data_file *file,
		      struct lt_error *err);
void lt_dcp_chunk_advise(struct lt_source *file, const struct lt_joined_part *chunk);
void lt_safetensors_chunks_free(struct lt_safetensors_chunks *chunks);

#endif
