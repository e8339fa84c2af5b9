// SPDX-License-Identifier: MIT
/* Gathers that do not wait for the stream: with indices on the host, or with LT_COMPUTE_NO_WAIT. */
#include <stdatomic.h>

#include "../../fake-cuda/fake.h"
#include "gpu-launches.h"
#include "gpu-pairs.h"

enum { ROWS = 16, COLUMNS = 52 };

static struct lt_tensor *indices_of(enum lt_dtype dtype, const int64_t *values, int64_t count)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_I64, count), CPU);

	memcpy(data_of(t), values, lt_tensor_nbytes(t));
	return cast(t, dtype);
}

#define INDICES(dtype, ...) \
	indices_of(dtype, (int64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })))

static void note(void *ran)
{
	*(atomic_bool *)ran = true;
}

/* Gathers into a guarded tensor. Left to itself, the fake runs a stream only when made to wait. */
static void gather_like(struct lt_tensor *want, struct lt_tensor *x, struct lt_tensor *indices)
{
	static atomic_bool ran;
	bool shows = driver_symbol("fake_cuda") && !getenv("FAKE_CUDA_SCHEDULE");

	opts.dest = guarded(want);
	CU(cuStreamSynchronize, stream);
	ran = false;
	CU(cuLaunchHostFunc, stream, note, &ran);
	OK(lt_gather_rows(NULL, x, indices, &opts, &err));
	ck_assert_msg(!shows || !ran, "the gather waited for the stream");
}

START_TEST(indices_on_the_host_are_sent_without_a_wait)
{
	struct pair x = sample(LT_F32, ROWS, COLUMNS, 1, true);
	struct lt_tensor *many = sample(LT_U8, 30, 50, 2, false).on[0];
	struct lt_tensor *cases[] = {
		INDICES(LT_I64, 15, 0, 3, 3),	       INDICES(LT_I32, 7),
		part(INDICES(LT_I64, 9, 2), "1"),      copy_on(PINNED, INDICES(LT_I64, 4, 1)),
		MAKE(lt_tensor_transpose, many, 0, 1),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct lt_tensor *want = MAKE(lt_gather_rows, x.on[0], cases[i], NULL);

		TELL("case %zu", i);
		gather_like(want, x.on[1], cases[i]);
		/* The call has read them. */
		OK(lt_fill(cases[i], lt_arg_integer(5), NULL, &err));
		compare(want, SAME_BITS, __LINE__);
		check_launches("units");
	}
	BOTH(SAME_BITS, lt_gather_rows, x.on[side], part(many, ":0"));
}
END_TEST

START_TEST(queued_gathers_keep_their_own_indices_and_later_ones_pin_nothing)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");
	struct pair x = sample(LT_I32, ROWS, COLUMNS, 1, false);
	struct lt_tensor *got[4], *all = INDICES(LT_I64, 9, 8, 7, 6, 5, 4), *at[4];
	long registrations;

	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	for (int i = 0; i < 4; i++) {
		at[i] = part(all, (const char *[]){ ":2", "1:", "2:5", "3:" }[i]);
		got[i] = MAKE(lt_gather_rows, x.on[1], at[i], &opts);
	}
	for (int i = 0; i < 4; i++)
		check_bytes(data_of(copy_on(CPU, got[i])),
			    data_of(MAKE(lt_gather_rows, x.on[0], at[i], NULL)),
			    lt_tensor_nbytes(got[i]));
	registrations = fake ? fake->registrations_made : 0;
	MAKE(lt_gather_rows, x.on[1], all, &opts);
	ck_assert(!fake || fake->registrations_made == registrations);
	CU(cuStreamSynchronize, stream);
}
END_TEST

START_TEST(a_checked_index_that_is_bad_fails_before_anything_is_written)
{
	struct pair x = sample(LT_F32, ROWS, COLUMNS, 1, true);
	struct lt_tensor *before = cast(part(x.on[0], ":2"), LT_F32);
	struct lt_tensor *large = INDICES(LT_I64, 1, ROWS), *negative = INDICES(LT_I8, -1, 2);

	opts.dest = guarded(before);
	OK(lt_copy(NULL, part(x.on[1], ":2"), &opts, &err));
	FAILS(lt_gather_rows(NULL, x.on[1], copy_on(GPU, large), &opts, &err), -ERANGE, "index 16");
	/* On the host, checking costs no wait, so the flag changes nothing. */
	for (int i = 0; i < 2; i++, opts.flags = LT_COMPUTE_NO_WAIT) {
		FAILS(lt_gather_rows(NULL, x.on[1], large, &opts, &err), -ERANGE, "index 16");
		FAILS(lt_gather_rows(NULL, x.on[1], negative, &opts, &err), -ERANGE, "negative");
	}
	FAILS(lt_gather_rows(NULL, part(x.on[1], ":0"), copy_on(GPU, large), &opts, &err), -ERANGE,
	      "size 0");
	FAILS(lt_gather_rows(NULL, x.on[1], copy_on(GPU, cast(large, LT_F32)), &opts, &err),
	      -EINVAL, "must be integers");
	compare(before, SAME_BITS, __LINE__);
	opts.dest = before;
	FAILS(lt_gather_rows(NULL, x.on[0], large, &opts, &err), -ERANGE, "index 16");
	FAILS(lt_gather_rows(NULL, x.on[0], copy_on(GPU, large), &opts, &err), -EINVAL, "cuda:0");
}
END_TEST

START_TEST(an_unchecked_index_that_is_bad_picks_zeros)
{
	struct pair whole = sample(LT_BF16, ROWS + 2, COLUMNS, 1, false);
	/* A row lies on either side of the table, for a bad index to find. */
	const struct pair tables[] = { slice(whole, "1:-1"), slice(whole, "1:-1, 1::2"),
				       slice(whole, "1:-1, 0") };
	struct lt_tensor *cases[][2] = {
		{ INDICES(LT_I64, 15, ROWS, -1, 0, INT64_MAX, INT64_MIN, (1LL << 32) + 1),
		  INDICES(LT_I64, 15, ROWS, ROWS, 0, ROWS, ROWS, ROWS) },
		{ INDICES(LT_I32, -1, 2), INDICES(LT_I64, ROWS, 2) },
		{ INDICES(LT_U8, 255), INDICES(LT_I64, ROWS) },
		{ INDICES(LT_I64, 6), INDICES(LT_I64, 6) },
	};

	opts.flags = LT_COMPUTE_NO_WAIT;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(tables) * ARRAY_SIZE(cases); i++) {
		struct pair x = tables[i / 2 % ARRAY_SIZE(tables)];
		struct lt_tensor **at = cases[i / 2 / ARRAY_SIZE(tables)], *want;
		struct lt_tensor *zeros = cast(part(x.on[0], ":1"), LT_BF16);

		TELL("case %zu", i);
		OK(lt_fill(zeros, lt_arg_integer(0), NULL, &err));
		opts.dtype = i & 1 ? LT_F32 : LT_BF16;
		want = MAKE(lt_concat, (struct lt_tensor *[]){ x.on[0], zeros }, 2, 0, NULL);
		want = cast(MAKE(lt_gather_rows, want, at[1], NULL), opts.dtype);
		gather_like(want, x.on[1], copy_on(GPU, at[0]));
		compare(want, SAME_BITS, __LINE__);
	}
}
END_TEST

void add_gather_tests(TCase *tests)
{
	tcase_add_test(tests, indices_on_the_host_are_sent_without_a_wait);
	tcase_add_test(tests, queued_gathers_keep_their_own_indices_and_later_ones_pin_nothing);
	tcase_add_test(tests, a_checked_index_that_is_bad_fails_before_anything_is_written);
	tcase_add_test(tests, an_unchecked_index_that_is_bad_picks_zeros);
}
