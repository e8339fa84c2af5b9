/* SPDX-License-Identifier: MIT */
/* Who may use a new file or folder: those who may use another. */
#ifndef LT_IO_LOCAL_WRITE_PERMISSIONS_H
#define LT_IO_LOCAL_WRITE_PERMISSIONS_H

#include <lazytensor/base.h>
#include <sys/stat.h>

/*
 * Gives @fd the group, the ACL and the mode of @like, whose status is @old, and its owner if we may
 * give files away. Only the bits of the mode that are in @mask count. Where the group or the ACL
 * cannot be kept, nobody gains access by that. Returns 0 or -errno.
 */
int lt_copy_permissions(int fd, const char *like, const struct stat *old, mode_t mask);

/* Returns a descriptor for writing, or an error. @like may be NULL, or need not exist. */
int lt_create_like(const char *path, const char *like, struct lt_error *err);

/* Whether other users may remove our files from a folder with this status. */
bool lt_folder_is_shared(const struct stat *st);
/* Makes a folder in @parent that whoever may clear @parent can clear too. Returns 0 or -errno. */
int lt_make_subfolder(const char *path, const char *parent, const struct stat *st);
/* Makes a folder with the permissions of @like, that its owner can fill. */
int lt_make_folder_like(const char *path, const char *like, struct lt_error *err);

#endif
