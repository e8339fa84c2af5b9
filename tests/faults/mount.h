/* SPDX-License-Identifier: MIT */
/* Makes every file of a program that links it behave as on a network or FUSE mount. */
#ifndef MOUNT_H
#define MOUNT_H

#include "../support/support.h"

enum { FUSE = 0x65735546, NFS = 0x6969, EXT4 = 0xef53 };

/* What is 0 is left as the real filesystem has it. */
extern struct mount {
	long type;
	_Atomic uint64_t inode_shift, device_shift; /* are added to the real numbers */
	bool no_ctime; /* the modification time stands for it */
	bool in_order; /* a write must start where the file ends */
	bool keeps_open_files; /* a file that this process has open cannot be removed */
	bool blind; /* mincore() calls every page resident, and there is no RWF_NOWAIT */
	bool no_shared_maps;
	int rename_error, link_error, folder_sync_error, chmod_error;
	/* Copy number @bad_copy, from 1, stops half way: with @copy_error, or else by a kill. */
	int bad_copy, copy_error;
	void (*before_read)(void); /* of preadv() */

	_Atomic size_t direct_opens, copies;
} mount;

#endif
