/* SPDX-License-Identifier: MIT */
/*
 * Private pages that a GPU reads by their physical address. If a child shared them, the parent's
 * next write would move it to new pages, and the GPU would go on using the old ones. Linux prevents
 * that only from 5.12. So the child inherits none of them, and gets a copy in their place.
 */
#ifndef LT_BASE_FORK_COPY_H
#define LT_BASE_FORK_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

/* Start it zeroed. */
struct lt_fork_copy {
	LIST_ENTRY(lt_fork_copy) link;
	char *start; /* NULL unless it is listed, which it never is in a child */
	size_t size;
	void *copy; /* during a fork */
};

/* Whether some whole pages are private and anonymous. False where the kernel cannot tell. */
bool lt_pages_are_private(void *start, size_t size);

/* From now on, children get a copy of these whole pages, which have MADV_DONTFORK. */
void lt_fork_copy_add(struct lt_fork_copy *c, void *start, size_t size);
/* Harmless if it is not listed. */
void lt_fork_copy_remove(struct lt_fork_copy *c);

/* For fork.c's handlers. */
void lt_fork_copies_make(void);
void lt_fork_copies_drop(void);
void lt_fork_copies_place(void);

#endif
