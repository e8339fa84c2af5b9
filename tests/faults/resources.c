// SPDX-License-Identifier: MIT
/* Interposes on the calls that get memory and threads, and counts what has not been released. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inject.h"

#define BUCKETS 4096
#define BUCKET_SIZE 16
#define DESCRIPTORS_MAX 48

/* dlsym() may allocate, so these are reached by glibc's other names for them. */
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");
void *libc_aligned_alloc(size_t align, size_t size) __asm__("__libc_memalign");
void libc_free(void *block) __asm__("__libc_free");
#define HEAP(name) (sanitized_##name ? sanitized_##name : libc_##name)

static _Atomic uintptr_t blocks[BUCKETS][BUCKET_SIZE];
static _Atomic long block_count, mapped_bytes, threads;

/*
 * Leaks are counted here, after each scenario. The sanitizer cannot see past the interposed
 * functions, and would report the dynamic linker's blocks. A short quarantine outlasts a scenario,
 * and saves page faults.
 */
const char *sanitizer_options(void) __asm__("__asan_default_options");
UNCHECKED const char *sanitizer_options(void)
{
	return "detect_leaks=0:quarantine_size_mb=16";
}

static UNCHECKED bool replace_entry(const void *block, uintptr_t from, uintptr_t to)
{
	_Atomic uintptr_t *bucket = blocks[((uintptr_t)block * 0x9e3779b97f4a7c15 >> 40) % BUCKETS];

	for (size_t i = 0; i < BUCKET_SIZE; i++) {
		uintptr_t expected = from;

		if (bucket[i] == from && atomic_compare_exchange_strong(&bucket[i], &expected, to))
			return true;
	}
	return false;
}

static UNCHECKED void *note(void *block, const void *caller)
{
	if (block && is_monitored(caller) && replace_entry(block, 0, (uintptr_t)block))
		block_count++;
	return block;
}

static UNCHECKED void forget(const void *block)
{
	if (block && block_count && replace_entry(block, (uintptr_t)block, 0))
		block_count--;
}

static UNCHECKED bool refused(const void *caller)
{
	int error = inject(ALLOCATION, caller);

	if (error)
		errno = error;
	return error;
}

INTERPOSE(void *, malloc, size_t size)
{
	return refused(CALLER) ? NULL : note(HEAP(malloc)(size), CALLER);
}

INTERPOSE(void *, calloc, size_t count, size_t size)
{
	return refused(CALLER) ? NULL : note(HEAP(calloc)(count, size), CALLER);
}

INTERPOSE(void *, aligned_alloc, size_t align, size_t size)
{
	return refused(CALLER) ? NULL : note(HEAP(aligned_alloc)(align, size), CALLER);
}

INTERPOSE(void *, realloc, void *old, size_t size)
{
	if (refused(CALLER))
		return NULL;
	forget(old);
	return note(HEAP(realloc)(old, size), CALLER);
}

INTERPOSE(void, free, void *block)
{
	forget(block);
	HEAP(free)(block);
}

/* A sanitizer's forms of the next three would go around malloc(). */

INTERPOSE(void *, reallocarray, void *old, size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? NULL : interposed_realloc(old, size);
}

INTERPOSE(char *, strdup, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = refused(CALLER) ? NULL : note(HEAP(malloc)(size), CALLER);

	return copy ? memcpy(copy, text, size) : NULL;
}

INTERPOSE(char *, realpath, const char *path, char *out)
{
	char real[PATH_MAX];

	if (!REAL(realpath)(path, out ? out : real))
		return NULL;
	return out ? out : interposed_strdup(real);
}

static long whole_pages(size_t size)
{
	long page = getpagesize();

	return ((long)size + page - 1) / page * page;
}

INTERPOSE(void *, mmap, void *at, size_t size, int prot, int flags, int fd, off_t offset)
{
	void *pages = refused(CALLER) ? MAP_FAILED : REAL(mmap)(at, size, prot, flags, fd, offset);

	if (pages != MAP_FAILED && is_monitored(CALLER))
		mapped_bytes += whole_pages(size);
	return pages;
}
ALSO_64(mmap);

INTERPOSE(int, munmap, void *pages, size_t size)
{
	int ret = REAL(munmap)(pages, size);

	if (!ret && is_monitored(CALLER))
		mapped_bytes -= whole_pages(size);
	return ret;
}

struct start {
	void *(*fn)(void *arg);
	void *arg;
};

static void *run_monitored(void *arg)
{
	struct start start = *(struct start *)arg;

	free(arg);
	monitored = true;
	arg = start.fn(start.arg);
	monitored = false;
	return arg;
}

INTERPOSE(int, pthread_create, pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *),
	  void *arg)
{
	int error = inject(THREAD, CALLER);
	struct start *start;

	if (error || !monitored)
		return error ? error : REAL(pthread_create)(thread, attr, fn, arg);
	monitored = false;
	start = malloc(sizeof(*start));
	if (!start)
		abort();
	*start = (struct start){ fn, arg };
	if (REAL(pthread_create)(thread, attr, run_monitored, start))
		abort();
	monitored = true;
	threads++;
	return 0;
}

INTERPOSE(int, pthread_join, pthread_t thread, void **result)
{
	threads -= monitored;
	return REAL(pthread_join)(thread, result);
}

struct usage usage_now(void)
{
	struct usage usage = { block_count, mapped_bytes, threads, 0 };

	for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
		usage.descriptors += fcntl(fd, F_GETFD) >= 0;
	return usage;
}
