/* SPDX-License-Identifier: MIT */
/* Headers, from descriptions of tensors. What is written goes to a stream in memory. */
#ifndef LT_FORMAT_WRITE_H
#define LT_FORMAT_WRITE_H

#include <lazytensor/save.h>
#include <stdio.h>

#include "tensor/tensor.h"

/* The checks say why a format cannot hold a tensor, and leave naming it to the caller. */

/* npy-write.c */
int lt_npy_check(const struct lt_tensor *t, struct lt_error *err);
/* Padded to @size bytes, or for 0 as numpy would. It is longer if it does not fit. */
void lt_npy_header(FILE *out, const struct lt_tensor *t, size_t size);

/* llmc.c */
int lt_llmc_check(const struct lt_tensor *t, struct lt_error *err);
/* All of it if @size is 0, and otherwise only up to the count of tokens. */
void lt_llmc_header(FILE *out, const struct lt_tensor *t, size_t size);

/* safetensors-write.c */
int lt_safetensors_check(const struct lt_tensor *t, struct lt_error *err);
/* The format has no padding, so wider elements have to come first for all to be aligned. */
int lt_safetensors_compare(const struct lt_tensor *a, const struct lt_tensor *b);
int lt_safetensors_header(FILE *out, struct lt_tensor *const *tensors, size_t count,
			  const struct lt_pair *metadata, size_t metadata_count,
			  struct lt_error *err);
/* As the safetensors package does both. A @metadata that is not NULL is written even if empty. */
int lt_safetensors_compare_reference(const struct lt_tensor *a, const struct lt_tensor *b);
int lt_safetensors_header_reference(FILE *out, struct lt_tensor *const *tensors, size_t count,
				    const struct lt_pair *metadata, size_t metadata_count,
				    struct lt_error *err);

/* meta.c: writes valid UTF-8 as a JSON string. */
void lt_json_write_string(FILE *out, struct lt_str text);
/* The same with the shortest escapes, such as \t for \u0009. */
void lt_json_write_shortest(FILE *out, struct lt_str text);

/* pickle-write.c */
#define LT_TORCH_ONLY_KEY "0"
int lt_torch_check(const struct lt_tensor *t, struct lt_error *err);
/* A tensor in C order, which is all of the storage that has that key. */
void lt_torch_pickle(FILE *out, const struct lt_tensor *t);

/* zip-write.c */
#define LT_NPZ_MEMBER_ENDING ".npy"

struct lt_zip_entry {
	struct lt_str name;
	const char *ending; /* which follows the name */
	bool deflated;
	bool large; /* a size may need over 32 bits */
	uint64_t archive_offset; /* in its file, by which data is aligned */
	uint64_t header_offset, size, packed_size;
	uint32_t crc;
};

int lt_npz_check(const struct lt_tensor *t, struct lt_error *err);
/* The sizes and CRC do not change its length. Stored data then starts at a multiple of 64. */
void lt_zip_local(FILE *out, const struct lt_zip_entry *entry);
/* Ends the archive, from @offset. */
void lt_zip_directory(FILE *out, const struct lt_zip_entry *entries, size_t count, uint64_t offset);

/* The low @width bytes of @value. */
static inline void lt_write_le(FILE *out, uint64_t value, size_t width)
{
	value = htole64(value);
	fwrite(&value, 1, width, out);
}

/* Overwrites them at an earlier @position. */
static inline void lt_rewrite_le(FILE *out, long position, uint64_t value, size_t width)
{
	long end = ftell(out);

	fseek(out, position, SEEK_SET);
	lt_write_le(out, value, width);
	fseek(out, end, SEEK_SET);
}

#endif
