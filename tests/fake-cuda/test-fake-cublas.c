// SPDX-License-Identifier: MIT
/* That the fake cuBLAS refuses what the real one refuses, and catches what would corrupt memory. */
#include <cublas_v2.h>
#include <dlfcn.h>

#include "../support/gpu.h"

#define BLAS(call, ...) ((__typeof__(call) *)dlsym(library, SYMBOL_NAME(call)))(__VA_ARGS__)
#define TEXT(number) SYMBOL_NAME(number)

static void *library;

/* Two products of 4 by 4, side by side in each buffer. */
static struct {
	cublasHandle_t handle;
	char *a, *c;
	int lead;
	long long step;
	cudaDataType type;
	cublasComputeType_t compute;
} g;

static char *buffer_on(int index)
{
	return data_of(MAKE(lt_tensor_new, LAYOUT(LT_F32, 128),
			    (struct lt_device){ LT_DEVICE_CUDA, index }));
}

static void prepare(void)
{
	ck_assert(!BLAS(cublasCreate, &g.handle) && !BLAS(cublasSetStream, g.handle, stream));
	g.a = buffer_on(0);
	g.c = buffer_on(0);
	g.lead = 8;
	g.step = 4;
	g.type = CUDA_R_32F;
	g.compute = CUBLAS_COMPUTE_32F;
}

static cublasStatus_t multiply(void)
{
	const float one = 1, zero = 0;

	return BLAS(cublasGemmStridedBatchedEx, g.handle, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one,
		    g.a, CUDA_R_32F, 4, 16, g.a, g.type, 4, 0, &zero, g.c, CUDA_R_32F, g.lead,
		    g.step, 2, g.compute, CUBLAS_GEMM_DEFAULT);
}

START_TEST(bad_arguments_are_refused)
{
	gpu_setup();
	prepare();
	ck_assert_int_eq(multiply(), CUBLAS_STATUS_SUCCESS);
	CU(cuStreamSynchronize, stream);
	g.lead = _i == 0 ? 3 : g.lead;
	g.a += _i == 1;
	g.type = _i == 2 ? CUDA_R_16F : g.type;
	g.compute = _i == 3 ? CUBLAS_COMPUTE_32I : g.compute;
	ck_assert_int_eq(multiply(),
			 _i < 2 ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_NOT_SUPPORTED);
}
END_TEST

static const char *const complaints[] = {
	"without its context current",
	"a stream that belongs to another context",
	"GPU memory of another context",
	"are not GPU memory",
	"cross the edge",
	"the results of a batch overlap",
	"written over its input",
};

static void misuse(int how)
{
	struct lt_device second = { LT_DEVICE_CUDA, 1 };
	CUcontext other;
	float host[32];
	void *foreign;

	prepare();
	CU(cuDevicePrimaryCtxRetain, &other, 1);
	OK(lt_stream_new(&foreign, second, 0, &err));
	if (how == 0)
		CU(cuCtxPushCurrent, other);
	if (how == 1)
		BLAS(cublasSetStream, g.handle, foreign);
	g.a = how == 2 ? buffer_on(1) : how == 3 ? (char *)host : how == 6 ? g.c : g.a;
	g.lead = how == 4 ? 64 : g.lead;
	g.step = how == 5 ? 5 : g.step;
	multiply();
}

START_TEST(the_fake_catches_misuse)
{
	check_complaint(misuse, _i, complaints[_i]);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	library = dlopen("libcublas.so." TEXT(CUBLAS_VER_MAJOR), RTLD_NOW);
	if (!library || !driver_symbol("fake_cuda"))
		skip("this is not the fake cuBLAS");
	tcase_add_loop_test(tests, bad_arguments_are_refused, 0, 4);
	tcase_add_loop_test(tests, the_fake_catches_misuse, 0, ARRAY_SIZE(complaints));
}
