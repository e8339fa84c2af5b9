/* SPDX-License-Identifier: MIT */
/* The tests' own way to the CUDA driver, real or fake, as a caller of the library has. */
#ifndef GPU_H
#define GPU_H

#include <cuda.h>

#include "support.h"

#define CPU ((struct lt_device){ LT_DEVICE_CPU, 0 })
#define GPU ((struct lt_device){ LT_DEVICE_CUDA, 0 })
#define PINNED ((struct lt_device){ LT_DEVICE_PINNED, 0 })

#define SYMBOL_NAME(call) #call
/* Makes a driver call. With CU(), it must succeed. */
#define TRY(call, ...) ((__typeof__(call) *)driver_symbol(SYMBOL_NAME(call)))(__VA_ARGS__)
#define CU(call, ...) ck_assert_int_eq(TRY(call, __VA_ARGS__), CUDA_SUCCESS)

/* NULL if there is no driver, or no such symbol. */
void *driver_symbol(const char *name);

/* Skips the whole program unless the first GPU works. */
void require_gpu(void);
/* Skips the whole program unless the first GPU works and the library has kernels for it. */
void require_kernels(void);
bool has_cublas(void);

/* A fixture: makes the first GPU's primary context current, and makes @stream and @ctx. */
void gpu_setup(void);
void gpu_setup_on(int index);
void gpu_teardown(void);
extern CUstream stream;
extern struct lt_context *ctx;
/* So that what the driver still has allocated is a leak. */
void empty_default_caches(void);

/* In a child within that fixture, @misuse must make a fake abort, and say so. */
void check_complaint(void (*misuse)(int how), int how, const char *complaint);

static inline CUdeviceptr address_of(const struct lt_tensor *tensor)
{
	return (CUdeviceptr)data_of(tensor);
}

/* A host function that holds its stream up for 0.2 s. */
void delay_stream(void *unused);

/*
 * Holds @on up until open_gate(), on the GPU: a driver may hold other calls up behind a host
 * function that blocks. One at a time.
 */
void close_gate(CUstream on);
void open_gate(void);

/* noise(), as a host tensor of U8, which is kept. */
struct lt_tensor *noise_tensor(size_t size, uint64_t seed);
/* A contiguous copy, which is kept, loaded in order on @stream. */
struct lt_tensor *copy_on(struct lt_device device, struct lt_tensor *tensor);
/* Copies a GPU tensor to the host, in order on @stream, without the library. */
void fetch(void *to, const struct lt_tensor *from);
void check_gpu_noise(const struct lt_tensor *tensor, uint64_t seed);

#endif
