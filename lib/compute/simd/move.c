// SPDX-License-Identifier: MIT
/* Moving bytes: strided copies, transposes and row gathers. */
#include "compute/simd/floats.h"

/* Calls an inline function with @size as a constant last argument. */
#define FOR_SIZE(size, fn, ...)             \
	((size) == 1 ? fn(__VA_ARGS__, 1) : \
	 (size) == 2 ? fn(__VA_ARGS__, 2) : \
	 (size) == 4 ? fn(__VA_ARGS__, 4) : \
	 (size) == 8 ? fn(__VA_ARGS__, 8) : \
		       fn(__VA_ARGS__, 16))

LT_ELEMENT void move_units(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t n,
			   size_t size)
{
	for (size_t i = 0; i < n; i++)
		memcpy(to + i * to_pitch, from + i * from_pitch, size);
}

LT_ELEMENT void splat(char *to, const char *from, size_t n, size_t size)
{
	char pattern[64];
	size_t i = 0;

	if (n * size >= sizeof(pattern))
		move_units(pattern, size, from, 0, sizeof(pattern) / size, size);
	for (; i + sizeof(pattern) <= n * size; i += sizeof(pattern))
		memcpy(to + i, pattern, sizeof(pattern));
	move_units(to + i, size, from, 0, n - i / size, size);
}

void KERNEL(move)(char *to, size_t to_stride, const char *from, size_t from_stride, size_t n,
		  size_t size)
{
	if (to_stride == 1 && from_stride == 1)
		memcpy(to, from, n * size);
	else if (to_stride == 1 && !from_stride)
		FOR_SIZE(size, splat, to, from, n);
	else
		FOR_SIZE(size, move_units, to, to_stride * size, from, from_stride * size, n);
}

#if VECTOR_BYTES == 64
typedef __m512i vector;
#define INTRINSIC(name) _mm512_##name
#define WHOLE(name) _mm512_##name##_si512
#elif VECTOR_BYTES == 32
typedef __m256i vector;
#define INTRINSIC(name) _mm256_##name
#define WHOLE(name) _mm256_##name##_si256
#elif defined(__x86_64__)
typedef __m128i vector;
#define INTRINSIC(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
#endif

#ifdef __x86_64__

/* Sixteen bytes for each lane, from @pitch apart. */
LT_ELEMENT vector load_lanes(const char *from, size_t pitch)
{
#define LANE(n) _mm_loadu_si128((const __m128i_u *)(from + (n)*pitch))
#if VECTOR_BYTES == 64
	return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_set_m128i(LANE(1), LANE(0))),
				  _mm256_set_m128i(LANE(3), LANE(2)), 1);
#elif VECTOR_BYTES == 32
	return _mm256_set_m128i(LANE(1), LANE(0));
#else
	return LANE(0);
#endif
}

#define ZIP(half, a, b)                                      \
	(size == 1 ? INTRINSIC(unpack##half##_epi8)(a, b) :  \
	 size == 2 ? INTRINSIC(unpack##half##_epi16)(a, b) : \
	 size == 4 ? INTRINSIC(unpack##half##_epi32)(a, b) : \
		     INTRINSIC(unpack##half##_epi64)(a, b))

/* A vector's worth of rows, by 16 bytes of each. Perfect shuffles transpose each lane's square. */
LT_ELEMENT void transpose_block(char *to, size_t to_pitch, const char *from, size_t from_pitch,
				size_t size)
{
	size_t side = 16 / size;
	vector v[16], w[16];

	UNROLLED(size_t i = 0; i < side; i++)
		v[i] = load_lanes(from + i * from_pitch, side * from_pitch);
	UNROLLED(int round = __builtin_ctzl(side); round; round--) {
		UNROLLED(size_t i = 0; i < side / 2; i++) {
			w[2 * i] = ZIP(lo, v[i], v[i + side / 2]);
			w[2 * i + 1] = ZIP(hi, v[i], v[i + side / 2]);
		}
		UNROLLED(size_t i = 0; i < side; i++)
			v[i] = w[i];
	}
	UNROLLED(size_t i = 0; i < side; i++)
		WHOLE(storeu)((void *)(to + i * to_pitch), v[i]);
}

void KERNEL(copy_nontemporal)(char *to, const char *from, size_t nbytes)
{
	size_t done = lt_min(-(uintptr_t)to % VECTOR_BYTES, nbytes);

	memcpy(to, from, done);
	for (; done + VECTOR_BYTES <= nbytes; done += VECTOR_BYTES)
		WHOLE(stream)((void *)(to + done), WHOLE(loadu)((const void *)(from + done)));
	memcpy(to + done, from + done, nbytes - done);
}

void KERNEL(store_fence)(void)
{
	_mm_sfence();
}

#else

LT_ELEMENT void transpose_block(char *to, size_t to_pitch, const char *from, size_t from_pitch,
				size_t size)
{
	for (size_t i = 0; i < 16 / size; i++)
		move_units(to + i * to_pitch, size, from + i * size, from_pitch,
			   VECTOR_BYTES / size, size);
}

void KERNEL(copy_nontemporal)(char *to, const char *from, size_t nbytes)
{
	memcpy(to, from, nbytes);
}

void KERNEL(store_fence)(void)
{
}

#endif

LT_ELEMENT void transpose(char *to, size_t to_pitch, const char *from, size_t from_pitch,
			  size_t rows, size_t columns, size_t size)
{
	size_t height = VECTOR_BYTES / size, width = 16 / size;
	size_t tall = lt_round_down(rows, height), wide = lt_round_down(columns, width);

	for (size_t r = 0; r < tall; r += height)
		for (size_t c = 0; c < wide; c += width)
			transpose_block(to + c * to_pitch + r * size, to_pitch,
					from + r * from_pitch + c * size, from_pitch, size);
	for (size_t c = tall == rows ? wide : 0; c < columns; c++) {
		size_t r = c < wide ? tall : 0;

		move_units(to + c * to_pitch + r * size, size, from + r * from_pitch + c * size,
			   from_pitch, rows - r, size);
	}
}

void KERNEL(transpose)(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t rows,
		       size_t columns, size_t size)
{
	FOR_SIZE(size, transpose, to, to_pitch, from, from_pitch, rows, columns);
}

#define SHORT_ROW 512
#define LONG_ROW (64 * KiB)
#define ABREAST ((size_t)4)

LT_ELEMENT void move_step(char *to, const char *from, size_t step)
{
	if (step == VECTOR_BYTES)
		*(stored_floats *)to = *(const stored_floats *)from;
	else
		memcpy(to, from, step);
}

/* An index of -1 with a pitch of 1 is the byte before @from. */
LT_ELEMENT const char *row_at(const char *from, size_t pitch, int64_t index)
{
	return from + index * (ptrdiff_t)pitch;
}

/* Rows of at least @step bytes, in steps of that, the last of which overlaps the one before. */
LT_ELEMENT void gather_by(char *to, size_t to_pitch, const char *from, size_t from_pitch,
			  const int64_t *indices, size_t n, size_t row_bytes, size_t step)
{
	/* Far enough to cover a miss. The hardware follows a long row from its start. */
	size_t ahead = row_bytes > SHORT_ROW ? 2 : 24, early = lt_min(row_bytes, SHORT_ROW);

	for (size_t i = 0, asked = 0; i < n; i++, to += to_pitch) {
		const char *row = row_at(from, from_pitch, indices[i]);

		for (; asked < lt_min(i + ahead + 1, n); asked++) {
			const char *next = row_at(from, from_pitch, indices[asked]);

			for (size_t at = 0; at < early; at += 64)
				__builtin_prefetch(next + at);
			__builtin_prefetch(next + early - 1);
		}
		for (size_t at = 0; at + step < row_bytes; at += step)
			move_step(to + at, row + at, step);
		move_step(to + row_bytes - step, row + row_bytes - step, step);
	}
}

/*
 * A row of a page or so ends before the hardware has got up to speed on it. Copying several at once
 * keeps more misses in flight, as does asking for the next rows' pages in bursts.
 */
static void gather_interleaved(char *to, size_t to_pitch, const char *from, size_t from_pitch,
			       const int64_t *indices, size_t n, size_t row_bytes)
{
	for (size_t i = 0, asked = 0; i < n; i += ABREAST, to += ABREAST * to_pitch) {
		const char *rows[ABREAST];

		for (; i % (2 * ABREAST) == 0 && asked < lt_min(i + 4 * ABREAST, n); asked++) {
			__builtin_prefetch(row_at(from, from_pitch, indices[asked]));
			__builtin_prefetch(row_at(from, from_pitch, indices[asked]) + row_bytes -
					   1);
		}
		UNROLLED(size_t r = 0; r < ABREAST; r++)
			rows[r] = row_at(from, from_pitch, indices[i + r]);
		for (size_t next = 0; next < row_bytes; next += 64) {
			size_t at = lt_min(next, row_bytes - 64);

			UNROLLED(size_t r = 0; r < ABREAST; r++)
				UNROLLED(size_t k = 0; k < 64; k += VECTOR_BYTES)
					move_step(to + r * to_pitch + at + k, rows[r] + at + k,
						  VECTOR_BYTES);
		}
	}
}

void KERNEL(gather)(char *to, size_t to_pitch, const char *from, size_t from_pitch,
		    const int64_t *indices, size_t n, size_t row_bytes)
{
	if (row_bytes > SHORT_ROW && row_bytes <= LONG_ROW) {
		size_t done = lt_round_down(n, ABREAST);

		gather_interleaved(to, to_pitch, from, from_pitch, indices, done, row_bytes);
		to += done * to_pitch;
		indices += done;
		n -= done;
	}
	if (row_bytes >= VECTOR_BYTES)
		gather_by(to, to_pitch, from, from_pitch, indices, n, row_bytes, VECTOR_BYTES);
	else
		FOR_SIZE((size_t)1 << (63 - __builtin_clzl(row_bytes)), gather_by, to, to_pitch,
			 from, from_pitch, indices, n, row_bytes);
}
