// SPDX-License-Identifier: MIT
/* Byte planes' inner loops, for the compiler to vectorise. */
#include "io/codec/planes.h"

#define EACH_WORD _Pragma("omp simd") for
#define EACH_BYTE _Pragma("GCC unroll 8") for

/* @rotated is a constant at each call, so that neither kind of loop pays for the other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): types */
#define DEFINE_LOOPS(bits, word)                                                                   \
	static inline __attribute__((always_inline)) void split##bits(                             \
		uint8_t *planes, const char *words, size_t n, word bias, bool rotated)             \
	{                                                                                          \
		EACH_WORD(size_t i = 0; i < n; i++) {                                              \
			word v = (word)(lt_le##bits(words + i * sizeof(v)) +                       \
					(bias << (bits - 16)));                                    \
                                                                                                   \
			v = rotated ? (word)(v << 1 | v >> (bits - 1)) : v;                        \
			EACH_BYTE(size_t j = 0; j < sizeof(v); j++)                                \
				planes[j * n + i] = (uint8_t)(v >> 8 * j);                         \
		}                                                                                  \
	}                                                                                          \
                                                                                                   \
	static inline __attribute__((always_inline)) void merge##bits(                             \
		char *words, const uint8_t *const *planes, size_t n, word bias, bool rotated)      \
	{                                                                                          \
		const uint8_t *from[sizeof(word)];                                                 \
                                                                                                   \
		memcpy(from, planes, sizeof(from));                                                \
		EACH_WORD(size_t i = 0; i < n; i++) {                                              \
			word v = 0;                                                                \
                                                                                                   \
			EACH_BYTE(size_t j = 0; j < sizeof(v); j++)                                \
				v |= (word)((word)from[j][i] << 8 * j);                            \
			v = rotated ? (word)(v >> 1 | v << (bits - 1)) : v;                        \
			lt_put_le##bits(words + i * sizeof(v), (word)(v - (bias << (bits - 16)))); \
		}                                                                                  \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_LOOPS(16, uint16_t)
DEFINE_LOOPS(32, uint32_t)
DEFINE_LOOPS(64, uint64_t)

#define EITHER(loop, to, from) \
	(m.rotated ? loop(to, from, n, m.bias, true) : loop(to, from, n, 0, false))

void LT_VARIANT(lt_split)(uint8_t *planes, const char *words, size_t n, struct lt_method m)
{
	if (m.width == 2)
		EITHER(split16, planes, words);
	else if (m.width == 4)
		EITHER(split32, planes, words);
	else
		EITHER(split64, planes, words);
}

void LT_VARIANT(lt_merge)(char *words, const uint8_t *const *planes, size_t n, struct lt_method m)
{
	if (m.width == 2)
		EITHER(merge16, words, planes);
	else if (m.width == 4)
		EITHER(merge32, words, planes);
	else
		EITHER(merge64, words, planes);
}
