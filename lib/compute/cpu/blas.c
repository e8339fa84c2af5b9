// SPDX-License-Identifier: MIT
/*
 * Multiplies matrices with the system's CBLAS. That is loaded on first use, since its threads would
 * tax programs that only load.
 */
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/library.h"
#include "compute/cpu/cpu.h"
#include "device/device.h"

/* Fixed by the CBLAS standard, so no header is needed to build. */
enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };

static struct {
	void (*cblas_sgemm)(int order, int trans_a, int trans_b, int m, int n, int k, float alpha,
			    const void *a, int lda, const void *b, int ldb, float beta, void *c,
			    int ldc);
	void (*cblas_dgemm)(int order, int trans_a, int trans_b, int m, int n, int k, double alpha,
			    const void *a, int lda, const void *b, int ldb, double beta, void *c,
			    int ldc);
	struct lt_error outcome;
} blas;

static void load(void)
{
	static const struct lt_symbol symbols[] = { LT_SYMBOL(blas, cblas_sgemm),
						    LT_SYMBOL(blas, cblas_dgemm),
						    { 0 } };
	const char *chosen = secure_getenv("LAZYTENSOR_BLAS");

	lt_library_load(chosen && *chosen ? chosen : "libopenblas.so.0", symbols, &blas.outcome);
}

int lt_blas_gemm(const struct lt_gemm *g, struct lt_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int trans_a = g->a.transposed ? TRANSPOSED : AS_IS,
	    trans_b = g->b.transposed ? TRANSPOSED : AS_IS;
	size_t size = g->dtype == LT_F32 ? sizeof(float) : sizeof(double);

	pthread_once(&once, load);
	if (blas.outcome.code)
		return lt_fail(
			err, -ENOTSUP,
			"no BLAS: %s; install OpenBLAS, or name another CBLAS in LAZYTENSOR_BLAS",
			blas.outcome.message);
	for (size_t i = 0; i < (size_t)g->batch; i++) {
		const char *a = g->a.data + i * g->a.step * size,
			   *b = g->b.data + i * g->b.step * size;
		char *c = g->c.data + i * g->c.step * size;

		if (g->dtype == LT_F32)
			blas.cblas_sgemm(ROW_MAJOR, trans_a, trans_b, g->m, g->n, g->k,
					 (float)g->alpha, a, g->a.pitch, b, g->b.pitch,
					 (float)g->beta, c, g->c.pitch);
		else
			blas.cblas_dgemm(ROW_MAJOR, trans_a, trans_b, g->m, g->n, g->k, g->alpha, a,
					 g->a.pitch, b, g->b.pitch, g->beta, c, g->c.pitch);
	}
	return 0;
}
