/* SPDX-License-Identifier: MIT */
/*
 * Tied names. A state that Python saves stores a shared tensor once, and its metadata maps each of
 * the tensor's other names to the stored one. docs/python.md has the format.
 */
#ifndef LT_CATALOG_TIES_H
#define LT_CATALOG_TIES_H

#include "format/table.h"

#define LT_STATE_KEY "lazytensor.state"

/*
 * Reads the ties of a @state into the metadata of @ties: each key is a tied name, and its text is
 * the stored name. Sets *@nested unless the state is a flat dict of tensors. Fails with -EBADMSG,
 * or with -ENOTSUP for a later version. Messages leave naming the file to the caller.
 */
int lt_ties_parse(struct lt_table *ties, bool *nested, struct lt_str state, struct lt_error *err);

#endif
