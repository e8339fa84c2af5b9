// SPDX-License-Identifier: MIT
/* The manual's examples of computing on the host, and of lending and streaming tensors. */
#include "manual.h"

EXAMPLE(copying_a_transpose)
{
	struct lt_tensor *x = matrix(2, 3);

#include "lt_copy.3-1.inc"
	ck_assert(lt_tensor_dtype(keep(copy)) == LT_BF16 && at(copy, "[2, 0]") == 2);
	return ret;
}

EXAMPLE(two_tensors_from_one_stream_of_draws)
{
	struct lt_tensor *a = matrix(1, 5), *b = matrix(1, 3), *both = matrix(1, 8);

#include "lt_fill.3-1.inc"
	OK(lt_fill_normal(both, 0, 0.02, 42, 0, NULL, &err));
	check_bytes(data_of(b), (float *)data_of(both) + 5, 12);
	return ret;
}

EXAMPLE(a_linear_layer)
{
	struct lt_tensor *x = matrix(1, 3), *weight = matrix(2, 3);

#include "lt_matmul.3-1.inc"
	ck_assert(at(keep(y), "[0, 1]") == 1 * 4 + 2 * 5);
	return ret;
}

EXAMPLE(the_best_of_each_row)
{
	struct lt_tensor *best, *x = matrix(2, 3);

#include "lt_reduce.3-1.inc"
	check_bytes(data_of(keep(best)), (int64_t[]){ 2, 2 }, 16);
	return ret;
}

EXAMPLE(scaling_and_shifting_in_place)
{
	struct lt_tensor *x = matrix(2, 2), *bias = matrix(1, 2);

#include "lt_unary.3-1.inc"
	check_bytes(data_of(x), (float[]){ 0, 1.5F, 1, 2.5F }, 16);
	return ret;
}

EXAMPLE(wrapping_an_array)
{
	struct lt_tensor *dest;

#include "lt_tensor_new.3-1.inc"
	weights[2][1] = 7;
	ck_assert(at(keep(dest), "[2, 1]") == 7);
	return ret;
}

EXAMPLE(temporaries_in_a_loop)
{
	struct lt_tensor *x = matrix(1, 2), *weights[] = { matrix(2, 2), matrix(2, 2) };
	struct lt_compute_opts opts = { .size = sizeof(opts) };
	struct lt_layout layout = *LAYOUT(LT_F32, 1, 2);
	struct lt_workspace *workspace;
	int layers = 2;
	double total = 0;

	OK(lt_workspace_new(&workspace, NULL, &err));
#define use(t) (total += ((float *)data_of(t))[1], 0)
#include "lt_tensor_alloc.3-1.inc"
	ck_assert(total == 6 && !lt_workspace_mark(workspace));
	lt_workspace_free(workspace);
	return ret;
}

EXAMPLE(lending_through_dlpack)
{
	struct lt_tensor *borrowed, *lazy = stored("m.npz", "w", 2, 2);

#define consume(managed) borrowed = MAKE(lt_dlpack_import, managed)
#include "lt_dlpack_export.3-1.inc"
	ck_assert(at(borrowed, "[1, 1]") == 3);
	return ret;
}

#define WEIGHTS 1
#define TOP_K 2
#define GROUP(t)                                                   \
	{                                                          \
		.tensors = (struct lt_tensor *[]){ t }, .count = 1 \
	}

EXAMPLE(streaming_layers)
{
	struct lt_group layers[] = { GROUP(stored("a.npz", "w", 1, 2)),
				     GROUP(stored("b.npz", "w", 1, 8)) };
	struct lt_streamer *streamer;
	size_t passes = 3, count = 2;
	double total = 0;

#define apply(weights) total += at(*(weights), "[0, -1]")
#include "lt_streamer_new.3-1.inc"
#undef apply
	ck_assert(total == 3 * (1 + 7));
	return ret;
}

EXAMPLE(streaming_chosen_experts)
{
	struct lt_group experts[] = { GROUP(matrix(1, 2)), GROUP(matrix(1, 4)),
				      GROUP(matrix(1, 8)) };
	struct lt_streamer *streamer;
	struct lt_tensor *expert[1];
	size_t chosen[TOP_K];
	double x = 0;

	OK(lt_streamer_new(&streamer, experts, 3,
			   OPTS(lt_streamer_opts, .budget = MiB, .order = chosen), &err));
#define route(chosen, x) memcpy(chosen, (size_t[]){ 2, 0 }, sizeof(chosen))
#define apply(expert, x) x += at(*(expert), "[0, -1]")
#include "lt_streamer_acquire.3-1.inc"
	ck_assert(x == 7 + 1);
	lt_streamer_free(streamer);
	return ret;
}
