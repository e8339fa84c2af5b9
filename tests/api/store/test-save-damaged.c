// SPDX-License-Identifier: MIT
/* A save gives no checksums to bytes that fail their own, however those bytes reach it. */
#include <unistd.h>

#include "../../support/fixtures.h"
#include "../../support/saved.h"

#define SIZE 50000
#define OUT "out.safetensors"

static struct blob noisy_npy(uint64_t seed)
{
	char *data = noise(SIZE, seed);
	struct blob npy = npy_blob("|u1", false, "(50000,)", data, SIZE);

	free(data);
	return npy;
}

/* Two stored members, of which "m1" has a bit flipped. */
static const char *damaged_npz(void)
{
	save("a.npz", zip_blob((struct blob[]){ noisy_npy(0), noisy_npy(1) }, 2, STORED));
	flip_bit("a.npz", SIZE + SIZE / 2, 0);
	return "a.npz";
}

static void check_refused(struct lt_tensor *t, const char *text)
{
	FAILS(lt_file_save(OUT, ITEMS(AS("x", t)), NULL, &err), -EBADMSG, text);
	ck_assert(access(OUT, F_OK) && access(OUT ".ltsum", F_OK));
}

static void check_accepted(struct lt_tensor *t)
{
	OK(lt_file_save(OUT, ITEMS(AS("x", t)), NULL, &err));
	check_stored_noise(OUT, "x", SIZE, 0);
	check_verified(OUT, "ltsum");
}

START_TEST(a_streamers_mapped_view_is_checked)
{
	struct lt_tensor *lazy[2], *views[2];
	struct lt_streamer *streamer;

	if (_i) {
		save("m0.npy", noisy_npy(0));
		save("m1.npy", noisy_npy(1));
		SUM(".");
		flip_bit("m1.npy", SIZE / 2, 0);
	}
	lazy[0] = _i ? stored("m0.npy", NULL) : stored(damaged_npz(), "m0");
	lazy[1] = _i ? stored("m1.npy", NULL) : stored("a.npz", "m1");
	OK(lt_streamer_new(&streamer, &(struct lt_group){ .tensors = lazy, .count = 2 }, 1,
			   OPTS(lt_streamer_opts, .budget = MiB, .flags = LT_STREAMER_MAP), &err));
	OK(lt_streamer_acquire(streamer, 0, LT_FOREVER, views, &err));
	check_refused(views[1], _i ? "checksum" : "CRC");
	check_accepted(views[0]);
	OK(lt_streamer_release(streamer, 0, &err));
	lt_streamer_free(streamer);
}
END_TEST

/* With no checksum of zstd's, only the member's CRC shows the damage. */
START_TEST(a_member_of_an_archive_in_a_zst_without_checksums_is_checked)
{
	const char *path = zstd_file(damaged_npz(), _i ? ZST_SIZED : ZST_FRAMES);

	check_refused(stored(path, "m1"), "CRC");
	check_refused(part(stored(path, "m1"), ":10"), "CRC");
	check_accepted(stored(path, "m0"));

	OK(lt_file_save(OUT, ITEMS(AS("x", stored(path, "m1"))),
			OPTS(lt_save_opts, .flags = LT_SAVE_NO_VERIFY), &err));
	ck_assert(access(OUT ".ltsum", F_OK));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_streamers_mapped_view_is_checked, 0, 2);
	tcase_add_loop_test(tests, a_member_of_an_archive_in_a_zst_without_checksums_is_checked, 0,
			    2);
}
