/* SPDX-License-Identifier: MIT */
/* What the kind of a filesystem says about how to use it. */
#ifndef LT_IO_LOCAL_FILESYSTEM_H
#define LT_IO_LOCAL_FILESYSTEM_H

enum {
	LT_FS_LOCAL = 1 << 0, /* only this host uses it, so locks and link counts can be trusted */
	LT_FS_MEMORY = 1 << 1,
	LT_FS_SERVED = 1 << 2, /* a server or a FUSE daemon answers what is not cached */
	LT_FS_RENUMBERS = 1 << 3, /* a file that is not open may get another inode number */
	LT_FS_IN_ORDER = 1 << 4, /* it may take a file's bytes only from front to back */
	LT_FS_STREAMS = 1 << 5, /* an open file is one download, which starts anew for each jump */
};

/* LT_FS_*, or 0 for a filesystem of which nothing is known. */
unsigned int lt_filesystem_of(int fd);
/* The same, but never with LT_FS_STREAMS. */
unsigned int lt_filesystem_at(const char *path);

#endif
