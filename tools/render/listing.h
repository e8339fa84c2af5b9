/* SPDX-License-Identifier: MIT */
/* A model's tensors, listed as a table, a tree or JSON. */
#ifndef LISTING_H
#define LISTING_H

#include "model/model.h"

/* A line of a table, with its text escaped. */
struct row {
	const struct lt_tensor *tensor;
	size_t index; /* in the model */
	char *name, *shape;
	char *scheme; /* with its bits for each weight, or NULL */
};

/* Lists the tensors that have not failed, with layer 2 before layer 10. */
struct row *rows_new(const struct model *model, size_t *count);
void rows_free(struct row *rows, size_t count);
/* Returns text such as "[3, 4]", for free(). */
char *shape_text(const struct lt_tensor *t);
/* Returns an object with the name, @dtype and the shape. */
struct json_t *tensor_json(const struct lt_tensor *t, enum lt_dtype dtype);
struct json_t *failures_json(const struct model *model);

/* Prints the line that heads a listing, and then @alert, highlighted, unless it is empty. */
void print_summary(const struct model *model, const char *alert);
void print_tree(const struct row *rows, size_t count, const struct args *args);
/* Prints all that ls does; or, if @digests is not NULL, all that hash does. */
void print_listing(const struct model *model, const uint64_t *digests);
/* Lists the models in a folder that is none itself. Returns the exit status, or -1 for any other.
 */
int list_components(const struct args *args);

#endif
