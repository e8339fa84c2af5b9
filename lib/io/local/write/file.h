/* SPDX-License-Identifier: MIT */
/* Writing, syncing and removing local files. Messages leave naming the file to the caller. */
#ifndef LT_IO_LOCAL_WRITE_FILE_H
#define LT_IO_LOCAL_WRITE_FILE_H

#include "base/text.h"

int lt_write_at(int fd, const void *data, size_t len, uint64_t offset, struct lt_error *err);
/* Allocates @size bytes, where the filesystem can. Fails only if they will not fit. */
int lt_preallocate(int fd, uint64_t size, struct lt_error *err);
/* Closes @fd, after a sync unless @ret is a failure already. Returns the first failure. */
int lt_sync_and_close(int fd, int ret, struct lt_error *err);

/* Writes a small file all at once, durably, with the permissions of @like. */
int lt_write_file(const char *path, const char *like, struct lt_str content, struct lt_error *err);
int lt_sync_folder(const char *path, struct lt_error *err);
/* Makes the folders that @path lies in, durably. Counts in *@made those at its end that are new. */
int lt_make_folders(const char *path, unsigned int *made, struct lt_error *err);
/* Removes the last @count of the folders that @path lies in, as far as they are empty. */
void lt_remove_folders(const char *path, unsigned int count);
/* Removes a file, or a folder with all in it. It is no error if there is nothing. */
int lt_remove(const char *path, struct lt_error *err);

#endif
