/* SPDX-License-Identifier: MIT */
/* What the benchmark's C programs share. Each prints a figure as a line of JSON. */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static inline double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static inline void report(double start, uint64_t bytes)
{
	printf("{\"seconds\": %.6f, \"bytes\": %ju}\n", now() - start, (uintmax_t)bytes);
}

/* One of a program's several figures, under the name that @format gives. @bytes may be 0. */
__attribute__((format(printf, 3, 4))) static inline void
report_named(double seconds, uint64_t bytes, const char *format, ...)
{
	va_list args;

	printf("{\"seconds\": %.9f, \"bytes\": %ju, \"label\": \"", seconds, (uintmax_t)bytes);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	puts("\"}");
	fflush(stdout);
}

/* The answer to @question, in words. */
__attribute__((format(printf, 2, 3))) static inline void report_fact(const char *question,
								     const char *format, ...)
{
	va_list args;

	printf("{\"label\": \"%s\", \"note\": \"", question);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	puts("\"}");
	fflush(stdout);
}

static inline size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Touches and frees memory, just before a clock starts. wake_memory() in race.py says why. */
static inline void wake_memory(size_t length)
{
	char *memory =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "%zu bytes", length);
	madvise(memory, length, MADV_HUGEPAGE);
	if (madvise(memory, length, MADV_POPULATE_WRITE))
		memset(memory, 1, length);
	munmap(memory, length);
}

/* How much to wake for a load that only passes through the host's buffers. */
static inline size_t buffers_for(size_t file_size)
{
	return smaller(file_size + MiB, GiB);
}

#endif
