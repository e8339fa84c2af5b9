// SPDX-License-Identifier: MIT
/* Multiplies row-major matrices on a GPU with cuBLAS. */
#include "device/cuda/cublas.h"

#include "base/error.h"

#ifdef HAVE_CUBLAS

#include <cublas_v2.h>
#include <pthread.h>

#include "base/library.h"

#define SONAME(major) "libcublas.so." LT_STRING(major)
#define CALLS(X)        \
	X(cublasCreate) \
	X(cublasSetStream) X(cublasGetStatusString) X(cublasGemmEx) X(cublasGemmStridedBatchedEx)
#define POINTER(call) __typeof__(&(call)) call; /* NOLINT(bugprone-macro-parentheses) */
#define SYMBOL(call) LT_SYMBOL(cublas, call),

static struct {
	CALLS(POINTER)
	struct lt_error outcome;
} cublas;

static void load(void)
{
	static const struct lt_symbol symbols[] = { CALLS(SYMBOL){ 0 } };

	lt_library_load(SONAME(CUBLAS_VER_MAJOR), symbols, &cublas.outcome);
}

static cublasOperation_t operation(const struct lt_matrix *m)
{
	return m->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS is column-major, so it is asked for the transpose of the product: B' A'. */
static cublasStatus_t multiply(cublasHandle_t handle, const struct lt_gemm *g)
{
	cudaDataType type = g->dtype == LT_F64 ? CUDA_R_64F :
			    g->dtype == LT_F32 ? CUDA_R_32F :
			    g->dtype == LT_F16 ? CUDA_R_16F :
						 CUDA_R_16BF;
	cublasComputeType_t compute = g->dtype == LT_F64	    ? CUBLAS_COMPUTE_64F :
				      g->dtype == LT_F32 && g->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 :
								      CUBLAS_COMPUTE_32F;
	float narrow[] = { (float)g->alpha, (float)g->beta };
	const void *alpha = g->dtype == LT_F64 ? (const void *)&g->alpha : &narrow[0];
	const void *beta = g->dtype == LT_F64 ? (const void *)&g->beta : &narrow[1];

	if (g->batch == 1)
		return cublas.cublasGemmEx(handle, operation(&g->b), operation(&g->a), g->n, g->m,
					   g->k, alpha, g->b.data, type, g->b.pitch, g->a.data,
					   type, g->a.pitch, beta, g->c.data, type, g->c.pitch,
					   compute, CUBLAS_GEMM_DEFAULT);
	return cublas.cublasGemmStridedBatchedEx(
		handle, operation(&g->b), operation(&g->a), g->n, g->m, g->k, alpha, g->b.data,
		type, g->b.pitch, (long long)g->b.step, g->a.data, type, g->a.pitch,
		(long long)g->a.step, beta, g->c.data, type, g->c.pitch, (long long)g->c.step,
		g->batch, compute, CUBLAS_GEMM_DEFAULT);
}

int lt_cublas_gemm(void **handle, void *stream, const struct lt_gemm *gemm, struct lt_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	cublasHandle_t ours = *handle;
	cublasStatus_t status;

	pthread_once(&once, load);
	if (cublas.outcome.code)
		return lt_fail(err, -ENOTSUP, "no cuBLAS: %s", cublas.outcome.message);
	status = ours ? CUBLAS_STATUS_SUCCESS : cublas.cublasCreate(&ours);
	if (!status) {
		*handle = ours;
		status = cublas.cublasSetStream(ours, stream);
	}
	if (!status)
		status = multiply(ours, gemm);
	if (status)
		return lt_fail(err, status == CUBLAS_STATUS_ALLOC_FAILED ? -ENOMEM : -EIO,
			       "cuBLAS failed: %s", cublas.cublasGetStatusString(status));
	return 0;
}

#else

int lt_cublas_gemm(void **handle, void *stream, const struct lt_gemm *gemm, struct lt_error *err)
{
	return lt_fail(
		err, -ENOTSUP,
		"this liblazytensor was built without cuBLAS; configure it again where cublas_v2.h is");
}

#endif
