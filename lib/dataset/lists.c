// SPDX-License-Identifier: MIT
/* A field over columns of lists, whose offsets come with their values. */
#include <lazytensor/view.h>

#include "base/error.h"
#include "dataset/dataset.h"

/* Windows that only run on over the ends of lists have no use for them. */
static bool wants_offsets(const struct lt_field *f)
{
	return !f->offsets && !f->end_token.dtype &&
	       (!f->window || f->extras || f->flags & LT_FIELD_WHOLE);
}

int lt_lists_offsets(struct lt_tensor ***out, const struct lt_field *field, struct lt_error *err)
{
	struct lt_tensor *list = NULL, *other = NULL;

	*out = NULL;
	for (size_t i = 0; wants_offsets(field) && field->shards && i < field->count; i++) {
		if (!field->shards[i])
			return 0;
		*(lt_tensor_offsets(field->shards[i]) ? &list : &other) = field->shards[i];
	}
	if (!list)
		return 0;
	if (other)
		return lt_fail(err, -EINVAL,
			       "the shards disagree: %s is a column of lists, but %s is not",
			       LT_LABEL(list), LT_LABEL(other));
	*out = calloc(field->count, sizeof(struct lt_tensor *));
	for (size_t i = 0; *out && i < field->count; i++)
		(*out)[i] = lt_tensor_offsets(field->shards[i]);
	return *out ? 0 : lt_fail_nomem(err);
}
