// SPDX-License-Identifier: MIT
/*
 * Opening, lookup and descriptors. The formats themselves are tested against their own writers in
 * cli/.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/support.h"

static const size_t sizes[] = { 100, 3, 50 };

static void check_tensor(struct lt_tensor *lazy, size_t index)
{
	struct lt_tensor *loaded;

	OK(lt_tensor_load(&loaded, lazy, NULL, &err));
	check_noise(data_of(loaded), sizes[index], index);
	lt_tensor_unref(loaded);
}

static void check_file(struct lt_file *file)
{
	struct lt_tensor *lazy, *view;

	OK(lt_file_tensor(&lazy, file, "t2", &err));
	lt_file_unref(file);
	check_tensor(lazy, 2);
	OK(lt_tensor_map(&view, lazy, 0, &err));
	lt_tensor_unref(lazy);
	check_noise(data_of(view), sizes[2], 2);
	lt_tensor_unref(view);
}

START_TEST(a_catalog_lists_names_and_metadata)
{
	struct lt_meta value;
	struct lt_str key;
	struct lt_file *file;
	struct lt_tensor *t;
	size_t index;
	void *data;

	save("m", model_blob(sizes, 3));
	OK(lt_file_open(&file, "m", NULL, &err));
	lt_file_unref(lt_file_ref(file));
	ck_assert_str_eq(lt_file_format(file), "safetensors");
	ck_assert_uint_eq(lt_file_count(file), 3);
	ck_assert_str_eq(lt_file_name(file, 1).data, "t1");
	ck_assert_ptr_null(lt_file_name(file, 3).data);
	ck_assert(lt_file_metadata(file, 0, &key, &value) && !strcmp(key.data, "format") &&
		  !strcmp(value.text.data, "pt"));
	ck_assert(!lt_file_metadata(file, 1, &key, &value));

	OK(lt_file_find(&index, file, (struct lt_str){ "t2 and more", 2 }, &err));
	ck_assert_uint_eq(index, 2);
	FAILS(lt_file_find(&index, file, (struct lt_str){ "t2\0", 3 }, &err), -ENOENT,
	      "m: no tensor is named 't2\\x00'");
	FAILS(lt_file_tensor_at(&t, file, 3, &err), -ENOENT, "m: no member 3 among 3");
	OK(lt_file_tensor(&t, file, "t0", &err));
	ck_assert_uint_eq(lt_tensor_flags(t), LT_TENSOR_LAZY | LT_TENSOR_CONTIGUOUS);
	FAILS(lt_tensor_data(&data, t, &err), -ENODATA, "m: tensor 't0' is lazy");
	lt_tensor_unref(t);
	check_file(file);
}
END_TEST

START_TEST(a_descriptor_can_be_closed_after_opening)
{
	struct blob blob = model_blob(sizes, 3);
	int ends[2], fd = memfd_create("model", 0);
	struct lt_file *file;

	ck_assert_int_eq(write(fd, blob.data, blob.size), blob.size);
	OK(lt_file_open_fd(&file, fd, NULL, &err));
	ck_assert_int_eq(lseek(fd, 0, SEEK_CUR), blob.size);
	close(fd);
	check_file(file);
	free(blob.data);

	FAILS(lt_file_open_fd(&file, 9999, NULL, &err), -EBADF, "descriptor 9999: ");
	ck_assert(!pipe(ends) && !mkfifo("fifo", 0600));
	FAILS(lt_file_open_fd(&file, ends[0], OPTS(lt_file_opts, .name = "stdin"), &err), -ESPIPE,
	      "stdin: not a regular file");
	FAILS(lt_file_open(&file, "fifo", NULL, &err), -ESPIPE, "fifo: not a regular file");
}
END_TEST

static void wipe(void *arg)
{
	struct blob *blob = arg;

	free(memset(blob->data, 0, blob->size));
	blob->data = NULL;
}

START_TEST(a_buffer_is_released_after_its_last_view)
{
	struct blob blob = model_blob(sizes, 3);
	struct lt_file_opts *opts = OPTS(lt_file_opts, .release = wipe, .release_arg = &blob);
	struct lt_file *file;

	FAILS(lt_file_open_memory(&file, blob.data, blob.size - 1, opts, &err), -EBADMSG,
	      "buffer: truncated");
	OK(lt_file_open_memory(&file, blob.data, blob.size, opts, &err));
	check_file(file);
	ck_assert_ptr_null(blob.data);
}
END_TEST

START_TEST(many_files_fit_under_a_low_descriptor_limit)
{
	struct lt_tensor *tensors[300];
	char path[16];

	ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	for (size_t i = 0; i < ARRAY_SIZE(tensors); i++) {
		snprintf(path, sizeof(path), "%zu", i);
		save(path, model_blob(sizes, 3));
		tensors[i] = open_tensor(path, "t0", NULL);
	}
	ck_assert(!chdir("/"));
	for (size_t i = 0; i < ARRAY_SIZE(tensors); i++) {
		check_tensor(tensors[i], 0);
		lt_tensor_unref(tensors[i]);
	}
}
END_TEST

START_TEST(a_replaced_file_is_read_while_open_and_refused_on_reopening)
{
	struct lt_tensor *lazy, *other, *out;
	struct lt_context *ctx;

	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .max_open_files = 1), &err));
	save("m", model_blob(sizes, 3));
	lazy = open_tensor("m", "t0", ctx);
	save("new", model_blob(sizes + 1, 2));
	ck_assert(!rename("new", "m"));
	check_tensor(lazy, 0);

	other = open_tensor("m", "t0", ctx);
	FAILS(lt_tensor_load(&out, lazy, NULL, &err), -ESTALE,
	      "m: tensor 't0': the file has been replaced");
	lt_context_unref(ctx);
	lt_tensor_unref(other);
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(a_file_rewritten_in_place_gives_no_wrong_bytes)
{
	struct lt_tensor *lazy, *out;

	save("m", model_blob(sizes, 3));
	ck_assert(!utimensat(AT_FDCWD, "m", (struct timespec[2]){ 0 }, 0));
	lazy = open_tensor("m", "t0", NULL);
	save("m", model_blob(sizes, 3));
	FAILS(lt_tensor_load(&out, lazy, NULL, &err), -ESTALE,
	      "m: tensor 't0': the file has changed");
	FAILS(lt_tensor_map(&out, lazy, 0, &err), -ESTALE, "the file has changed");
	ck_assert(!truncate("m", 20));
	FAILS(lt_tensor_load(&out, lazy, NULL, &err), -ESTALE, "truncated from");
	lt_tensor_unref(lazy);
}
END_TEST

static struct blob sample(int kind)
{
	struct blob members[] = { counting_npy(3, 5), npy_blob("<i2", false, "(2,)", "abcd", 4) };

	if (kind > 1)
		return zip_blob(members, 2, (int[]){ STORED, DEFLATED, ZSTD }[kind - 2]);
	free(members[1].data);
	if (kind)
		return members[0];
	free(members[0].data);
	return model_blob(sizes, 3);
}

/* Returns how many tensors load. With @checksummed, those that do must be right. */
static size_t read_all(const char *data, size_t size, bool checksummed)
{
	char *exact = memcpy(malloc(size + !size), data, size);
	struct lt_tensor *lazy, *loaded;
	struct lt_file *file = NULL;
	size_t good = 0;

	if (lt_file_open_memory(&file, exact, size, NULL, &err))
		ck_assert_msg(!strncmp(err.message, "buffer: ", 8), "%s", err.message);
	for (size_t i = 0; file && i < lt_file_count(file); i++) {
		if (lt_file_tensor_at(&lazy, file, i, &err))
			continue;
		if (!lt_tensor_load(&loaded, lazy, NULL, &err)) {
			good++;
			if (checksummed && !strcmp(lt_tensor_name(loaded).data, "m0"))
				check_counting(data_of(loaded), 0, 60);
			else if (checksummed)
				ck_assert(!strcmp(lt_tensor_name(loaded).data, "m1") &&
					  !memcmp(data_of(loaded), "abcd", 4));
			lt_tensor_unref(loaded);
		}
		lt_tensor_unref(lazy);
	}
	lt_file_unref(file);
	free(exact);
	return good;
}

START_TEST(every_truncation_is_refused_and_no_flipped_bit_does_harm)
{
	struct blob blob = sample(_i);

	ck_assert_uint_gt(read_all(blob.data, blob.size, _i > 1), 0);
	for (size_t size = 0; size < blob.size; size++)
		ck_assert_uint_eq(read_all(blob.data, size, false), 0);
	for (size_t bit = 0; bit < 8 * blob.size; bit++) {
		((uint8_t *)blob.data)[bit / 8] ^= 1 << bit % 8;
		read_all(blob.data, blob.size, _i > 1);
		((uint8_t *)blob.data)[bit / 8] ^= 1 << bit % 8;
	}
	free(blob.data);
}
END_TEST

START_TEST(only_safetensors_is_taken_if_that_is_asked_for)
{
	const struct lt_file_opts *only = OPTS(lt_file_opts, .flags = LT_FILE_SAFETENSORS_ONLY);
	struct blob model = sample(0), array = sample(1);
	struct lt_file *file;
	char *nesting;

	OK(lt_file_open_memory(&file, model.data, model.size, only, &err));
	FAILS(lt_file_nesting(&nesting, file, &err), -ENODATA, "not a PyTorch checkpoint");
	check_file(file);
	/* A packed file is refused unread, so damage to it makes no difference. */
	save("cut", sample(0));
	OK(lt_file_pack("cut", "cut.ltz", NULL, &err));
	ck_assert(!truncate("cut.ltz", 20));
	FAILS(lt_file_open(&file, "cut.ltz", only, &err), -ENOEXEC, "not a plain safetensors file");
	FAILS(lt_file_open_memory(&file, array.data, array.size, only, &err), -ENOEXEC,
	      "not a plain safetensors file");
	save("array.safetensors", array);
	save("model.safetensors", model);
	FAILS(lt_file_open(&file, "array.safetensors", only, &err), -ENOEXEC,
	      "not a plain safetensors file");
	FAILS(lt_file_open(&file, ".", only, &err), -EISDIR, "");
	OK(lt_file_open(&file, "model.safetensors", only, &err));
	check_file(file);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_catalog_lists_names_and_metadata);
	tcase_add_test(tests, a_descriptor_can_be_closed_after_opening);
	tcase_add_test(tests, a_buffer_is_released_after_its_last_view);
	tcase_add_test(tests, only_safetensors_is_taken_if_that_is_asked_for);
	tcase_add_test(tests, many_files_fit_under_a_low_descriptor_limit);
	tcase_add_test(tests, a_replaced_file_is_read_while_open_and_refused_on_reopening);
	tcase_add_test(tests, a_file_rewritten_in_place_gives_no_wrong_bytes);
	tcase_add_loop_test(tests, every_truncation_is_refused_and_no_flipped_bit_does_harm, 0, 5);
}
