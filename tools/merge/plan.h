/* SPDX-License-Identifier: MIT */
/*
 * A merge's plan says how each tensor of the output is made. Making it reads headers and little
 * else, and exits at any disagreement, so nothing has been written by then.
 */
#ifndef MERGE_PLAN_H
#define MERGE_PLAN_H

#include <jansson.h>

#include "model/model.h"

struct input {
	struct model model; /* which is open, and has no tensors */
	char *config; /* the text of the config.json beside it, or of an adapter's own; or NULL */
	bool is_adapter;
	double weight;
};

/* A part of a weighted sum. */
struct term {
	struct lt_tensor *tensor; /* lazy */
	double weight;
	const struct input *input;
};

/* A LoRA's change to a tensor, whose first dimension is taken as rows and the rest as columns. */
struct update {
	struct lt_tensor *left, *right; /* lazy, [rows, rank] and [rank, columns] */
	float scale; /* of their product */
	struct lt_tensor *magnitudes; /* DoRA's norm for each output; or NULL */
	bool transposed; /* the outputs are the columns */
	const struct input *input;
};

/* A tensor of the output: the sum of its terms and updates, or if it is no float, its first term.
 */
struct member {
	struct lt_str name;
	enum lt_dtype dtype;
	struct term *terms; /* none if it is omitted and unreadable */
	size_t term_count;
	struct update *updates;
	size_t update_count;
	size_t tied_to; /* the member that the first input's state stores it as; or itself */
	bool omitted;
	bool replaced; /* its first term is an adapter's */
	bool own_copy; /* and that was trained apart from any tensor that it was tied to */
};

struct plan {
	const struct args *args;
	struct input *inputs;
	size_t input_count;
	struct member
		*members; /* those of the first input, by its numbers, and then any new ones */
	size_t count;
	json_t *numbers; /* of the members, by name */
	struct lt_tensor **kept; /* all the tensors that the members borrow */
	size_t kept_count;
	bool untied; /* the output's head differs from its embeddings */
	int64_t vocabulary; /* the rows of its embeddings, if an adapter has changed that; or 0 */
};

/* plan.c */

/* Opens the inputs, and plans the weighted sum of those that are no adapters. */
void plan_sums(struct plan *plan, const struct args *args);
void plan_destroy(struct plan *plan);

/* Has the plan drop @t at its end. */
struct lt_tensor *plan_keep(struct plan *plan, struct lt_tensor *t);
/* A member of an input, which the plan keeps. It must be one whose values can be read. */
struct lt_tensor *plan_tensor(struct plan *plan, const struct input *input, size_t index);
/* NULL if there is none. Adding a member moves the others. */
struct member *plan_find(const struct plan *plan, const char *name);
/* With no terms yet. Its name is copied. */
struct member *plan_add(struct plan *plan, struct lt_str name);
/* The first term of a member that has none sets its dtype. */
void member_add_term(const struct plan *plan, struct member *m, struct term term);
/* Whether both are made of the same tensors in the same way. */
bool members_alike(const struct member *a, const struct member *b);

static inline const struct lt_tensor *member_like(const struct member *m)
{
	return m->terms->tensor;
}

/* Whether its values are real numbers that can be summed. */
bool is_weight(const struct lt_tensor *t);
bool is_same_view(const struct lt_tensor *a, const struct lt_tensor *b);
/* Whether the shapes are equal from dimension @first on. */
bool shapes_agree(const struct lt_tensor *a, const struct lt_tensor *b, uint32_t first);
/* These give text for messages, which lasts until the end of the block. */
#define TYPE_OF(t) type_text((char[120]){ 0 }, t)
#define SHOWN(text) shown_text((char[200]){ 0 }, text)
const char *type_text(char buf[120], const struct lt_tensor *t);
const char *shown_text(char buf[200], const char *text);

/* adapter.c */

void plan_adapters(struct plan *plan);

/* write.c */

/* Writes all the members that are not omitted. */
int write_members(struct lt_writer *writer, const struct plan *plan, struct lt_error *err);

#endif
