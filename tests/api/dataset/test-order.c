// SPDX-License-Identifier: MIT
/* The order of samples, the ranks' shares of it, and the saved state. */
#include <zlib.h>

#include "../../support/samples.h"

#define MOST 5000

/* Counting rows of one element. */
static struct lt_dataset *numbers(int64_t count, struct lt_context *ctx)
{
	struct lt_tensor *t =
		MAKE(lt_tensor_new, LAYOUT(LT_U32, count, 1), (struct lt_device){ 0 });
	uint32_t *values = data_of(t);
	struct lt_dataset *set;

	for (uint32_t i = 0; i < count; i++)
		values[i] = i;
	OK(lt_dataset_new(&set, FIELD(SHARDS(t)), 1, OPTS(lt_dataset_opts, .context = ctx), &err));
	return set;
}

static struct lt_loader *loader_over(int64_t count, const struct lt_loader_opts *opts)
{
	struct lt_dataset *set = numbers(count, NULL);
	struct lt_loader *loader = loader_of(set, opts);

	lt_dataset_unref(set);
	return loader;
}

#define OVER(count, ...) loader_over(count, OPTS(lt_loader_opts, __VA_ARGS__))

/* Writes a batch's samples, less its padding, and returns how many. */
static size_t note(int64_t *out, struct lt_batch *batch)
{
	size_t count = lt_batch_size(batch) - lt_batch_padding(batch);

	memcpy(out, lt_batch_indices(batch), count * sizeof(*out));
	check_batch(batch);
	return count;
}

static size_t drain(int64_t *out, struct lt_loader *loader)
{
	size_t count = 0;

	for (struct lt_batch *batch; (batch = next_batch(loader));)
		count += note(out + count, batch);
	return count;
}

static void check_distinct(const int64_t *samples, size_t count, size_t below)
{
	bool seen[MOST] = { 0 };

	for (size_t i = 0; i < count; seen[samples[i++]] = true)
		if ((size_t)samples[i] >= below || seen[samples[i]])
			ck_abort_msg("of %zu, sample %jd is wrong", below, (intmax_t)samples[i]);
}

static void check_rest(struct lt_loader *loader, const int64_t *want, size_t count)
{
	int64_t got[MOST];

	ck_assert_uint_eq(drain(got, loader), count);
	check_bytes(got, want, count * sizeof(*got));
}

static const struct lt_loader_opts orders[] = {
	{ .order = LT_ORDER_SEQUENTIAL },
	{ .order = LT_ORDER_SHUFFLE },
	{ .order = LT_ORDER_BLOCKS, .block_size = 7, .blocks_mixed = 3 },
	{ .order = LT_ORDER_BLOCKS },
	{ .order = LT_ORDER_BLOCKS, .block_size = 1, .blocks_mixed = 1 },
	{ .order = LT_ORDER_BLOCKS, .block_size = UINT64_MAX, .blocks_mixed = UINT32_MAX },
};

#define ORDER(i, ...)                                                                      \
	OPTS(lt_loader_opts, .order = orders[i].order, .block_size = orders[i].block_size, \
	     .blocks_mixed = orders[i].blocks_mixed, __VA_ARGS__)

START_TEST(every_epoch_is_a_permutation)
{
	static const int64_t large[] = { 127, 128, 129, 255, 256, 257, 1009, 4095, 4096, 4097 };
	int64_t got[2][MOST];

	for (size_t i = 0; i < 70 + ARRAY_SIZE(large); i++) {
		size_t count = i < 70 ? i + 1 : (size_t)large[i - 70], same = 0, fixed = 0;
		struct lt_loader *loader =
			loader_over((int64_t)count,
				    ORDER(_i, .batch_size = count / 2 + 1, .seed = i, .depth = 1));

		for (int epoch = 0; epoch < 2; epoch++) {
			ck_assert_uint_eq(drain(got[epoch], loader), count);
			check_distinct(got[epoch], count, count);
		}
		for (size_t k = 0; k < count; k++) {
			same += got[0][k] == got[1][k];
			fixed += got[0][k] == (int64_t)k;
		}
		ck_assert(_i ? count < 100 || same + fixed < count / 4 : same + fixed == 2 * count);
		lt_loader_free(loader);
	}
}
END_TEST

/* The start of epoch 0 and the end of epoch 3, which the compatibility promise covers. */
static const int64_t pinned[3][2][6] = {
	{ { 634, 506, 468, 758, 942, 363 }, { 604, 913, 693, 581, 264, 589 } },
	{ { 559, 169, 744, 556, 171, 745 }, { 245, 238, 653, 920, 748, 502 } },
	{ { 320, 525, 45, 422, 288, 699 }, { 156, 294, 316, 360, 391, 498 } },
};

START_TEST(orders_never_change)
{
	struct lt_loader *loader = loader_over(1000, ORDER(_i + 1, .batch_size = 6, .seed = 42));

	for (int i = 0; i < 2; i++) {
		struct lt_batch *batch;

		OK(lt_loader_seek(loader, i ? 3 : 0, i ? 994 : 0, &err));
		batch = next_batch(loader);
		check_bytes(lt_batch_indices(batch), pinned[_i][i], sizeof(pinned[_i][i]));
		check_batch(batch);
	}
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_few_blocks_are_mixed_at_a_time)
{
	struct lt_loader *loader = OVER(1200, .batch_size = 64, .order = LT_ORDER_BLOCKS,
					.block_size = 50, .blocks_mixed = 4);
	int64_t got[1200];

	ck_assert_uint_eq(drain(got, loader), 1200);
	for (size_t i = 0; i < 1200; i++)
		if (got[i] / 50 != got[i / 200 * 200 + i % 4] / 50)
			ck_abort_msg("the sample at %zu is of another block", i);
	lt_loader_free(loader);
}
END_TEST

START_TEST(threads_depth_batch_size_and_timing_have_no_say)
{
	struct lt_loader *loader = loader_over(1000, ORDER(_i, .batch_size = 1000, .seed = 5));
	int64_t want[2][1000], got[1000];

	drain(want[0], loader);
	drain(want[1], loader);
	lt_loader_free(loader);
	for (uint32_t way = 0; way < 9; way++) {
		struct lt_context *ctx;
		struct lt_dataset *set;

		OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 1 + way % 3 * 2), &err));
		set = numbers(1000, ctx);
		loader = loader_of(set, ORDER(_i, .batch_size = 20 + way, .seed = 5,
					      .depth = 1 + way / 3 * 30));
		for (size_t count = 0, epoch = 0; epoch < 2;) {
			struct lt_batch *batch;
			int ret =
				lt_loader_next(loader, (int)(way + way / 3) % 3 - 1, &batch, NULL);

			if (ret == 1) {
				count += note(got + count, batch);
			} else if (ret == -EAGAIN) {
				readable(lt_loader_fd(loader, &err), -1);
			} else {
				ck_assert(!ret && count == 1000);
				check_bytes(got, want[epoch++], sizeof(got));
				count = 0;
			}
		}
		lt_loader_free(loader);
		lt_dataset_unref(set);
		lt_context_unref(ctx);
	}
}
END_TEST

static void check_ranks(int order, enum lt_tail tail, size_t count, uint32_t world, size_t size)
{
	size_t step = world * size, steps = (count + (tail == LT_TAIL_DROP ? 0 : step - 1)) / step;
	size_t total = 0, padding = 0;
	int64_t got[MOST];

	if (tail == LT_TAIL_KEEP && (count < world || (size == 1 && count % world))) {
		struct lt_dataset *set = numbers((int64_t)count, NULL);
		struct lt_loader *loader;

		FAILS(lt_loader_new(&loader, set, ORDER(order, .batch_size = size, .world = world),
				    &err),
		      -EINVAL, "an empty batch");
		lt_dataset_unref(set);
		return;
	}
	for (uint32_t rank = 0; steps && rank < world; rank++) {
		struct lt_loader *loader =
			loader_over((int64_t)count, ORDER(order, .batch_size = size, .tail = tail,
							  .rank = rank, .world = world));

		for (size_t left = steps; left; left--) {
			bool counted = status_of(loader).steps_left == left;
			struct lt_batch *batch = next_batch(loader);

			ck_assert(counted && batch && lt_batch_size(batch) &&
				  (lt_batch_size(batch) == size ||
				   (tail == LT_TAIL_KEEP && left <= 2)) &&
				  (!lt_batch_padding(batch) || (tail == LT_TAIL_PAD && left == 1)));
			padding += lt_batch_padding(batch);
			total += note(got + total, batch);
		}
		ck_assert_ptr_null(next_batch(loader));
		lt_loader_free(loader);
	}
	ck_assert_uint_eq(total, tail == LT_TAIL_DROP ? steps * step : count);
	ck_assert_uint_eq(padding, tail == LT_TAIL_PAD ? steps * step - count : 0);
	check_distinct(got, total, count);
}

START_TEST(ranks_have_disjoint_samples_and_as_many_steps)
{
	static const size_t counts[] = { 1, 2, 11, 12, 13, 47, 50 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		check_ranks(_i / 3, _i % 3, counts[i], 3, 4);
		check_ranks(_i / 3, _i % 3, counts[i], 1, 5);
	}
	check_ranks(_i / 3, _i % 3, 23, 7, 1);
	check_ranks(_i / 3, _i % 3, 29, 7, 2);
}
END_TEST

START_TEST(ranks_default_to_the_launchers)
{
	struct lt_loader *loader;

	ck_assert(!setenv("RANK", "1", 1) && !setenv("WORLD_SIZE", "2", 1));
	loader = OVER(4, .batch_size = 2, .world = (uint32_t)_i);
	ck_assert(!unsetenv("RANK") && !unsetenv("WORLD_SIZE"));
	check_rest(loader, (int64_t[]){ 0, 1, 2, 3 } + (_i ? 0 : 2), _i ? 4 : 2);
	lt_loader_free(loader);
}
END_TEST

START_TEST(two_ranks_stop_and_three_resume)
{
	uint8_t states[2][LT_LOADER_STATE_MAX];
	size_t total = 0, size = 0;
	int64_t got[MOST];

	for (uint32_t rank = 0; rank < 2; rank++) {
		struct lt_loader *loader = loader_over(
			1001, ORDER(_i, .batch_size = 16, .seed = 9, .rank = rank, .world = 2));

		check_epoch(loader);
		for (int step = 0; step < 11; step++)
			total += note(got + total, next_batch(loader));
		size = lt_loader_save(loader, states[rank]);
		lt_loader_free(loader);
	}
	check_bytes(states[0], states[1], size);
	for (uint32_t rank = 0; rank < 3; rank++) {
		struct lt_loader *loader =
			loader_over(1001, ORDER(_i, .batch_size = 7, .tail = LT_TAIL_PAD,
						.rank = rank, .world = 3));

		OK(lt_loader_restore(loader, states[0], size, &err));
		ck_assert(status_of(loader).epoch == 1 && status_of(loader).position == 352);
		total += drain(got + total, loader);
		ck_assert_uint_eq(status_of(loader).batches, (1001 - 352 + 20) / 21);
		lt_loader_free(loader);
	}
	ck_assert_uint_eq(total, 1001);
	check_distinct(got, total, 1001);
}
END_TEST

START_TEST(the_callers_indices_are_copied_and_then_ordered)
{
	int64_t own[] = { 9, 3, 3, 250, 0, 1, 2, 9, 77, 4, 5 }, want[11];
	struct lt_tensor *indices =
		MAKE(lt_tensor_wrap, own, sizeof(own), LAYOUT(LT_I64, 11), NULL);
	struct lt_loader *loader = loader_over(11, ORDER(_i, .batch_size = 4));
	uint8_t narrow[11];

	drain(want, loader);
	lt_loader_free(loader);
	for (size_t i = 0; i < 11; i++) {
		want[i] = own[want[i]];
		narrow[i] = (uint8_t)own[i];
	}
	loader = loader_over(300, ORDER(_i, .batch_size = 4, .depth = 1, .indices = indices));
	memset(own, 0, sizeof(own));
	check_rest(loader, want, 11);
	lt_loader_free(loader);
	loader = loader_over(
		300, ORDER(_i, .batch_size = 4, .indices = npy("i", "|u1", "(11,)", narrow, 11)));
	check_rest(loader, want, 11);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_seek_lands_anywhere_in_any_epoch)
{
	struct lt_loader *loader = loader_over(100, ORDER(_i, .batch_size = 8));
	int64_t want[3][100];

	for (int epoch = 0; epoch < 3; epoch++)
		drain(want[epoch], loader);
	for (uint64_t i = 0; i < 12; i++) {
		uint64_t epoch = i * 2 % 3, position = (uint64_t[]){ 0, 13, 99, 100 }[i % 4];

		OK(lt_loader_seek(loader, epoch, position, &err));
		ck_assert_uint_eq(status_of(loader).steps_left, (100 - position + 7) / 8);
		check_rest(loader, want[epoch] + position, 100 - position);
		ck_assert(status_of(loader).epoch == epoch + 1 && !status_of(loader).position);
	}
	/* From an epoch's end that has not been reported, and to where it is already. */
	OK(lt_loader_seek(loader, 0, 96, &err));
	check_batch(next_batch(loader));
	OK(lt_loader_seek(loader, 1, 0, &err));
	OK(lt_loader_seek(loader, 1, 0, &err));
	FAILS(lt_loader_seek(loader, 0, 101, &err), -ERANGE, "position 101");
	check_rest(loader, want[1], 100);
	lt_loader_free(loader);
}
END_TEST

/* Blocks of 7, 3 at a time, over 1000 samples with seed 42, at position 994 of epoch 3. */
static const uint8_t saved[64] =
	"LTcursor\1\0\2\0\3\0\0\0\x2a\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"
	"\xe2\3\0\0\0\0\0\0\xe8\3\0\0\0\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0\x94\xde\x7c\x29";

START_TEST(a_state_of_version_1_restores_for_good)
{
	struct lt_loader *loader = loader_over(1000, ORDER(2, .batch_size = 4));
	uint8_t state[LT_LOADER_STATE_MAX];

	OK(lt_loader_restore(loader, saved, sizeof(saved), &err));
	ck_assert_uint_eq(lt_loader_save(loader, state), sizeof(saved));
	check_bytes(state, saved, sizeof(saved));
	check_rest(loader, pinned[1][1], 6);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_damaged_or_newer_state_is_refused_and_moves_nothing)
{
	struct lt_loader *loader = loader_over(1000, ORDER(2, .batch_size = 4));
	uint8_t state[64];
	uint32_t crc;

	for (size_t i = 0; i < 64; i++) {
		bool version = i == 8 || i == 9;

		memcpy(state, saved, sizeof(state));
		state[i] ^= 0x10;
		FAILS(lt_loader_restore(loader, state, 64, &err), version ? -ENOTSUP : -EBADMSG,
		      version ? "newer than" : "state");
		FAILS(lt_loader_restore(loader, saved, i, &err), -EBADMSG, "state");
	}
	/* A position past the end, with a checksum to match. */
	memcpy(state, saved, sizeof(state));
	state[33] = 4;
	crc = (uint32_t)crc32(0, state, 60);
	memcpy(state + 60, &crc, 4);
	FAILS(lt_loader_restore(loader, state, 64, &err), -EBADMSG, "damaged");
	ck_assert(!status_of(loader).epoch && !status_of(loader).position);
	lt_loader_free(loader);
}
END_TEST

static void check_refused(struct lt_loader *loader, const uint8_t *state, const char *text)
{
	FAILS(lt_loader_restore(loader, state, 64, &err), -EINVAL, text);
	lt_loader_free(loader);
}

START_TEST(a_state_of_another_order_is_refused)
{
	struct lt_tensor *two = npy("i", "|u1", "(3,)", "\0\1\0", 3);
	struct lt_loader *loader = OVER(2, .batch_size = 1, .indices = part(two, "[:2]"));
	uint8_t state[LT_LOADER_STATE_MAX];

	check_refused(loader_over(999, ORDER(2, .batch_size = 4)), saved, "1000 samples");
	check_refused(loader_over(1000, ORDER(1, .batch_size = 4)), saved, "another order");
	check_refused(OVER(1000, .batch_size = 4, .order = LT_ORDER_BLOCKS, .block_size = 7), saved,
		      "another block_size or blocks_mixed");
	check_refused(OVER(1000, .batch_size = 4, .order = LT_ORDER_BLOCKS, .blocks_mixed = 3),
		      saved, "another block_size or blocks_mixed");
	lt_loader_save(loader, state);
	OK(lt_loader_restore(loader, state, 64, &err));
	lt_loader_free(loader);
	check_refused(OVER(2, .batch_size = 1), state, "other indices");
	check_refused(OVER(2, .batch_size = 1, .indices = part(two, "[1:]")), state,
		      "other indices");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_epoch_is_a_permutation, 0, ARRAY_SIZE(orders));
	tcase_add_loop_test(tests, orders_never_change, 0, 3);
	tcase_add_test(tests, a_few_blocks_are_mixed_at_a_time);
	tcase_add_loop_test(tests, threads_depth_batch_size_and_timing_have_no_say, 1, 3);
	tcase_add_loop_test(tests, ranks_have_disjoint_samples_and_as_many_steps, 0, 9);
	tcase_add_loop_test(tests, ranks_default_to_the_launchers, 0, 2);
	tcase_add_loop_test(tests, two_ranks_stop_and_three_resume, 0, 4);
	tcase_add_loop_test(tests, the_callers_indices_are_copied_and_then_ordered, 0, 3);
	tcase_add_loop_test(tests, a_seek_lands_anywhere_in_any_epoch, 0, 3);
	tcase_add_test(tests, a_state_of_version_1_restores_for_good);
	tcase_add_test(tests, a_damaged_or_newer_state_is_refused_and_moves_nothing);
	tcase_add_test(tests, a_state_of_another_order_is_refused);
}
