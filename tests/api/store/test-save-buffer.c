// SPDX-License-Identifier: MIT
/* Saves to memory. */
#include "../../support/saved.h"

#define TO(fn, ...) OPTS(lt_save_opts, .buffer = (fn), .buffer_arg = &blob, __VA_ARGS__)

static struct blob blob;

static void *allocate(size_t nbytes, void *arg)
{
	struct blob *to = arg;

	ck_assert_ptr_null(to->data);
	*to = (struct blob){ malloc(nbytes), nbytes };
	return to->data;
}

static void *refuse(size_t nbytes, void *arg)
{
	return NULL;
}

static void *misalign(size_t nbytes, void *arg)
{
	return (char *)allocate(nbytes + 1, arg) + 1;
}

START_TEST(a_buffer_gets_the_bytes_of_the_file)
{
	const char *path = _i ? "m.safetensors" : "m.npy";
	struct lt_tensor *square = counting_tensor(LAYOUT(LT_U32, 1500, 1500), 0);
	struct lt_pair pair = { STR("k"), STR("v") };
	struct lt_save_opts *opts = TO(allocate, .flags = _i == 2 ? LT_SAVE_VERBATIM : 0,
				       .metadata = &pair, .metadata_count = _i > 0);
	struct lt_save_item items[] = {
		{ .tensor = part(square, "[::2, 1:]"), .name = "cast", .dtype = LT_F64 },
		AS("odd", noisy(LAYOUT(LT_U8, 3), 1)),
		AS("empty", part(square, "[:0]")),
		AS("whole", square),
		AS("tied", square),
	};
	size_t count = _i ? ARRAY_SIZE(items) : 1;

	OK(lt_file_save(path, items, count, opts, &err));
	check_folder("");
	opts->buffer = NULL;
	OK(lt_file_save(path, items, count, opts, &err));
	check_file(path, blob.data, blob.size);
	free(blob.data);
}
END_TEST

START_TEST(what_cannot_go_to_a_buffer_is_refused)
{
	struct lt_save_item item = AS("x", counting_tensor(LAYOUT(LT_U32, 4), 300));
	struct lt_save *save;

	FAILS(lt_file_save("m.npz", &item, 1, TO(allocate), &err), -ENOTSUP, "buffer");
	FAILS(lt_file_save("m.npy.ltz", &item, 1, TO(allocate), &err), -ENOTSUP, "buffer");
	FAILS(lt_file_save("m.safetensors", &item, 1, TO(allocate, .shard_bytes = 1), &err),
	      -ENOTSUP, "buffer");
	FAILS(lt_save_start(&save, "m.npy", &item, 1, TO(allocate), &err), -EINVAL, "buffer");
	FAILS(lt_file_save("m.npy", &item, 1, TO(refuse), &err), -ENOMEM, "m.npy");
	FAILS(lt_file_save("m.npy", &item, 1, TO(misalign), &err), -EINVAL, "multiple of 8");
	free(blob.data);
	blob.data = NULL;
	item.dtype = LT_U8;
	FAILS(lt_file_save("m.npy", &item, 1, TO(allocate), &err), -ERANGE, "'x'");
	free(blob.data);
	check_folder("");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_buffer_gets_the_bytes_of_the_file, 0, 3);
	tcase_add_test(tests, what_cannot_go_to_a_buffer_is_refused);
}
