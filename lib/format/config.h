/* SPDX-License-Identifier: MIT */
/* A model's config.json as metadata. */
#ifndef LT_FORMAT_CONFIG_H
#define LT_FORMAT_CONFIG_H

#include "format/table.h"

/* Adds its values to @table, which is to be sealed again. Messages leave naming it to the caller.
 */
int lt_config_parse(struct lt_table *table, struct lt_source *config, struct lt_error *err);

#endif
