// SPDX-License-Identifier: MIT
/* Reading a file in every way, which must all agree. */
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "fuzz.h"

/* What keeps a run short. Of a larger tensor, only the far corner is read. */
#define MEMBERS_MAX 64
#define TENSORS_MAX 8
#define ELEMENTS_MAX 4096
#define ITEMSIZE_MAX 64
#define VALUES_MAX 256

/* One way of reading a tensor. */
struct result {
	enum { NOT_TRIED, FAILED, READ } state;
	uint64_t hash;
};

struct sample {
	size_t count;
	struct lt_tensor *tensors[TENSORS_MAX];
};

int judged(int ret)
{
	struct lt_str message = { err.message, strnlen(err.message, sizeof(err.message)) };

	if (ret >= 0)
		return ret;
	MUST(ret != -ENOMEM && ret != -EIO && ret != -EFAULT && ret != -EAGAIN);
	MUST(err.code == ret && message.len && message.len < sizeof(err.message));
	MUST(lt_str_escape(NULL, 0, message) == message.len);
	return ret;
}

static void examine_text(struct lt_str text)
{
	MUST(text.data && !text.data[text.len]);
	MUST(lt_str_escape(NULL, 0, text) >= text.len);
}

/* Returns whether *@left was enough for all that is in it. */
static bool examine_value(const struct lt_meta *value, size_t *left)
{
	size_t cost = 1 + (value->type == LT_META_TEXT ? value->text.len / 16 : 0), i;
	struct lt_meta item;

	MUST(value->type <= LT_META_ARRAY);
	if (cost > *left)
		return false;
	*left -= cost;
	if (value->type == LT_META_TEXT)
		examine_text(value->text);
	for (i = 0; lt_meta_item(value, i, &item); i++)
		if (!examine_value(&item, left))
			return false;
	MUST(i == (value->type == LT_META_ARRAY ? value->array.count : 0));
	return true;
}

static void examine_metadata(const struct lt_file *file)
{
	size_t left = VALUES_MAX, len;
	struct lt_meta value;
	struct lt_str key;
	char json[100], *nesting;

	if (!strcmp(lt_file_format(file), "torch") && !lt_file_part(file, 1) &&
	    !judged(lt_file_nesting(&nesting, file, &err))) {
		for (const char *c = nesting; *c; c++)
			MUST((unsigned char)*c >= ' ');
		free(nesting);
	}
	for (size_t i = 0; lt_file_metadata(file, i, &key, &value) && examine_value(&value, &left);
	     i++) {
		examine_text(key);
		len = lt_meta_json(json, sizeof(json), &value);
		MUST(len && strlen(json) == (len < sizeof(json) ? len : sizeof(json) - 1));
		for (const char *c = json; *c; c++)
			MUST(*c >= ' ' && *c <= '~');
		MUST(strlen(key.data) < key.len ||
		     !lt_file_metadata_find(&value, file, key.data, &err));
	}
}

/* Takes over @t. Returns NULL if no part of it is small enough. */
static struct lt_tensor *corner_of(struct lt_tensor *t)
{
	for (int dim = 0; dim < (int)lt_tensor_rank(t); dim++) {
		int64_t size = lt_tensor_shape(t)[dim], kept;
		struct lt_tensor *part;

		if (lt_tensor_numel(t) <= ELEMENTS_MAX)
			break;
		kept = ELEMENTS_MAX / (int64_t)(lt_tensor_numel(t) / (uint64_t)size);
		kept += !kept;
		if (dim + 1 == (int)lt_tensor_rank(t))
			kept -= kept % lt_dtype_block(lt_tensor_dtype(t));
		if (judged(lt_tensor_narrow(&part, t, dim, size - kept, kept, &err)))
			break;
		lt_tensor_unref(t);
		t = part;
	}
	if (lt_tensor_numel(t) <= ELEMENTS_MAX && lt_tensor_itemsize(t) <= ITEMSIZE_MAX)
		return t;
	lt_tensor_unref(t);
	return NULL;
}

static bool examine_member(struct sample *sample, const struct lt_file *file, size_t index)
{
	struct lt_str name = lt_file_name(file, index);
	struct lt_tensor *t;
	uint64_t numel = 1;
	size_t found;

	examine_text(name);
	MUST(!lt_file_find(&found, file, name, &err) && found == index);
	found = lt_file_tied_to(file, index);
	MUST(found <= index && lt_file_tied_to(file, found) == found);
	if (judged(lt_file_tensor_at(&t, file, index, &err)))
		return false;
	for (uint32_t i = 0; i < lt_tensor_rank(t); i++) {
		MUST(lt_tensor_shape(t)[i] >= 0 && lt_tensor_strides(t)[i] >= 0);
		numel *= (uint64_t)lt_tensor_shape(t)[i];
	}
	MUST(lt_tensor_numel(t) == numel && numel <= INT64_MAX && lt_tensor_nbytes(t) <= INT64_MAX);
	MUST(lt_dtype_name(lt_tensor_dtype(t)) && lt_tensor_flags(t) & LT_TENSOR_LAZY);
	if (sample->count == TENSORS_MAX)
		lt_tensor_unref(t);
	else if ((t = corner_of(t)))
		sample->tensors[sample->count++] = t;
	return true;
}

static enum lt_dtype cast_for(const struct lt_tensor *t, bool cast)
{
	enum lt_dtype from = lt_tensor_dtype(t);
	enum lt_dtype to = from == LT_F32 ? LT_BF16 : from == LT_C64 ? LT_C128 : LT_F32;

	return cast && lt_dtype_casts(from, to) ? to : LT_DTYPE_NONE;
}

static void load(struct result *out, const struct sample *s, bool cast, uint64_t flags)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .context = context, .flags = flags };
	struct lt_load_item items[TENSORS_MAX] = { 0 };
	struct lt_load *request;
	struct lt_tensor *t;
	size_t i;
	int ret;

	for (i = 0; i < s->count; i++)
		items[i] = (struct lt_load_item){ .source = s->tensors[i],
						  .dtype = cast_for(s->tensors[i], cast) };
	if (judged(lt_load_start(&request, items, s->count, &opts, &err)))
		return;
	while ((ret = judged(lt_load_next(request, LT_FOREVER, &i, &t, &err)))) {
		void *data;

		MUST(i < s->count && out[i].state == NOT_TRIED);
		out[i].state = ret < 0 ? FAILED : READ;
		if (ret < 0)
			continue;
		MUST(!lt_tensor_data(&data, t, &err));
		MUST(lt_tensor_numel(t) == lt_tensor_numel(s->tensors[i]));
		out[i].hash = XXH3_64bits(data, lt_tensor_nbytes(t));
		lt_tensor_unref(t);
	}
	lt_load_free(request);
	for (i = 0; i < s->count; i++)
		MUST(out[i].state != NOT_TRIED);
}

static void scan(struct result *out, const struct sample *s, bool cast, uint64_t flags)
{
	static char whole[ELEMENTS_MAX * ITEMSIZE_MAX];
	enum lt_dtype dtypes[TENSORS_MAX];
	struct lt_scan_opts opts = { .size = sizeof(opts),
				     .context = context,
				     .flags = flags | LT_SCAN_ORDERED,
				     .dtypes = dtypes };
	struct lt_scan *request;
	struct lt_span span;
	size_t next = 0, size = 0;
	int ret;

	for (size_t i = 0; i < s->count; i++)
		dtypes[i] = cast_for(s->tensors[i], cast);
	if (judged(lt_scan_start(&request, s->tensors, s->count, &opts, &err)))
		return;
	while ((ret = judged(lt_scan_next(request, LT_FOREVER, &span, &err)))) {
		MUST(span.index == next && next < s->count);
		if (ret > 0 && span.nbytes) {
			MUST(span.offset == size && span.nbytes <= sizeof(whole) - size);
			memcpy(whole + size, span.data, span.nbytes);
			size += span.nbytes;
		}
		if (ret > 0 && !span.last)
			continue;
		out[next++] = (struct result){ ret < 0 ? FAILED : READ, XXH3_64bits(whole, size) };
		size = 0;
	}
	lt_scan_free(request);
	MUST(next == s->count);
}

/* The same tensors as views of their file, where they can be. Returns whether any can. */
static bool map(struct sample *out, const struct sample *s)
{
	bool any = false;

	for (size_t i = 0; i < s->count; i++) {
		if (judged(lt_tensor_map(&out->tensors[i], s->tensors[i], 0, &err)))
			out->tensors[i] = lt_tensor_ref(s->tensors[i]);
		else
			any = true;
	}
	out->count = s->count;
	return any;
}

static void release(struct sample *s)
{
	while (s->count)
		lt_tensor_unref(s->tensors[--s->count]);
}

/* Damage can be found by one way and not by another, but no two may give different bytes. */
static bool read_every_way(const struct sample *s, const struct sample *mapped, bool cast)
{
	struct result checked[TENSORS_MAX] = { 0 }, scanned[TENSORS_MAX] = { 0 },
		      viewed[TENSORS_MAX] = { 0 };
	bool sound = true;

	load(checked, s, cast, 0);
	scan(scanned, s, cast, LT_SCAN_NO_VERIFY);
	if (mapped)
		load(viewed, mapped, cast, LT_LOAD_NO_VERIFY);
	for (size_t i = 0; i < s->count; i++) {
		MUST(checked[i].state != READ || scanned[i].state == READ);
		MUST(checked[i].state != READ || checked[i].hash == scanned[i].hash);
		MUST(viewed[i].state != READ || scanned[i].state != READ ||
		     viewed[i].hash == scanned[i].hash);
		sound &= checked[i].state != FAILED;
	}
	return sound;
}

static bool examine(struct lt_file *file)
{
	struct sample sample = { 0 }, mapped = { 0 };
	size_t count = lt_file_count(file);
	bool sound = true;

	MUST(lt_file_format(file) && !lt_file_name(file, count).data);
	examine_metadata(file);
	for (size_t i = 0; i < count && i < MEMBERS_MAX; i++)
		sound &= examine_member(&sample, file, i);
	lt_file_unref(file);

	if (sample.count) {
		bool any = map(&mapped, &sample);

		sound &= read_every_way(&sample, any ? &mapped : NULL, false);
		sound &= read_every_way(&sample, any ? &mapped : NULL, true);
	}
	release(&mapped);
	release(&sample);
	return sound;
}

bool examine_memory(struct bytes bytes)
{
	struct lt_file_opts opts = { .size = sizeof(opts),
				     .context = context,
				     .name = "input",
				     .flags = LT_FILE_LIST_TIES };
	struct lt_file *file;

	if (!judged(lt_file_open_memory(&file, bytes.data, bytes.size, &opts, &err)))
		return examine(file);
	MUST(!strncmp(err.message, "input: ", 7));
	return false;
}

bool examine_path(const char *name)
{
	return examine_path_with(name, (struct lt_file_opts){ 0 });
}

bool examine_path_with(const char *name, struct lt_file_opts opts)
{
	struct lt_file *file;

	opts.size = sizeof(opts);
	opts.context = context;
	if (!judged(lt_file_open(&file, path_of(name), &opts, &err)))
		return examine(file);
	MUST(strstr(err.message, "/lt-fuzz-"));
	return false;
}

void examine_batches(struct lt_tensor *rows, struct lt_tensor *offsets)
{
	struct lt_field field = { .size = sizeof(field),
				  .name = "rows",
				  .shards = &rows,
				  .count = 1,
				  .offsets = offsets ? &offsets : NULL,
				  .max_length = offsets ? ELEMENTS_MAX : 0 };
	struct lt_loader_opts opts = {
		.size = sizeof(opts), .batch_size = 3, .order = LT_ORDER_SHUFFLE, .depth = 1
	};
	struct lt_dataset *dataset;
	struct lt_loader *loader;
	struct lt_batch *batch;

	if (judged(lt_dataset_new(&dataset, &field, 1, NULL, &err)))
		return;
	if (!lt_dataset_samples(dataset)) {
		lt_dataset_unref(dataset);
		return;
	}
	MUST(!lt_loader_new(&loader, dataset, &opts, &err));
	for (int i = 0; i < 3 && judged(lt_loader_next(loader, LT_FOREVER, &batch, &err)) > 0;
	     i++) {
		MUST(lt_tensor_shape(lt_batch_tensor(batch, "rows"))[0] ==
		     (int64_t)lt_batch_size(batch));
		lt_batch_free(batch);
	}
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
}
