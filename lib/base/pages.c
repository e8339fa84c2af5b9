// SPDX-License-Identifier: MIT
/* Maps, faults in and discards anonymous memory, aligned so that the kernel can use huge pages. */
#include "base/pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define TOUCHES 256

size_t lt_page_size(void)
{
	return (size_t)getpagesize();
}

void *lt_pages_map(size_t size)
{
	size_t slack = size >= LT_HUGE_PAGE ? LT_HUGE_PAGE : 0, head;
	char *raw;

	size = lt_round_up(size, lt_page_size());
	raw = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (raw == MAP_FAILED)
		return NULL;
	if (!slack)
		return raw;

	head = -(uintptr_t)raw % LT_HUGE_PAGE;
	if (head)
		munmap(raw, head);
	munmap(raw + head + size, slack - head);
	madvise(raw + head, size, MADV_HUGEPAGE);
	return raw + head;
}

void lt_pages_unmap(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}

void lt_pages_populate(void *start, size_t size)
{
	size_t head = (uintptr_t)start % lt_page_size();

	madvise((char *)start - head, size + head, MADV_POPULATE_WRITE);
}

/* The kernel copies a byte of each page for us, and so takes the faults. */
bool lt_pages_touch(const void *start, size_t size)
{
	pid_t self = (pid_t)syscall(SYS_gettid);
	struct iovec from[TOUCHES];
	char to[TOUCHES];

	for (size_t at = 0, count; at < size;) {
		for (count = 0; count < TOUCHES && at < size; at += lt_page_size())
			from[count++] = (struct iovec){ (char *)start + at, 1 };
		if (process_vm_writev(self, from, count, &(struct iovec){ to, count }, 1, 0) !=
		    (ssize_t)count)
			return false;
	}
	return true;
}

void lt_pages_discard(void *start, size_t size)
{
	size_t page = lt_page_size(), head = -(uintptr_t)start % page;

	if (size >= head + page)
		madvise((char *)start + head, lt_round_down(size - head, page), MADV_DONTNEED);
}

void *lt_malloc_huge(size_t size)
{
	void *p;

	if (size < LT_HUGE_PAGE)
		return malloc(size ? size : 1);
	size = lt_round_up(size, LT_HUGE_PAGE);
	p = aligned_alloc(LT_HUGE_PAGE, size);
	if (p)
		madvise(p, size, MADV_HUGEPAGE);
	return p;
}
