// SPDX-License-Identifier: MIT
/* Text, options, dtypes, devices and contexts. */
#include <sys/syscall.h>

#include "../../support/support.h"

START_TEST(escaping_neutralises_what_a_terminal_would_obey)
{
	static const char text[] = "a\0\x1b[2J\x7f\xc2\x9b\xe2\x80\xa8\xff\xc3\xa9\xed\xa0\x80\xc3";
	const char *want = "a\\x00\\x1b[2J\\x7f\\u009b\\u2028\\xff\xc3\xa9\\xed\\xa0\\x80\\xc3";
	char buf[80];

	ck_assert_uint_eq(
		lt_str_escape(buf, sizeof(buf), (struct lt_str){ text, sizeof(text) - 1 }),
		strlen(want));
	ck_assert_str_eq(buf, want);
}
END_TEST

START_TEST(escaping_truncates_between_characters)
{
	char buf[4];

	ck_assert_uint_eq(lt_str_escape(buf, sizeof(buf), (struct lt_str){ "ab\xc3\xa9z", 5 }), 5);
	ck_assert_str_eq(buf, "ab");
	ck_assert_uint_eq(lt_str_escape(NULL, 0, (struct lt_str){ "\n", 1 }), 4);
}
END_TEST

START_TEST(a_long_path_does_not_crowd_out_the_cause)
{
	struct lt_file *file;
	char path[3000] = "";

	for (size_t i = 0; i < sizeof(path) - 1; i++)
		path[i] = i % 50 == 49 ? '/' : 'x';
	FAILS(lt_file_open(&file, path, NULL, &err), -ENOENT, "xxx: No such file or directory");
	ck_assert_int_eq(lt_file_open(&file, path, NULL, NULL), -ENOENT);
}
END_TEST

START_TEST(options_of_other_ages_work_unless_they_ask_for_the_unknown)
{
	struct {
		struct lt_context_opts known;
		uint64_t future;
	} opts = { .known = { .size = sizeof(opts), .engine = LT_ENGINE_THREADS } };
	struct lt_context *ctx;

	OK(lt_context_new(&ctx, &opts.known, &err));
	ck_assert_int_eq(lt_context_engine(ctx, NULL, &err), LT_ENGINE_THREADS);
	lt_context_unref(ctx);

	opts.future = 1;
	FAILS(lt_context_new(&ctx, &opts.known, &err), -EINVAL, "is newer than liblazytensor");
	opts.known.size = 0;
	FAILS(lt_context_new(&ctx, &opts.known, &err), -EINVAL, "size field is 0");

	opts.known = (struct lt_context_opts){ .size = sizeof(size_t), .engine = 99 };
	OK(lt_context_new(&ctx, &opts.known, &err));
	lt_context_unref(ctx);
	FAILS(lt_context_new(&ctx, OPTS(lt_context_opts, .engine = 99), &err), -EINVAL,
	      "no engine");
	FAILS(lt_context_new(&ctx, OPTS(lt_context_opts, .staging_bytes = 1), &err), -EINVAL,
	      "at least");
	FAILS(lt_context_new(&ctx, OPTS(lt_context_opts, .chunk_bytes = MiB + 1), &err), -EINVAL,
	      "a multiple of 1 MiB");
	FAILS(lt_context_new(&ctx, OPTS(lt_context_opts, .chunk_bytes = 65 * MiB), &err), -EINVAL,
	      "up to 64 MiB");
	FAILS(lt_context_new(
		      &ctx,
		      OPTS(lt_context_opts, .chunk_bytes = 8 * MiB, .staging_bytes = 31 * MiB),
		      &err),
	      -EINVAL, "four times chunk_bytes");
}
END_TEST

START_TEST(a_sandbox_without_io_uring_gets_threads_and_the_reason)
{
	struct lt_context *ctx;
	const char *reason;

	forbid_syscall(_i ? SYS_io_uring_enter : SYS_io_uring_setup, -1, EPERM);
	ck_assert_int_eq(lt_context_engine(NULL, &reason, &err), LT_ENGINE_THREADS);
	ck_assert_ptr_nonnull(strstr(reason, "io_uring is unavailable: "));
	FAILS(lt_context_new(&ctx, OPTS(lt_context_opts, .engine = LT_ENGINE_URING), &err),
	      -ENOTSUP, reason);
}
END_TEST

START_TEST(dtype_names_parse_in_any_case)
{
	for (enum lt_dtype dtype = LT_BOOL; dtype <= LT_BYTES; dtype++)
		ck_assert_int_eq(lt_dtype_parse(lt_dtype_name(dtype)), dtype);
	ck_assert_int_eq(lt_dtype_parse("f8_e4m3Fnuz"), LT_F8_E4M3FNUZ);
	ck_assert_int_eq(lt_dtype_parse("float"), LT_DTYPE_NONE);
	ck_assert_ptr_null(lt_dtype_name(LT_DTYPE_NONE));
	ck_assert_ptr_null(lt_dtype_name(1000));
}
END_TEST

START_TEST(dtypes_tell_their_size)
{
	ck_assert_uint_eq(lt_dtype_nbytes(LT_BF16, 5), 10);
	ck_assert_uint_eq(lt_dtype_nbytes(LT_F6_E2M3, 8), 6);
	ck_assert_uint_eq(lt_dtype_nbytes(LT_F4, 3), 0);
	ck_assert_uint_eq(lt_dtype_nbytes(LT_F64, (1ULL << 61) + 1), 0);
	ck_assert_uint_eq(lt_dtype_nbytes(LT_BYTES, 1), 0);
	ck_assert_uint_eq(lt_dtype_nbytes(1000, 1), 0);
}
END_TEST

START_TEST(device_names_parse)
{
	const char *bad[] = { "",	 "gpu",	  "cuda:", "cuda:-1",
			      "cuda:1x", "cuda0", "cpu:1", "cuda:99999999999" };
	struct lt_device device;

	OK(lt_device_parse(&device, "cuda:12", &err));
	ck_assert(device.type == LT_DEVICE_CUDA && device.index == 12);
	OK(lt_device_parse(&device, "pinned", &err));
	ck_assert(device.type == LT_DEVICE_PINNED && device.index == 0);
	OK(lt_device_parse(&device, "cpu", &err));
	OK(lt_device_init(device, &err));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		FAILS(lt_device_parse(&device, bad[i], &err), -EINVAL, "is not a device");
	FAILS(lt_device_init((struct lt_device){ LT_DEVICE_CUDA, 9999 }, &err), -ENODEV,
	      "cannot use cuda:9999: ");
}
END_TEST

#ifndef HAVE_NCCL
START_TEST(a_build_without_nccl_says_so)
{
	struct lt_device gpu = { LT_DEVICE_CUDA, 0 };
	struct lt_comm_id id = { 0 };
	struct lt_comm *comm;

	FAILS(lt_comm_new_id(&id, &err), -ENOTSUP, "built without NCCL");
	FAILS(lt_comm_new(&comm, &id, 0, 1, gpu, NULL, &err), -ENOTSUP, "built without NCCL");
	FAILS(lt_comm_wrap(&comm, &id, NULL, &err), -ENOTSUP, "built without NCCL");
}
END_TEST
#endif

#if !LT_VERSION_AT_LEAST(0, 1, 0) || LT_VERSION_AT_LEAST(LT_VERSION_MAJOR, LT_VERSION_MINOR + 1, 0)
#error "LT_VERSION_AT_LEAST() is wrong"
#endif

START_TEST(the_headers_have_the_version_of_the_library)
{
	char text[32];

	snprintf(text, sizeof(text), "%d.%d.%d", LT_VERSION_MAJOR, LT_VERSION_MINOR,
		 LT_VERSION_PATCH);
	ck_assert_str_eq(text, lt_version());
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_headers_have_the_version_of_the_library);
	tcase_add_test(tests, escaping_neutralises_what_a_terminal_would_obey);
	tcase_add_test(tests, escaping_truncates_between_characters);
	tcase_add_test(tests, a_long_path_does_not_crowd_out_the_cause);
	tcase_add_test(tests, options_of_other_ages_work_unless_they_ask_for_the_unknown);
	tcase_add_loop_test(tests, a_sandbox_without_io_uring_gets_threads_and_the_reason, 0, 2);
	tcase_add_test(tests, dtype_names_parse_in_any_case);
	tcase_add_test(tests, dtypes_tell_their_size);
	tcase_add_test(tests, device_names_parse);
#ifndef HAVE_NCCL
	tcase_add_test(tests, a_build_without_nccl_says_so);
#endif
}
