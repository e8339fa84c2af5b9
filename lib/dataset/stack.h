/* SPDX-License-Identifier: MIT */
/*
 * Stacked fields, in which each sample is a whole tensor, most often in a file of its own. Nothing
 * is known of a file until a batch needs it. So a builder first has each sample read into memory,
 * which tells the batch's shape, and then converts and pads them into the batch.
 *
 *   stack.c        the field, and its checks
 *   stack-file.c   reading one sample
 *   stack-read.c   reading a batch's samples, on threads that may block
 *   stack-place.c  a builder's steps from those to the batch, and a mixture's from its parts
 *
 * The field's column has no rows. Its @like is the first sample with a dimension of 1 in front.
 */
#ifndef LT_DATASET_STACK_H
#define LT_DATASET_STACK_H

#include <lazytensor/dataset.h>

#include "catalog/sample-files.h"

struct lt_builder;
struct lt_field_scratch;
struct lt_field_state;
struct lt_join;
struct lt_stack_reads;
struct lt_storage;

struct lt_stack {
	char *member; /* or NULL */
	uint64_t file_flags;
	struct lt_tensor *first; /* as stored; the other samples must agree with it */
	struct lt_tensor *row; /* the column's @like, which is never read */
	/* Its scale and shift, with copies of any tensors, for samples of another shape. */
	struct lt_field conversion;
	const char *const *given; /* the caller's paths, only while the dataset is being made */
	size_t given_count;
	atomic_bool quick; /* the last batch's samples came too fast to be worth many threads */
};

/* For the last field of @set, which is destroyed even on failure. */
int lt_stack_init(struct lt_dataset *set, const struct lt_field *field, struct lt_error *err);
void lt_stack_free(struct lt_stack *stack);

/* Sets *@out to a sample's tensor in its open @file, which is NULL for a field of tensors. */
int lt_stack_find(struct lt_tensor **out, const struct lt_field_state *f, uint64_t sample,
		  const struct lt_file *file, struct lt_error *err);

/* One field's sample, between its file and its batch. */
struct lt_held_sample {
	struct lt_tensor *tensor; /* resident, and in C order; or NULL */
	struct lt_storage *memory; /* kept for the next, as faulting it in would cost the most */
};

/*
 * Reads a sample of all the stacked fields, and opens each file once. Field i's goes to @out[i].
 * @buffer is as for lt_path_list_open(). It blocks.
 */
int lt_stack_read(struct lt_held_sample *out, const struct lt_dataset *set, uint64_t sample,
		  char *buffer, struct lt_error *err);

/* Leaves b->stacked NULL if no field is stacked. Batches have up to @samples. */
int lt_stack_reads_new(struct lt_builder *b, size_t samples, struct lt_error *err);
void lt_stack_reads_free(struct lt_stack_reads *reads);
/* Two steps of a builder, of which the first makes it wait. */
int lt_stack_reads_plan(struct lt_builder *b);
int lt_stack_reads_collect(struct lt_builder *b);
/* Starts that wait, and returns true, if it is what the builder is suspended for. */
bool lt_stack_reads_start(struct lt_builder *b);
/* What they have read for the batch's sample @k. */
const struct lt_tensor *lt_stack_reads_get(const struct lt_builder *b,
					   const struct lt_field_scratch *s, size_t k);
/* Drops the samples, however far the batch has come. */
void lt_stack_reads_finish(struct lt_builder *b);

/* Describes a field's values and shapes, and then fills them in. */
int lt_stack_describe(struct lt_builder *b, struct lt_field_scratch *s);
int lt_stack_place(struct lt_builder *b, struct lt_field_scratch *s);
/* As lt_join_copy(), for parts that have shapes. */
void lt_stack_join(struct lt_field_scratch *s, const struct lt_join *join, size_t samples);

#endif
