/* SPDX-License-Identifier: MIT */
/* Small files beside a model, in a local folder or at a URL. */
#ifndef SIDE_IO_H
#define SIDE_IO_H

#include "model/model.h"

/* The largest tokenizers have some tens of megabytes. */
#define SIZE_LIMIT (1 << 28)

/* A name in a folder, with any password and query that @model, which may be NULL, was opened by. */
char *path_in(const struct model *model, const char *folder, const char *name);
int fail_with_errno(const char *path, const char *action, struct lt_error *err);
/* Storage that may not be listed refuses the names that it lacks. */
bool is_absent(int code);
/* The text is from malloc(), and has a NUL after it. */
int read_file(char **text, size_t *size, const char *path, struct lt_error *err);
/* By a rename, which also keeps it from writing through a link into a download cache. */
int replace_file(const char *folder, const char *name, const char *text, size_t size,
		 struct lt_error *err);
bool has_file(const struct model *model, const char *folder, const char *name);

#endif
