/* SPDX-License-Identifier: MIT */
/* What the tests of datasets and loaders share. */
#ifndef SAMPLES_H
#define SAMPLES_H

#include "support.h"

#define LIST(...) ((struct lt_tensor *[]){ __VA_ARGS__ })
/* A field called "x". */
#define FIELD(...) OPTS(lt_field, .name = "x", __VA_ARGS__)
#define SHARDS(...) \
	.shards = LIST(__VA_ARGS__), .count = sizeof(LIST(__VA_ARGS__)) / sizeof(struct lt_tensor *)
#define LOADER(set, ...) loader_of(set, OPTS(lt_loader_opts, __VA_ARGS__))

struct lt_dataset *dataset_of(const struct lt_field *field);
struct lt_loader *loader_of(struct lt_dataset *set, const struct lt_loader_opts *opts);
/* NULL at the end of an epoch. */
struct lt_batch *next_batch(struct lt_loader *loader);
struct lt_loader_status status_of(struct lt_loader *loader);
void await_ready(struct lt_loader *loader, uint64_t count);

/* Saves an npy file, and returns its lazy tensor, which is kept. */
struct lt_tensor *npy(const char *path, const char *descr, const char *shape, const void *data,
		      size_t size);
/* Drops every file in this folder from the page cache. */
void make_all_cold(void);

/* Counting rows: element j of row i, over all shards, is i * width + j as U32. */

/* From malloc(). */
uint32_t *counting(size_t first, size_t count);
/* Shards "s0", "s1"... of @rows each. */
void save_counting(size_t shards, size_t rows, size_t width);
struct lt_dataset *open_counting(struct lt_context *ctx);
/* Checks field "x" against the batch's indices, and frees the batch. Returns its size. */
size_t check_batch(struct lt_batch *batch);
/* Calls check_batch() on each batch to the end of the epoch. Returns the sum of their sizes. */
size_t check_epoch(struct lt_loader *loader);

#endif
