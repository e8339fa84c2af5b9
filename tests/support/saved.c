// SPDX-License-Identifier: MIT
/* Tensors to save, and checks of what was saved. */
#include "saved.h"

#include <dirent.h>

const struct target targets[10] = {
	{ "a.npy", .single = true, .numpy = true },
	{ "b.npz", .numpy = true },
	{ "c.npz", .flags = LT_SAVE_DEFLATE, .numpy = true },
	{ .path = "d.safetensors" },
	{ "e.safetensors", .shard_bytes = 1 },
	{ "f.npy.ltz", .single = true, .numpy = true },
	{ "g.npz.ltz", .numpy = true },
	{ "h.npz.ltz", .flags = LT_SAVE_DEFLATE, .numpy = true },
	{ .path = "i.safetensors.ltz" },
	{ "j.safetensors.ltz", .shard_bytes = 1 },
};

struct lt_tensor *noisy(const struct lt_layout *layout, uint64_t seed)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, layout, (struct lt_device){ 0 });
	char *data = noise(lt_tensor_nbytes(t), seed);

	if (lt_tensor_nbytes(t))
		memcpy(data_of(t), data, lt_tensor_nbytes(t));
	free(data);
	return t;
}

struct lt_tensor *counting_tensor(const struct lt_layout *layout, uint32_t first)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, layout, (struct lt_device){ 0 });
	uint32_t *values = data_of(t), count = (uint32_t)lt_tensor_numel(t);

	for (uint32_t i = 0; i < count; i++)
		values[i] = first + i;
	return t;
}

struct lt_tensor *stored(const char *path, const char *name)
{
	struct lt_load_item *items;
	struct lt_tensor *t;
	size_t count;

	if (name)
		return keep(open_tensor(path, name, NULL));
	items = open_items(path, &count, NULL);
	ck_assert_uint_eq(count, 1);
	t = lt_tensor_ref(items->source);
	free_items(items, count);
	return keep(t);
}

void check_values(struct lt_tensor *tensor, const void *want, size_t size)
{
	struct lt_tensor *copy;

	ck_assert_uint_eq(lt_tensor_nbytes(tensor), size);
	OK(lt_tensor_load(&copy, tensor, NULL, &err));
	check_bytes(data_of(copy), want, size);
	lt_tensor_unref(copy);
}

void check_stored_noise(const char *path, const char *name, size_t size, uint64_t seed)
{
	char *want = noise(size, seed);

	check_values(stored(path, name), want, size);
	free(want);
}

void check_file(const char *path, const void *want, size_t size)
{
	size_t has;
	char *got = read_file(path, &has);

	ck_assert_uint_eq(has, size);
	check_bytes(got, want, size);
	free(got);
}

struct expectation {
	const char *checksums;
	size_t files;
};

static int check_report(const struct lt_report *report, void *arg)
{
	struct expectation *e = arg;

	if (!e->checksums && report->error && report->error->code == -ENODATA)
		return 0;
	ck_assert_msg(!report->error, "%s", report->error ? report->error->message : "");
	ck_assert_pstr_eq(report->checksums, e->checksums);
	e->files++;
	return 0;
}

void check_same_output(const char *path, const struct target *to)
{
	struct lt_load_item *items;
	size_t count;

	if (!(to->flags & LT_SAVE_DEFLATE)) {
		check_same_files(path, to->path);
		return;
	}
	items = open_items(to->path, &count, NULL);
	ck_assert(count);
	for (size_t i = 0; i < count; i++) {
		struct lt_tensor *want;

		OK(lt_tensor_load(&want, items[i].source, NULL, &err));
		check_values(stored(path, lt_tensor_name(items[i].source).data), data_of(want),
			     lt_tensor_nbytes(want));
		lt_tensor_unref(want);
	}
	free_items(items, count);
}

void check_verified(const char *path, const char *checksums)
{
	struct expectation e = { checksums, 0 };
	struct lt_store_opts *opts = OPTS(lt_store_opts, .report = check_report, .report_arg = &e);

	ck_assert_int_eq(lt_file_verify(path, opts, &err), checksums ? 0 : -ENODATA);
	ck_assert_uint_gt(e.files, 0);
}

static int is_no_dot(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

void check_folder(const char *names)
{
	struct dirent **entries;
	int count = scandir(".", &entries, is_no_dot, alphasort);
	struct blob list;
	FILE *out = open_memstream(&list.data, &list.size);

	ck_assert_int_ge(count, 0);
	for (int i = 0; i < count; free(entries[i++]))
		fprintf(out, "%s%s", i ? " " : "", entries[i]->d_name);
	fclose(out);
	ck_assert_str_eq(list.data, names);
	free(list.data);
	free(entries);
}
