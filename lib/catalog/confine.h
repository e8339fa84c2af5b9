/* SPDX-License-Identifier: MIT */
/* Opening a file that a model names, without letting the name or its links lead elsewhere. */
#ifndef LT_CATALOG_CONFINE_H
#define LT_CATALOG_CONFINE_H

#include "io/open.h"

/*
 * Opens @name, which is relative to the folder of @model's path. Fails with -EPERM if it would
 * leave that folder. Messages name the file that was to be opened.
 */
int lt_open_confined(struct lt_source **out, struct lt_opener opener, struct lt_source *model,
		     struct lt_str name, struct lt_error *err);

#endif
