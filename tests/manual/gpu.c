// SPDX-License-Identifier: MIT
/* The manual's examples that need a GPU. */
#include "../support/gpu.h"
#include "manual.h"

EXAMPLE(a_kernel_of_ones_own)
{
	struct lt_tensor *tensor, *lazy = stored("m.npz", "w", 2, 2);
	struct lt_tensor *copy = MAKE(lt_tensor_new, LAYOUT(LT_F32, 4), GPU);
	struct lt_device gpu = GPU;
	void *data;

#define launch_my_kernel(data, on) \
	CU(cuMemcpyDtoDAsync, address_of(copy), (CUdeviceptr)(data), 16, on)
#include "lt_stream_new.3-1.inc"
	OK(lt_stream_wait(gpu, opts.stream, LT_FOREVER, &err));
	ck_assert(at(copy, "[3]") == 3);
	return ret;
}

#ifdef HAVE_NCCL
/* What MPI does in a job of one rank. examples/mpi runs under the real one. */
typedef int MPI_Comm;
#define MPI_Comm_rank(comm, out) *(out) = 0
#define MPI_Comm_size(comm, out) *(out) = 1
#define MPI_Comm_split_type(comm, type, key, info, out) *(out) = 0
#define MPI_Bcast(...)
#define MPI_Abort(...) return err.code

EXAMPLE(joining_and_loading_together)
{
	const char *path = "m.npz", *names[] = { "w" };
	struct lt_load_item items[1] = { 0 };
	struct lt_tensor *weights[1];
	struct lt_file *file;
	struct lt_comm *comm;
	size_t count = 1;

	stored(path, "w", 2, 2);
#include "lt_comm_new.3-1.inc"
	OK(ret);
#include "lt_comm_load.3-1.inc"
	ck_assert(!ret && at(keep(weights[0]), "[1, 1]") == 3);
	lt_tensor_unref(items->source);
	lt_file_unref(file);
	lt_comm_free(comm);
	return ret;
}
#endif

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, NULL);
	add_examples(tests);
}
