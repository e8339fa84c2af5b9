/* SPDX-License-Identifier: MIT */
/* Arithmetic, reference counts and unaligned reads. */
#ifndef LT_BASE_UTIL_H
#define LT_BASE_UTIL_H

#include <endian.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KiB ((uint64_t)1 << 10)
#define MiB ((uint64_t)1 << 20)
#define GiB ((uint64_t)1 << 30)

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

static inline uint64_t lt_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t lt_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t lt_round_down(uint64_t n, uint64_t step)
{
	return n - n % step;
}

static inline uint64_t lt_round_up(uint64_t n, uint64_t step)
{
	return lt_round_down(n + step - 1, step);
}

static inline int64_t lt_nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline uint64_t lt_div_up(uint64_t n, uint64_t step)
{
	return (n + step - 1) / step;
}

/* Whether [offset, offset + length) lies within [0, size). Cannot wrap. */
static inline bool lt_within(uint64_t offset, uint64_t length, uint64_t size)
{
	return offset <= size && length <= size - offset;
}

/* Sizes stop at INT64_MAX, so that they fit strides and off_t, and so that two can be added. */
static inline bool lt_mul_fits(uint64_t *out, uint64_t a, uint64_t b)
{
	return !__builtin_mul_overflow(a, b, out) && *out <= INT64_MAX;
}

static inline bool lt_add_fits(uint64_t *out, uint64_t a, uint64_t b)
{
	return !__builtin_add_overflow(a, b, out) && *out <= INT64_MAX;
}

/*
 * Returns @array with room for one more than its @count elements, or NULL. The room doubles
 * whenever the count reaches a power of two, so the array must have grown by this call alone.
 */
static inline void *lt_grow(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : reallocarray(array, 2 * count + 1, size);
}

typedef atomic_size_t lt_refs;

static inline void lt_refs_get(lt_refs *refs)
{
	atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* True if that was the last reference. */
static inline bool lt_refs_put(lt_refs *refs)
{
	return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

/* For weak pointers: fails once the last reference has gone. */
static inline bool lt_refs_try_get(lt_refs *refs)
{
	size_t n = atomic_load(refs);

	while (n && !atomic_compare_exchange_weak(refs, &n, n + 1))
		;
	return n;
}

static inline uint16_t lt_le16(const void *p)
{
	uint16_t v;

	memcpy(&v, p, sizeof(v));
	return le16toh(v);
}

static inline uint32_t lt_le32(const void *p)
{
	uint32_t v;

	memcpy(&v, p, sizeof(v));
	return le32toh(v);
}

static inline uint64_t lt_le64(const void *p)
{
	uint64_t v;

	memcpy(&v, p, sizeof(v));
	return le64toh(v);
}

static inline void lt_put_le16(void *p, uint16_t v)
{
	v = htole16(v);
	memcpy(p, &v, sizeof(v));
}

static inline void lt_put_le32(void *p, uint32_t v)
{
	v = htole32(v);
	memcpy(p, &v, sizeof(v));
}

static inline void lt_put_le64(void *p, uint64_t v)
{
	v = htole64(v);
	memcpy(p, &v, sizeof(v));
}

#endif
