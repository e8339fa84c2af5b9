// SPDX-License-Identifier: MIT
/*
 * A stand-in for cuBLAS over the fake driver: naive, column-major, and as strict about its
 * arguments.
 */
#include <cublas_v2.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define LT_STRICT_ALIGNMENT
#include "compute/element/cast.h"
#include "fake.h"
#include "range.h"

struct cublasContext {
	CUcontext context;
	cudaStream_t stream;
};

struct gemm {
	enum lt_dtype dtype;
	bool tf32;
	int m, n, k, batch;
	double alpha, beta;
	struct matrix {
		char *data;
		bool transposed;
		int lead;
		long long step;
	} a, b, c;
};

static uint64_t place(const struct matrix *m, int batch, int row, int column)
{
	return (uint64_t)(batch * m->step + (m->transposed ? column + (long long)row * m->lead :
							     row + (long long)column * m->lead));
}

static double get(const struct gemm *g, const struct matrix *m, int batch, int row, int column)
{
	union lt_value v = lt_get(g->dtype, m->data, place(m, batch, row, column));

	if (g->tf32 && m != &g->c)
		v.f32 = lt_bits_float((lt_float_bits(v.f32) + 0x1000) & ~0x1fffU);
	return lt_convert(v, lt_work_type(g->dtype), LT_F64).f64;
}

static void multiply(void *arg)
{
	const struct gemm *g = arg;

	for (long long at = 0; at < (long long)g->batch * g->m * g->n; at++) {
		int row = (int)(at % g->m), column = (int)(at / g->m % g->n),
		    batch = (int)(at / g->m / g->n);
		union lt_value sum = { .f64 = 0 };

		for (int i = 0; i < g->k; i++)
			sum.f64 += get(g, &g->a, batch, row, i) * get(g, &g->b, batch, i, column);
		sum.f64 = g->alpha * sum.f64 +
			  (g->beta == 0 ? 0 : g->beta * get(g, &g->c, batch, row, column));
		lt_put(g->dtype, g->c.data, place(&g->c, batch, row, column), sum, LT_F64);
	}
}

static void forbid(bool misuse, const char *what)
{
	if (!misuse)
		return;
	fprintf(stderr, "fake libcublas: %s\n", what);
	abort();
}

/* A handle belongs to the GPU that was current when it was made. */
static void check_context(cublasHandle_t handle)
{
	CUcontext context;

	cuCtxGetCurrent(&context);
	forbid(!context || context != handle->context,
	       "a handle is used without its context current");
}

/* They may interleave. */
static bool results_overlap(const struct gemm *g)
{
	for (int i = 1; i < g->batch; i++) {
		long long row = i * g->c.step % g->c.lead, column = i * g->c.step / g->c.lead;

		if ((row < g->m && column < g->n) || (g->c.lead - row < g->m && column + 1 < g->n))
			return true;
	}
	return false;
}

/* Of a matrix that has @rows and @columns once its operation is applied. */
static bool check_matrix(const struct gemm *g, const struct matrix *m, int rows, int columns)
{
	uint64_t size = g->dtype == LT_F64 ? 8 : g->dtype == LT_F32 ? 4 : 2;

	fake_check_range("a product", m->data,
			 (place(m, g->batch - 1, rows - 1, columns - 1) + 1) * size);
	return (uintptr_t)m->data % size == 0;
}

static bool is_supported(const struct gemm *g, cudaDataType type, cublasComputeType_t compute)
{
	if (type == CUDA_R_64F)
		return compute == CUBLAS_COMPUTE_64F;
	if (type == CUDA_R_32F)
		return compute == CUBLAS_COMPUTE_32F || g->tf32;
	return (type == CUDA_R_16F || type == CUDA_R_16BF) && compute == CUBLAS_COMPUTE_32F;
}

cublasStatus_t cublasCreate(cublasHandle_t *out)
{
	static struct cublasContext handles[16];
	static _Atomic int made;
	int number = made++;

	if (number >= 16)
		return CUBLAS_STATUS_ALLOC_FAILED;
	*out = &handles[number];
	cuCtxGetCurrent(&(*out)->context);
	check_context(*out);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
	check_context(handle);
	handle->stream = stream;
	return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
	return status == CUBLAS_STATUS_INVALID_VALUE ? "the fake was given an invalid value" :
						       "reported by the fake";
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
					  cublasOperation_t op_b, int m, int n, int k,
					  const void *alpha, const void *a, cudaDataType type_a,
					  int lda, long long step_a, const void *b,
					  cudaDataType type_b, int ldb, long long step_b,
					  const void *beta, void *c, cudaDataType type_c, int ldc,
					  long long step_c, int batch, cublasComputeType_t compute,
					  cublasGemmAlgo_t algorithm)
{
	bool wide = compute == CUBLAS_COMPUTE_64F;
	struct gemm g = {
		.dtype = type_a == CUDA_R_64F ? LT_F64 :
			 type_a == CUDA_R_32F ? LT_F32 :
			 type_a == CUDA_R_16F ? LT_F16 :
						LT_BF16,
		.tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32,
		.m = m,
		.n = n,
		.k = k,
		.batch = batch,
		.alpha = wide ? *(const double *)alpha : *(const float *)alpha,
		.beta = wide ? *(const double *)beta : *(const float *)beta,
		.a = { (char *)a, op_a == CUBLAS_OP_T, lda, step_a },
		.b = { (char *)b, op_b == CUBLAS_OP_T, ldb, step_b },
		.c = { c, false, ldc, step_c },
	};

	check_context(handle);
	if (op_a > CUBLAS_OP_T || op_b > CUBLAS_OP_T || step_a < 0 || step_b < 0 || step_c < 0)
		return CUBLAS_STATUS_INVALID_VALUE;
	if (m < 1 || n < 1 || k < 1 || batch < 1 || lda < (g.a.transposed ? k : m) ||
	    ldb < (g.b.transposed ? n : k) || ldc < m)
		return CUBLAS_STATUS_INVALID_VALUE;
	if (type_a != type_b || type_a != type_c || !is_supported(&g, type_a, compute) ||
	    algorithm != CUBLAS_GEMM_DEFAULT)
		return CUBLAS_STATUS_NOT_SUPPORTED;
	if (!check_matrix(&g, &g.a, m, k) || !check_matrix(&g, &g.b, k, n) ||
	    !check_matrix(&g, &g.c, m, n))
		return CUBLAS_STATUS_INVALID_VALUE;
	forbid(results_overlap(&g), "the results of a batch overlap");
	forbid(c == a || c == b, "a product is written over its input");
	return fake_queue_work(handle->stream, multiply, &g, sizeof(g),
			       (char **[]){ &g.a.data, &g.b.data, &g.c.data }, 3) ?
		       CUBLAS_STATUS_EXECUTION_FAILED :
		       CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
			    int m, int n, int k, const void *alpha, const void *a,
			    cudaDataType type_a, int lda, const void *b, cudaDataType type_b,
			    int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
			    cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
	return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b,
					  type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, compute,
					  algorithm);
}
