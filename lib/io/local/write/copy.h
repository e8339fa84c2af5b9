/* SPDX-License-Identifier: MIT */
/* Copying, for filesystems that lack links or renames. */
#ifndef LT_IO_LOCAL_WRITE_COPY_H
#define LT_IO_LOCAL_WRITE_COPY_H

#include <lazytensor/base.h>

/* Writes the file @from, which has @length bytes, to @fd at @offset. */
int lt_copy_into(int fd, uint64_t offset, const char *from, uint64_t length, struct lt_error *err);
/* Makes @to, durably and with the permissions of @from. */
int lt_copy_file(const char *from, const char *to, struct lt_error *err);
/* The same for a folder with all in it. @to may be an empty folder. A failure removes @to. */
int lt_copy_folder(const char *from, const char *to, struct lt_error *err);
/* Returns 1 if @to is missing or holds the start of @from, 0 if not, or an error. */
int lt_is_partial_copy(const char *from, const char *to, struct lt_error *err);

#endif
