/* SPDX-License-Identifier: MIT */
/* How a model's weights are quantised, for ls. */
#ifndef SCALING_H
#define SCALING_H

#include "model/model.h"

struct scaling {
	char scheme[64]; /* empty for a tensor that is no scaled weight, nor the codes of one */
	uint64_t count, stored_bytes; /* of the whole weight; 0 if its layout is not known */
};

/* Sets model->scalings, if the file has any scaled weights. */
void model_find_scalings(struct model *model);

static inline double bits_per_weight(const struct scaling *s)
{
	return 8 * (double)s->stored_bytes / (double)s->count;
}

/* The name of any codes that are picked without the scales that the file has for them, or NULL. */
const char *model_codes_without_scales(const struct model *model);

#endif
