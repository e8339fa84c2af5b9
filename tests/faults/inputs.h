/* SPDX-License-Identifier: MIT */
/* A small model in every form that can be opened, with values known by arithmetic. */
#ifndef INPUTS_H
#define INPUTS_H

#include "../support/support.h"

#define TENSORS_MAX 3
#define COLUMNS ((size_t)256)

enum {
	DISTINCT = 1 << 0, /* once open, it is read as no other is */
	MAPS = 1 << 1,
	QUANTISED = 1 << 2,
	DAMAGED = 1 << 3, /* in its first tensor, as only its checksums show */
	LARGE = 1 << 4, /* its first tensor takes several reads */
};

enum opening { BY_PATH, BY_PATTERN, BY_DESCRIPTOR, IN_MEMORY, HEADERLESS, DECODED };

struct input {
	const char *path; /* in a folder of its own, whose name starts with "in-" */
	void (*write)(void); /* into the current folder */
	size_t tensors; /* the first so many members are matrices, or vectors of as many values */
	unsigned int flags;
	const char *data; /* the file that has the first, if not @path */
	size_t pairs; /* of metadata */
	enum opening opening;
};

/* The last has no path. */
extern const struct input inputs[];

const struct input *find_input(const char *folder);
/* Unless its folder is there. */
void write_input(const struct input *input);
void write_inputs(void);
size_t rows_of(const struct input *input, size_t tensor);
/* The rows of each tensor in an input that is not large. */
extern const size_t default_rows[TENSORS_MAX];

/* Element @place, in C order, of tensor number @tensor: a whole number below 127. */
unsigned int value_at(size_t tensor, size_t place);
/* Whether @count F32, F64 or U16 elements are those from @place on. It allocates nothing. */
bool has_values(const void *data, enum lt_dtype dtype, size_t tensor, size_t place, size_t count);
/* The first @count, as one of those dtypes. */
void put_values(FILE *out, enum lt_dtype dtype, size_t tensor, size_t count);
FILE *create(const char *path);

/* checkpoints.c */

void write_gguf(void);
void write_split_gguf(void);
void write_torch(void);
void write_legacy_torch(void);
void write_torch_module(void);
void write_distributed(void);

/* onnx.c */

void write_onnx(void);
void write_external_onnx(void);

#endif
