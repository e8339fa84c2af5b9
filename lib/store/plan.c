// SPDX-License-Identifier: MIT
/* What a save will hold, in which file and in which order. */
#include <fnmatch.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/shard-name.h"
#include "compute/call.h"
#include "format/table.h"
#include "store/names.h"
#include "store/save.h"

static const struct lt_target *const targets[] = { &lt_target_npy, &lt_target_npz,
						   &lt_target_safetensors };
/* For a name that gives no format: the one that holds most. */
static const struct lt_target *const default_target = &lt_target_safetensors;

/* NULL if there is none for that name. */
static const struct lt_target *find_target(const char *path, bool packed)
{
	struct lt_str name = { path, strlen(path) - (packed ? strlen(LT_PACKED_ENDING) : 0) };

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (lt_str_ends(name, targets[i]->ending))
			return targets[i];
	if (!packed ||
	    lt_path_matches("*.@(gguf|pt|pth|bin|ckpt|h5|onnx|zst|ltz).ltz", path, FNM_CASEFOLD))
		return NULL;
	return default_target;
}

static bool is_packed(const char *path)
{
	return lt_str_ends(lt_cstr(path), LT_PACKED_ENDING);
}

static int choose_path(struct lt_save *s, const char *path, bool by_index, struct lt_error *err)
{
	if (lt_save_names_folder(s, path, by_index || find_target(path, is_packed(path)))) {
		s->target_flags = LT_TARGET_IN_FOLDER;
		return lt_save_file_in(&s->path, s, path, err);
	}
	s->path = strndup(path, strlen(path) - (by_index ? strlen(LT_INDEX_ENDING) : 0));
	return s->path ? 0 : lt_fail_nomem(err);
}

/* One that the options choose, whatever the name; or NULL. */
static const struct lt_target *fixed_target(const struct lt_save_opts *opts)
{
	if (opts->record_offsets)
		return &lt_target_records;
	return opts->flags & LT_SAVE_VERBATIM ? &lt_target_verbatim : NULL;
}

int lt_save_choose_target(struct lt_save *s, const char *path, struct lt_error *err)
{
	const struct lt_target *fixed = fixed_target(&s->opts);
	bool by_index = !fixed && lt_str_ends(lt_cstr(path), LT_INDEX_ENDING);
	int ret = choose_path(s, path, by_index, err);
	bool packed;

	if (ret)
		return ret;
	if (s->opts.dtype && !lt_dtype_name(s->opts.dtype))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", s->opts.dtype);
	if (fixed == &lt_target_verbatim &&
	    (s->opts.shard_bytes || s->opts.flags & LT_SAVE_DEFLATE))
		return lt_fail(err, -EINVAL, "a verbatim save has no shards, and is not deflated");

	packed = !fixed && is_packed(s->path);
	s->target = fixed ? fixed : find_target(s->path, packed);
	if (!s->target)
		return lt_fail(
			err, -EINVAL,
			"the name must end in .npy, .npz or .safetensors, with .ltz after that to pack it; or in a slash, for a folder");
	s->target_flags |= s->target->flags | (packed ? LT_TARGET_PACKED | LT_TARGET_CHECKSUMS : 0);

	if (s->opts.buffer && (!s->target->header || packed || s->opts.shard_bytes))
		return lt_fail(
			err, -ENOTSUP,
			"only one .safetensors or .npy file, not packed, can go to a buffer");
	if (!(s->target_flags & LT_TARGET_SHARDS) && (s->opts.shard_bytes || by_index))
		return lt_fail(err, -ENOTSUP, "only .safetensors can be saved in shards");
	if (!(s->target_flags & LT_TARGET_METADATA) && s->opts.metadata_count)
		return lt_fail(err, -ENOTSUP,
			       "only .safetensors holds metadata; save as that, or leave it out");
	if (!(s->target_flags & LT_TARGET_DEFLATE) && s->opts.flags & LT_SAVE_DEFLATE)
		return lt_fail(err, -ENOTSUP,
			       "only .npz can be deflated; end the name in .ltz to pack it");
	return 0;
}

static int describe(struct lt_tensor **out, const struct lt_save *s,
		    const struct lt_save_item *item, struct lt_error *err)
{
	const struct lt_tensor *t = item->tensor;
	struct lt_layout layout = lt_tensor_layout(t);
	struct lt_naming naming = lt_tensor_naming(t);
	int ret;

	if (item->name)
		naming.name = item->name_len ? (struct lt_str){ item->name, item->name_len } :
					       lt_cstr(item->name);
	layout.dtype = item->dtype ? item->dtype : lt_tensor_dtype_as(t, s->opts.dtype);
	layout.strides = NULL;
	ret = lt_check_cast(t, layout.dtype, err);
	if (!ret)
		ret = lt_tensor_describe(out, &layout, naming, err);
	if (!ret)
		ret = s->target->check(*out, err);
	if (ret)
		return lt_fail_in(err, ret, "tensor '%s'", LT_SHOW(naming.name));
	if (s->target_flags & LT_TARGET_NAMES && !lt_utf8_valid(naming.name))
		return lt_fail(err, -EINVAL, "the name '%s' is not UTF-8", LT_SHOW(naming.name));
	if (s->opts.shard_bytes && memchr(naming.name.data, 0, naming.name.len))
		return lt_fail(
			err, -ENOTSUP,
			"the name '%s' has a NUL, which a shard index cannot hold; save it in one piece",
			LT_SHOW(naming.name));
	return 0;
}

static int check_names(const struct lt_save *s, const struct lt_save_item *items,
		       struct lt_error *err)
{
	struct lt_save_names names = { 0 };
	int ret = lt_save_names_init(&names, s->tensors, s->count, err);

	for (size_t i = 0; !ret && i < s->count; i++)
		ret = lt_save_check_codes(&names, items[i].tensor, s->tensors[i], err);
	lt_save_names_destroy(&names);
	return ret;
}

/* In the order given. A tensor that is larger than a shard has one to itself. */
static int cut_shards(struct lt_save *s, struct lt_error *err)
{
	uint64_t used = 0;

	s->shards = 1;
	for (size_t i = 0; i < s->count; i++) {
		uint64_t nbytes = s->tensors[i]->nbytes;

		if (!lt_add_fits(&s->bytes_total, s->bytes_total, nbytes))
			return lt_fail(err, -E2BIG, "the tensors have over 2^63 bytes");
		if (s->opts.shard_bytes && used && nbytes && used + nbytes > s->opts.shard_bytes) {
			s->shard_starts[s->shards++] = i;
			used = 0;
		}
		used += nbytes;
	}
	s->shard_starts[s->shards] = s->count;
	if (s->shards > LT_SHARDS_MAX)
		return lt_fail(err, -E2BIG,
			       "that makes %zu shards, and their names allow %d; make them larger",
			       s->shards, LT_SHARDS_MAX);
	return 0;
}

struct placed {
	struct lt_tensor *tensor;
	size_t item;
	bool in_turn; /* it stays in the order given, before all that do not */
};

static int compare_placed(const void *left, const void *right, void *save)
{
	const struct lt_save *s = save;
	const struct placed *a = left, *b = right;
	int order = a->in_turn || b->in_turn ? b->in_turn - a->in_turn :
					       s->target->compare(a->tensor, b->tensor);

	return order ? order : (a->item > b->item) - (a->item < b->item);
}

/*
 * A writer has to hold each tensor that comes before its turn. So it keeps the order given, but for
 * the tensors whose size would leave those after them unaligned.
 */
static void keep_in_turn(struct placed *shard, size_t count)
{
	uint64_t widest = 1;

	for (size_t i = 0; i < count; i++)
		widest = lt_max(widest, shard[i].tensor->itemsize);
	for (size_t i = 0; i < count; i++)
		shard[i].in_turn = shard[i].tensor->nbytes % widest == 0;
}

/* Puts the tensors of each shard in the format's order. */
static int fill_input(struct lt_save *s, const struct lt_save_item *items, struct lt_error *err)
{
	struct placed *order = calloc(s->count + 1, sizeof(*order));
	const size_t *starts = s->shard_starts;
	int ret = 0;

	if (!order)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < s->count; i++)
		order[i] = (struct placed){ .tensor = s->tensors[i], .item = i };
	for (size_t i = 0; s->target->compare && i < s->shards; i++) {
		if (s->feed && !(s->opts.flags & LT_SAVE_VERBATIM))
			keep_in_turn(order + starts[i], starts[i + 1] - starts[i]);
		qsort_r(order + starts[i], starts[i + 1] - starts[i], sizeof(*order),
			compare_placed, s);
	}
	for (size_t i = 0; i < s->count; i++)
		s->tensors[i] = order[i].tensor;
	for (size_t i = 0; !ret && !s->feed && i < s->count; i++)
		ret = lt_input_add(&s->input, items[order[i].item].tensor, s->tensors[i], err);
	free(order);
	return ret;
}

static int add_item(struct lt_save *s, const struct lt_save_item *item, size_t i,
		    struct lt_error *err)
{
	if (item->reserved[0] | item->reserved[1] | item->reserved[2])
		return lt_fail_reserved(err);
	if (!item->tensor)
		return lt_fail(err, -EINVAL, "item %zu has no tensor", i);
	if (s->feed)
		return describe(&s->tensors[i], s, item, err);
	s->uses_gpu |= item->tensor->storage->device.type != LT_DEVICE_CPU;
	if (!s->opts.context)
		s->opts.context = lt_context_ref(lt_tensor_context(item->tensor));
	return describe(&s->tensors[i], s, item, err);
}

int lt_save_plan(struct lt_save *s, const struct lt_save_item *items, size_t count,
		 struct lt_error *err)
{
	int ret = lt_members_check(count, err);

	if (ret)
		return ret;
	if (!(s->target_flags & LT_TARGET_NAMES) && count != 1)
		return lt_fail(
			err, -ENOTSUP,
			"an %s holds one tensor, and there are %zu; pick one, or save as .npz or .safetensors",
			s->target->ending, count);
	s->tensors = calloc(count + 1, sizeof(struct lt_tensor *));
	s->shard_starts = calloc(count + 2, sizeof(*s->shard_starts));
	if (!s->tensors || !s->shard_starts)
		return lt_fail_nomem(err);
	s->count = count;
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_item(s, &items[i], i, err);
	if (!ret)
		ret = check_names(s, items, err);
	if (!ret)
		ret = cut_shards(s, err);
	if (!ret && s->target_flags & LT_TARGET_METADATA)
		ret = lt_metadata_init(&s->metadata, &s->opts, s->tensors, count, s->shards, err);
	if (!ret && s->opts.record_offsets)
		ret = lt_records_locate(s->opts.record_offsets, s->tensors, count, err);
	if (!s->opts.context)
		s->opts.context = lt_context_ref(lt_context_or_default(NULL));
	return ret ? ret : fill_input(s, items, err);
}
