// SPDX-License-Identifier: MIT
/* Copies pinned pages just before a fork, and moves the copies into their place in the child. */
#include "base/fork-copy.h"

#include <sys/mman.h>

#include "base/fork.h"
#include "base/pages.h"

/* Guards the list. fork() waits until nobody holds it, so the fork handlers do not take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lt_fork_copy) copies;

/* No other kind of memory takes this advice. */
bool lt_pages_are_private(void *start, size_t size)
{
	bool accepted;

	lt_fork_hold();
	accepted = !madvise(start, size, MADV_WIPEONFORK);
	madvise(start, size, MADV_KEEPONFORK);
	lt_fork_release();
	return accepted;
}

void lt_fork_copy_add(struct lt_fork_copy *c, void *start, size_t size)
{
	lt_lock(&lock);
	*c = (struct lt_fork_copy){ .start = start, .size = lt_round_up(size, lt_page_size()) };
	LIST_INSERT_HEAD(&copies, c, link);
	lt_unlock(&lock);
}

void lt_fork_copy_remove(struct lt_fork_copy *c)
{
	if (!c->start)
		return;
	lt_lock(&lock);
	LIST_REMOVE(c, link);
	c->start = NULL;
	lt_unlock(&lock);
}

/* With no room for a copy, sharing the pages is better than leaving the child a hole. */
void lt_fork_copies_make(void)
{
	for (struct lt_fork_copy *c = LIST_FIRST(&copies); c; c = LIST_NEXT(c, link)) {
		c->copy = lt_pages_map(c->size);
		if (c->copy)
			memcpy(c->copy, c->start, c->size);
		else
			madvise(c->start, c->size, MADV_DOFORK);
	}
}

void lt_fork_copies_drop(void)
{
	for (struct lt_fork_copy *c = LIST_FIRST(&copies); c; c = LIST_NEXT(c, link)) {
		if (c->copy)
			lt_pages_unmap(c->copy, c->size);
		else
			madvise(c->start, c->size, MADV_DONTFORK);
	}
}

void lt_fork_copies_place(void)
{
	for (struct lt_fork_copy *c = LIST_FIRST(&copies); c; c = LIST_NEXT(c, link)) {
		if (c->copy)
			mremap(c->copy, c->size, c->size, MREMAP_MAYMOVE | MREMAP_FIXED, c->start);
		c->start = NULL;
	}
	LIST_INIT(&copies);
}
