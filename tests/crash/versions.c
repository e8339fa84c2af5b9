// SPDX-License-Identifier: MIT
/* Saving and recognising versions of a checkpoint. */
#include "versions.h"

#include <jansson.h>
#include <limits.h>
#include <unistd.h>

static const char *const names[TENSORS] = { "t0", "t1", "t2" };

/* The first byte is the number, and the rest follows from that. */
static char *content(int number, size_t tensor, size_t size)
{
	uint64_t *words = malloc(size + 8), seed = (uint64_t)number * TENSORS + tensor;

	if (!words)
		abort();
	for (size_t i = 0; i <= size / 8; i++)
		words[i] = (seed << 32 | i) * 0x9e3779b97f4a7c15;
	*(unsigned char *)words = (unsigned char)number;
	return (char *)words;
}

/* @number is that of the tensors so far, or 0 before the first. */
static int recognise(int number, size_t tensor, const void *data, size_t size)
{
	char *want;
	bool same;

	if (number < 0 || size < TENSOR_BYTES)
		return -EDOM;
	number = number ? number : *(const unsigned char *)data;
	want = content(number, tensor, size);
	same = !memcmp(data, want, size);
	free(want);
	return same ? number : -EDOM;
}

int save_version(const char *path, struct version v, struct lt_context *ctx, struct lt_error *why)
{
	size_t size = v.tensor_bytes ? v.tensor_bytes : TENSOR_BYTES;
	struct lt_save_item items[TENSORS] = { 0 };
	char *data[TENSORS], text[12];
	struct lt_pair pair = { { "version", 7 }, { text, 3 } };
	struct lt_save_opts opts = {
		.size = sizeof(opts),
		.context = ctx,
		.flags = v.sums ? 0 : LT_SAVE_NO_CHECKSUMS,
		.metadata = &pair,
		.metadata_count = !!strstr(path, ".safetensors"),
		.shard_bytes = v.shards > 1 ? (size_t)(TENSORS + 1 - v.shards) * size : 0,
	};
	int ret;

	snprintf(text, sizeof(text), "%03d", v.number);
	for (size_t i = 0; i < TENSORS; i++) {
		data[i] = content(v.number, i, size);
		items[i].name = names[i];
		if (lt_tensor_wrap(&items[i].tensor, data[i], size, LAYOUT(LT_U8, (int64_t)size),
				   NULL, NULL))
			abort();
	}
	ret = v.shards ? lt_file_save(path, items, TENSORS, &opts, why) : 0;
	for (size_t i = 0; i < TENSORS; i++) {
		lt_tensor_unref(items[i].tensor);
		free(data[i]);
	}
	return ret;
}

static int load_tensor(int number, const struct lt_file *file, size_t i, struct lt_context *ctx,
		       struct lt_error *why)
{
	struct lt_tensor *lazy = NULL, *t = NULL;
	void *data;
	int ret = lt_file_tensor(&lazy, file, names[i], why);

	if (!ret && !(ret = lt_tensor_load(&t, lazy, OPTS(lt_load_opts, .context = ctx), why)) &&
	    !(ret = lt_tensor_data(&data, t, why)))
		ret = recognise(number, i, data, lt_tensor_nbytes(t));
	lt_tensor_unref(t);
	lt_tensor_unref(lazy);
	return ret;
}

int load_version(const char *path, struct lt_context *ctx, struct lt_error *why)
{
	struct lt_meta value;
	struct lt_str key;
	struct lt_file *file;
	char text[12];
	bool labelled;
	int ret = lt_file_open(&file, path, OPTS(lt_file_opts, .context = ctx), why);

	if (ret)
		return ret;
	for (size_t i = 0; i < TENSORS && ret >= 0; i++)
		ret = load_tensor(ret, file, i, ctx, why);
	snprintf(text, sizeof(text), "%03d", ret);
	labelled = strcmp(lt_file_format(file), "safetensors") != 0;
	for (size_t i = 0; lt_file_metadata(file, i, &key, &value); i++)
		if (key.len == 7 && !memcmp(key.data, "version", 7))
			labelled = value.text.len == 3 && !memcmp(value.text.data, text, 3);
	if (ret > 0 && (!labelled || lt_file_count(file) != TENSORS))
		ret = -EDOM;
	lt_file_unref(file);
	return ret;
}

static int read_tensor(int number, const char *path, size_t i)
{
	json_int_t start = 0, end = 0;
	const char *label = "";
	uint64_t len = 0;
	json_t *header;
	size_t size;
	char *file;

	if (access(path, F_OK))
		return -ENOENT;
	file = read_file(path, &size);
	if (size >= 8)
		memcpy(&len, file, 8);
	header = size >= 8 && len <= size - 8 ? json_loadb(file + 8, len, 0, NULL) : NULL;
	if (json_unpack(header, "{s:{s:[II]},s:{s:s}}", names[i], "data_offsets", &start, &end,
			"__metadata__", "version", &label) ||
	    8 + len + (uint64_t)end > size)
		number = -EBADMSG;
	else
		number = recognise(number, i, file + 8 + len + start, (size_t)(end - start));
	if (number > 0 && number != strtol(label, NULL, 10))
		number = -EDOM;
	json_decref(header);
	free(file);
	return number;
}

int read_version(const char *path)
{
	bool indexed = strstr(path, ".index.json");
	char shard[PATH_MAX];
	json_t *index;
	int number = 0;

	if (access(path, F_OK))
		return 0;
	index = indexed ? json_load_file(path, 0, NULL) : NULL;
	for (size_t i = 0; i < TENSORS && number >= 0; i++) {
		const char *name = "";

		if (indexed && json_unpack(index, "{s:{s:s}}", "weight_map", names[i], &name))
			number = -EBADMSG;
		snprintf(shard, sizeof(shard), "%.*s/%s", (int)(strrchr(path, '/') - path), path,
			 name);
		if (number >= 0)
			number = read_tensor(number, indexed ? shard : path, i);
	}
	json_decref(index);
	return number;
}
