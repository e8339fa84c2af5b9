/* SPDX-License-Identifier: MIT */
/* What a pickle's objects mean, as plain values and as names. */
#ifndef LT_FORMAT_PICKLE_VALUE_H
#define LT_FORMAT_PICKLE_VALUE_H

#include <sys/types.h>

#include "format/torch/pickle.h"

/* False unless it is None, a number or a string. Text stays in the pickle's memory. */
bool lt_py_value(struct lt_meta *out, const struct lt_py *o);

/* Writes a dict's key as Python prints it. Returns as snprintf(3), or -1 if it has no such form. */
ssize_t lt_py_key(char *buf, size_t size, const struct lt_py *key);

/* For messages. */
struct lt_str lt_py_class(const struct lt_py *o);

/* Whether it is one of numpy's. */
bool lt_py_is_array(const struct lt_py *o);

#endif
