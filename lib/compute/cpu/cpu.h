/* SPDX-License-Identifier: MIT */
/* Running an iterator on the CPU: a run of elements at a time, through buffers in the cache. */
#ifndef LT_COMPUTE_CPU_CPU_H
#define LT_COMPUTE_CPU_CPU_H

#include "base/context.h"
#include "compute/iter.h"
#include "compute/simd/kernels.h"

#define LT_RUN_BUFFER(name) union lt_value name[LT_RUN] __attribute__((aligned(64)))

/* An output this large would only push everything else out of the cache. */
#define LT_NONTEMPORAL_MIN (32 * MiB)
/* Going around the cache pays only for runs of so many bytes, which are mostly whole cache lines.
 */
#define LT_NONTEMPORAL_LINE 1024

struct lt_cpu {
	const struct lt_kernels *kernels;
	struct lt_context *ctx; /* NULL to stay on this thread */
	bool nontemporal; /* the output is too large for the cache, so writes go around it */
	/* If set, casts are checked against it, and a value that does not fit goes to *@fault. */
	const struct lt_cast_range *range;
	struct lt_cast_fault *fault;
};

/* Whether the kernel cast_finite() makes this cast. */
static inline bool lt_checks_as_it_casts(enum lt_dtype to, enum lt_dtype from)
{
	if (to == LT_F16 || to == LT_BF16 || to == LT_F8_E4M3 || to == LT_F8_E5M2 ||
	    to == LT_F8_E4M3FNUZ || to == LT_F8_E5M2FNUZ)
		return lt_dtype_is_common_float(from) || from == LT_F64;
	return to == LT_F32 && from == LT_F64;
}

/* run.c */

const struct lt_kernels *lt_kernels_of(const struct lt_context *ctx);
/* On the context's workers, if there are jobs enough and they can be had. */
void lt_cpu_for(const struct lt_cpu *cpu, uint64_t jobs, void (*fn)(void *arg, uint64_t job),
		void *arg);

/* Returns @n elements of an operand as @work: where they lie if that will do, or else in @buf. */
const void *lt_fetch(const struct lt_cpu *cpu, void *buf, const struct lt_operand *from,
		     uint64_t at, uint64_t stride, size_t n, enum lt_dtype work);
void lt_store(const struct lt_cpu *cpu, const struct lt_operand *to, uint64_t at, uint64_t stride,
	      const void *values, size_t n, enum lt_dtype work);
/* As lt_store(), but checked against cpu->range if there is one. Threads may share the fault. */
void lt_store_cast(const struct lt_cpu *cpu, const struct lt_operand *to, uint64_t at,
		   uint64_t stride, const void *values, size_t n, enum lt_dtype work);

/* map.c. The iterator is ordered by operand 0, and a copy within one dtype is in units. */

/* @work is ignored for LT_OP_COPY, which rounds only once. Reorders the iterator. */
void lt_cpu_map(const struct lt_cpu *cpu, struct lt_iter *it, enum lt_op op, enum lt_dtype work);
/* Operand 1 counts the elements. */
void lt_cpu_series(const struct lt_cpu *cpu, struct lt_iter *it, const struct lt_series *series);

/* fused.c. Maps a tile on this thread, if the fused kernel can. */
bool lt_cpu_fused(const struct lt_cpu *cpu, const struct lt_iter *it, enum lt_op op,
		  enum lt_dtype work);

/* fold.c */

/* How many partial results lt_cpu_fold() writes for each output, one whole output after another. */
uint64_t lt_cpu_fold_parts(const struct lt_iter *it, const struct lt_fold *fold);
void lt_cpu_fold(const struct lt_cpu *cpu, const struct lt_iter *it, const struct lt_fold *fold);

/* blas.c. A product of F32 or F64. */
struct lt_gemm;
int lt_blas_gemm(const struct lt_gemm *gemm, struct lt_error *err);

#endif
