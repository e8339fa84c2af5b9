/* SPDX-License-Identifier: MIT */
/* Writing a file's parts where the filesystem may take them only from front to back. */
#ifndef LT_IO_LOCAL_WRITE_IN_ORDER_H
#define LT_IO_LOCAL_WRITE_IN_ORDER_H

#include <lazytensor/base.h>

/* For one thread at a time. Start it zeroed, and set @end to 0 for each file. */
struct lt_in_order {
	enum { LT_SEEKS_UNKNOWN, LT_SEEKS_WORK, LT_SEEKS_FAIL } seeks;
	uint64_t end; /* of what the file has */
	/* The parts that have come before their turn are in the spool, if @spooled is not 0. */
	uint64_t spool_start, spooled;
	int spool_fd;
};

/* @spool is a free path on the same filesystem. Parts that come late come from front to back. */
int lt_write_in_order(struct lt_in_order *o, int fd, const char *spool, const void *data,
		      size_t len, uint64_t offset, struct lt_error *err);
/* Leaves any spool for the caller to remove. */
void lt_in_order_destroy(struct lt_in_order *o);

#endif
