// SPDX-License-Identifier: MIT
/* Casts that a GPU makes in a load refuse, mend and saturate the values that the CPU does. */
#include <float.h>
#include <math.h>

#include "../../support/gpu.h"

enum { COUNT = 4096, AT = 3001 };
enum route { TO_GPU, FROM_GPU, WITHIN_GPU, STRIDED, ROUTES };

static const struct cast {
	enum lt_dtype from, to;
	double value;
	const char *complaint; /* or NULL if it becomes @result unasked */
	double result;
} casts[] = {
	{ LT_F32, LT_F16, 65519, NULL, 65504 },
	{ LT_F32, LT_F16, 65520, "its value 65520 does not fit F16", 65504 },
	{ LT_F32, LT_F16, -INFINITY, NULL, -INFINITY },
	{ LT_F32, LT_BF16, -FLT_MAX, NULL, -0x1.fep127 },
	{ LT_F64, LT_F32, 1e39, "its value 1e+39 does not fit F32", FLT_MAX },
	{ LT_BF16, LT_F8_E4M3, -512, "its value -512 does not fit F8_E4M3", -448 },
	{ LT_F16, LT_I32, 2.5, "2.5 is not a whole number", 2 },
	{ LT_I8, LT_U16, -3, "its value -3 does not fit U16", 0 },
	{ LT_I64, LT_I16, 40000, "its value 40000 does not fit I16", 32767 },
};

/* Ones, but for the cast's value. */
static struct lt_tensor *new_source(const struct cast *cast)
{
	struct lt_tensor *t = MAKE(lt_full, LAYOUT(LT_F64, COUNT), CPU, lt_arg_real(1), NULL);

	((double *)data_of(t))[AT] = cast->value;
	return MAKE(lt_copy, t, OPTS(lt_compute_opts, .dtype = cast->from));
}

static void check_result(struct lt_tensor *t, size_t at, double want)
{
	const double *got =
		data_of(MAKE(lt_copy, copy_on(CPU, t), OPTS(lt_compute_opts, .dtype = LT_F64)));

	ck_assert_msg(got[at] == want && got[at - 1] == 1, "%g, not %g", got[at], want);
}

START_TEST(a_value_that_does_not_fit_fails_or_saturates)
{
	const struct cast *cast = &casts[_i];

	for (enum route route = 0; route < ROUTES; route++) {
		struct lt_tensor *source = route == TO_GPU ? new_source(cast) :
							     copy_on(GPU, new_source(cast)),
				 *t;
		struct lt_load_opts *opts =
			OPTS(lt_load_opts, .context = ctx, .device = route == FROM_GPU ? CPU : GPU,
			     .stream = stream, .dtype = cast->to, .flags = LT_LOAD_STREAM_ORDERED);

		source = route == STRIDED ? part(source, "[1::2]") : source;
		if (cast->complaint) {
			FAILS(lt_tensor_load(&t, source, opts, &err), -ERANGE, cast->complaint);
			opts->flags |= LT_LOAD_SATURATE;
		}
		check_result(MAKE(lt_tensor_load, source, opts), route == STRIDED ? AT / 2 : AT,
			     cast->result);
	}
}
END_TEST

/* They are neighbours, and so share a chunk. */
START_TEST(only_the_tensor_with_that_value_fails)
{
	struct lt_load_item *items;
	struct lt_load *load;
	struct lt_tensor *t;
	struct blob model = typed_blob(
		LT_I8, COUNT, data_of(new_source(&(struct cast){ .from = LT_I8, .value = 5 })),
		COUNT, 3, 0);
	size_t count, index;

	model.data[model.size - COUNT - 1] = -9;
	save("m", model);
	items = open_items("m", &count, ctx);
	for (size_t i = 0; i < count; i++)
		items[i].dtype = LT_U32;
	OK(lt_load_start(&load, items, count, OPTS(lt_load_opts, .device = _i ? GPU : CPU), &err));
	for (size_t i = 0; i < count; i++) {
		int ret = lt_load_next(load, LT_FOREVER, &index, &t, &err);

		if (index == 1)
			FAILS(ret, -ERANGE, "'t1': its value -9");
		else
			check_result(keep(t), AT, 5);
	}
	lt_load_free(load);
	free_items(items, count);
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, a_value_that_does_not_fit_fails_or_saturates, 0,
			    ARRAY_SIZE(casts));
	tcase_add_loop_test(tests, only_the_tensor_with_that_value_fails, 0, 2);
}
