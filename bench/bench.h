/* SPDX-License-Identifier: MIT */
/* What the benchmark's C programs share. Each prints one JSON object on one line. */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MiB ((size_t)1 << 20)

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

#endif
