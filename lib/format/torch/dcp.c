// SPDX-License-Identifier: MIT
/*
 * A distributed checkpoint's metadata is a pickle of three dicts: each item's shape and chunks, the
 * keys that lead to it in the nested state, and where each chunk is stored.
 */
#include "format/torch/dcp.h"

#include "format/format.h"
#include "format/torch/walk.h"
#include "io/header.h"

/* A chunk takes some 160 bytes, 80 opcodes and 1.2 KiB of objects, so this is 3 million of them. */
#define METADATA_MAX (512 * MiB)
#define PICKLE_SCALE 20

/* A key and a value of storage_data. */
struct location {
	struct lt_str name;
	const struct lt_py *corner; /* a tuple, or NULL for a value */
	const struct lt_py *info;
};

struct parser {
	struct lt_dcp_metadata *out;
	struct lt_source *source;
	struct lt_error *err;
	struct location *locations;
	struct lt_index by_place, by_file, by_name;
	/* What an index is being searched for. */
	struct lt_str name;
	const int64_t *corner;
	uint32_t rank;
};

const char lt_dcp_format[] = "dcp";

bool lt_dcp_recognise(struct lt_str head)
{
	static const char module[] = ".checkpoint.metadata";

	return lt_str_starts(head, "\x80") && memmem(head.data, head.len, module, strlen(module));
}

static int corrupt(struct lt_error *err, const char *what)
{
	return lt_fail(err, -EBADMSG, "corrupt metadata: %s", what);
}

/* The memo can repeat any object, so what is made of each is paid for. NULL sets the error. */
static void *allocate(struct parser *p, uint64_t size)
{
	void *memory;

	if (lt_header_charge(p->source, size, "the metadata", p->err))
		return NULL;
	memory = lt_table_alloc(&p->out->memory, size);
	if (!memory)
		lt_fail_nomem(p->err);
	return memory;
}

static int copy_text(struct parser *p, struct lt_str *text)
{
	char *copy = allocate(p, text->len + 1);

	if (!copy)
		return p->err->code;
	text->data = memcpy(copy, text->data, text->len + 1);
	return 0;
}

static bool is_name(const struct lt_py *o)
{
	return lt_py_is(o, LT_PY_TEXT) && o->text.len < LT_PY_WALK_NAME_MAX / 2;
}

static uint32_t hash_place(struct lt_str name, const int64_t *corner, uint32_t rank)
{
	return lt_hash(name.data, name.len) + lt_hash(corner, rank * sizeof(*corner));
}

static bool is_place(const void *opaque, size_t position)
{
	const struct parser *p = opaque;
	const struct location *l = &p->locations[position];
	bool same = lt_str_equal(l->name, p->name) && (l->corner ? l->corner->count : 0) == p->rank;

	for (uint32_t d = 0; same && d < p->rank; d++)
		same = l->corner->items[d]->integer == p->corner[d];
	return same;
}

static struct lt_bucket *find_place(struct parser *p, uint32_t *hash, struct lt_str name,
				    const int64_t *corner, uint32_t rank)
{
	struct lt_bucket *bucket;

	p->name = name;
	p->corner = corner;
	p->rank = rank;
	*hash = hash_place(name, corner, rank);
	bucket = lt_index_find(&p->by_place, *hash, is_place, p);
	p->corner = NULL;
	return bucket;
}

static int index_locations(struct parser *p, const struct lt_py *dict)
{
	uint32_t count = dict->count / 2, rank, hash;
	int64_t corner[LT_RANK_MAX];

	p->locations = calloc(count + 1, sizeof(*p->locations));
	p->out->files = allocate(p, count * sizeof(*p->out->files));
	if (!p->locations || !p->out->files || lt_index_init(&p->by_place, count) ||
	    lt_index_init(&p->by_file, count))
		return p->out->files ? lt_fail_nomem(p->err) : p->err->code;
	for (uint32_t i = 0; i < count; i++) {
		const struct lt_py *key = dict->items[2 * (size_t)i];
		const struct lt_py *name = lt_py_attribute(key, "fqn");
		const struct lt_py *offset = lt_py_attribute(key, "offset");
		struct lt_bucket *bucket;

		if (lt_py_is(offset, LT_PY_OBJECT))
			offset = lt_py_arg(offset, 0);
		else if (lt_py_is(offset, LT_PY_NONE))
			offset = NULL;
		rank = 0;
		if (!is_name(name) || (offset && lt_torch_read_shape(corner, &rank, offset, NULL)))
			return corrupt(p->err, "a key of storage_data has no name or no offsets");
		if (offset && offset->kind != LT_PY_TUPLE)
			return corrupt(p->err, "the offsets in a key of storage_data are no tuple");
		p->locations[i] =
			(struct location){ name->text, offset, dict->items[2 * (size_t)i + 1] };
		bucket = find_place(p, &hash, name->text, corner, rank);
		*bucket = (struct lt_bucket){ hash, i + 1 };
	}
	return 0;
}

static bool is_file(const void *opaque, size_t position)
{
	const struct parser *p = opaque;

	return lt_str_equal(p->out->files[position], p->name);
}

static int number_file(struct parser *p, uint32_t *out, struct lt_str name)
{
	uint32_t hash = lt_hash(name.data, name.len);
	struct lt_bucket *bucket;

	p->name = name;
	bucket = lt_index_find(&p->by_file, hash, is_file, p);
	if (!bucket->number) {
		if (copy_text(p, &name))
			return p->err->code;
		p->out->files[p->out->file_count++] = name;
		*bucket = (struct lt_bucket){ hash, (uint32_t)p->out->file_count };
	}
	*out = bucket->number - 1;
	return 0;
}

static bool get_size(uint64_t *out, const struct lt_py *o)
{
	*out = lt_py_is(o, LT_PY_INT) ? (uint64_t)o->integer : UINT64_MAX;
	return *out <= INT64_MAX;
}

/* The functions that take @why set it if only their item fails, and otherwise p->err. */
static int locate(struct parser *p, struct lt_joined_part *chunk, struct lt_str name, uint32_t rank,
		  struct lt_error *why)
{
	uint32_t hash, number = find_place(p, &hash, name, chunk->box, rank)->number;
	const struct lt_py *info = number ? p->locations[number - 1].info : NULL;
	const struct lt_py *file = lt_py_attribute(info, "relative_path");
	const struct lt_py *transform =
		lt_py_item(lt_py_attribute(info, "transform_descriptors"), 0);

	if (!info)
		return lt_fail(why, -EBADMSG, "the metadata has no file for its chunk at %s",
			       LT_SHAPE(chunk->box, rank));
	if (!is_name(file) || !get_size(&chunk->offset, lt_py_attribute(info, "offset")) ||
	    !get_size(&chunk->length, lt_py_attribute(info, "length")))
		return lt_fail(why, -ENOTSUP,
			       "it is stored as a %s says, which only its own StorageReader reads",
			       LT_SHOW(lt_py_class(info)));
	if (transform)
		return lt_fail(
			why, -ENOTSUP,
			"it is stored with the extension '%s', which is not supported; save it without",
			LT_SHOW(lt_py_text(transform, LT_PY_TEXT)));
	return number_file(p, &chunk->file, file->text);
}

static int read_value(struct parser *p, struct lt_dcp_item *item, struct lt_error *why)
{
	int64_t *box = allocate(p, 2 * sizeof(*box));
	int ret;

	if (!box || !(item->chunks = allocate(p, sizeof(*item->chunks))))
		return p->err->code;
	*item->chunks = (struct lt_joined_part){ .box = box };
	ret = locate(p, item->chunks, item->name, 0, why);
	box[0] = 0;
	box[1] = (int64_t)item->chunks->length;
	item->dtype = LT_U8;
	item->rank = 1;
	item->shape = box + 1;
	item->count = !!box[1];
	return ret;
}

static int read_dims(int64_t *out, const struct lt_py *sizes, uint32_t rank, struct lt_error *why)
{
	int64_t dims[LT_RANK_MAX];
	uint32_t found;

	if (lt_torch_read_shape(dims, &found, sizes, NULL) || found != rank)
		return corrupt(why, "the offsets or sizes of a chunk are not valid");
	memcpy(out, dims, rank * sizeof(*dims));
	return 0;
}

static int read_chunk(struct parser *p, struct lt_dcp_item *item, const struct lt_py *o,
		      struct lt_error *why)
{
	int64_t *box = allocate(p, 2 * sizeof(*box) * item->rank);
	int ret =
		box ? read_dims(box, lt_py_attribute(o, "offsets"), item->rank, why) : p->err->code;

	if (!ret)
		ret = read_dims(box + item->rank, lt_py_attribute(o, "sizes"), item->rank, why);
	for (uint32_t d = 0; d < item->rank; d++)
		if (ret || !box[item->rank + d])
			return ret;
	item->chunks[item->count] = (struct lt_joined_part){ .box = box };
	return ret ? ret : locate(p, &item->chunks[item->count++], item->name, item->rank, why);
}

static int read_tensor(struct parser *p, struct lt_dcp_item *item, const struct lt_py *o,
		       struct lt_error *why)
{
	const struct lt_py *properties = lt_py_part(lt_py_attribute(o, "properties"), LT_PY_STATE);
	const struct lt_py *dtype = lt_py_is(properties, LT_PY_DICT) ?
					    lt_py_get(properties, "dtype") :
					    lt_py_item(properties, 0);
	const struct lt_py *chunks = lt_py_attribute(o, "chunks");
	int64_t shape[LT_RANK_MAX], *kept;
	int ret = lt_torch_read_shape(shape, &item->rank, lt_py_attribute(o, "size"), why);

	if (ret)
		return ret;
	if (!lt_py_is(chunks, LT_PY_LIST) || !lt_py_is(dtype, LT_PY_GLOBAL))
		return corrupt(why, "it has no dtype or no list of chunks");
	item->dtype = lt_torch_dtype(dtype);
	if (!item->dtype)
		return lt_fail(why, -ENOTSUP, "its dtype, %s, is not supported",
			       LT_SHOW(dtype->text));
	kept = allocate(p, item->rank * sizeof(*shape));
	if (!kept || !(item->chunks = allocate(p, chunks->count * sizeof(*item->chunks))))
		return p->err->code;
	item->shape = memcpy(kept, shape, item->rank * sizeof(*shape));
	for (uint32_t i = 0; !ret && i < chunks->count; i++)
		ret = read_chunk(p, item, chunks->items[i], why);
	return ret;
}

static int read_item(struct parser *p, struct lt_dcp_item *item, const struct lt_py *o)
{
	struct lt_error why, *fault;
	int ret;

	why.code = 0;
	item->is_value = lt_str_ends(lt_py_class(o), ".BytesStorageMetadata");
	ret = item->is_value ? read_value(p, item, &why) : read_tensor(p, item, o, &why);
	if (!why.code)
		return ret;
	fault = allocate(p, sizeof(*fault));
	if (!fault)
		return p->err->code;
	item->fault = memcpy(fault, &why, sizeof(why));
	return 0;
}

static bool is_item(const void *opaque, size_t position)
{
	const struct parser *p = opaque;

	return lt_str_equal(p->out->items[position].name, p->name);
}

static struct lt_bucket *find_item(struct parser *p, struct lt_str name)
{
	p->name = name;
	return lt_index_find(&p->by_name, lt_hash(name.data, name.len), is_item, p);
}

static int read_items(struct parser *p, const struct lt_py *dict)
{
	struct lt_dcp_metadata *out = p->out;
	int ret = lt_members_check(dict->count / 2, p->err);

	if (ret || !(out->items = allocate(p, dict->count / 2 * sizeof(*out->items))))
		return p->err->code;
	if (lt_index_init(&p->by_name, dict->count / 2))
		return lt_fail_nomem(p->err);
	for (uint32_t i = 0; !ret && i < dict->count; i += 2) {
		struct lt_dcp_item *item = &out->items[out->count];
		struct lt_bucket *bucket;

		if (!is_name(dict->items[i]))
			return corrupt(p->err, "a name is too long, or is no text");
		*item = (struct lt_dcp_item){ .name = dict->items[i]->text };
		bucket = find_item(p, item->name);
		if (bucket->number)
			return corrupt(p->err, "two items have one name");
		*bucket = (struct lt_bucket){ lt_hash(item->name.data, item->name.len),
					      (uint32_t)++out->count };
		ret = copy_text(p, &item->name);
		if (!ret)
			ret = read_item(p, item, dict->items[i + 1]);
	}
	return ret;
}

/* A planner can keep anything here. Only keys that spell the item's name are taken. */
static int read_path(struct parser *p, struct lt_dcp_item *item, const struct lt_py *keys)
{
	struct lt_meta *path;
	size_t at = 0;

	if (!lt_py_is(keys, LT_PY_TUPLE) || keys->count > LT_DCP_PATH_MAX ||
	    !lt_py_is(lt_py_item(keys, 0), LT_PY_TEXT))
		return 0;
	path = allocate(p, keys->count * sizeof(*path));
	if (!path)
		return p->err->code;
	for (uint32_t i = 0; i < keys->count; i++) {
		struct lt_py *key = keys->items[i];
		char number[24];
		struct lt_str text = { number, 0 };

		if (key->kind == LT_PY_TEXT)
			text = key->text;
		else if (key->kind == LT_PY_INT && key->integer >= 0)
			text.len = (size_t)lt_py_key(number, sizeof(number), key);
		else
			return 0;
		if ((i && item->name.data[at++] != '.') || text.len > item->name.len - at ||
		    memcmp(item->name.data + at, text.data, text.len) != 0)
			return 0;
		lt_py_value(&path[i], key);
		if (key->kind == LT_PY_TEXT)
			path[i].text.data = item->name.data + at;
		at += text.len;
	}
	if (at == item->name.len) {
		item->path = path;
		item->path_len = keys->count;
	}
	return 0;
}

static int read_paths(struct parser *p, const struct lt_py *dict)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && dict && i < dict->count; i += 2) {
		uint32_t number =
			is_name(dict->items[i]) ? find_item(p, dict->items[i]->text)->number : 0;

		if (number)
			ret = read_path(p, &p->out->items[number - 1], dict->items[i + 1]);
	}
	return ret;
}

/* A pickle's very long strings are not kept, so a long state is a tuple of its pieces. */
static int read_state(struct parser *p, const struct lt_py *state)
{
	bool is_whole = !lt_py_is(state, LT_PY_TUPLE);
	uint32_t count = is_whole ? 1 : state->count;
	uint64_t len = 0;
	char *end;

	for (uint32_t i = 0; i < count; i++) {
		const struct lt_py *piece = is_whole ? state : state->items[i];

		if (!lt_py_is(piece, LT_PY_TEXT))
			return corrupt(p->err, "its lazytensor_state is no text");
		len += piece->text.len;
	}
	end = allocate(p, len + 1);
	if (!end)
		return p->err->code;
	p->out->state = (struct lt_str){ end, len };
	for (uint32_t i = 0; i < count; i++) {
		struct lt_str text = (is_whole ? state : state->items[i])->text;

		end = mempcpy(end, text.data, text.len);
	}
	*end = '\0';
	return 0;
}

static int read_root(struct parser *p, const struct lt_py *root)
{
	const struct lt_py *items = lt_py_entries(lt_py_attribute(root, "state_dict_metadata"));
	const struct lt_py *locations = lt_py_entries(lt_py_attribute(root, "storage_data"));
	const struct lt_py *state = lt_py_attribute(root, "lazytensor_state");
	int ret;

	if (!items)
		return corrupt(p->err, "it has no state_dict_metadata");
	if (!locations)
		return lt_fail(
			p->err, -ENOTSUP,
			"a distributed checkpoint whose storage_data only its own StorageReader reads");
	ret = state ? read_state(p, state) : 0;
	if (!ret)
		ret = index_locations(p, locations);
	if (!ret)
		ret = read_items(p, items);
	return ret ? ret : read_paths(p, lt_py_entries(lt_py_attribute(root, "planner_data")));
}

int lt_dcp_parse(struct lt_dcp_metadata *out, struct lt_source *source, struct lt_error *err)
{
	struct lt_error own;
	struct parser p = { .out = out, .source = source, .err = err ? err : &own };
	struct lt_pickle pickle = { .scale = PICKLE_SCALE };
	struct lt_cursor cursor;
	struct lt_py *root;
	int ret;

	lt_cursor_open(&cursor, source, 0, source->size, "the metadata", METADATA_MAX, p.err);
	lt_cursor_has(&cursor, source->size, 1);
	root = lt_pickle_read(&pickle, &cursor);
	ret = lt_cursor_close(&cursor);
	if (!ret)
		ret = read_root(&p, root);
	lt_index_destroy(&p.by_place);
	lt_index_destroy(&p.by_file);
	lt_index_destroy(&p.by_name);
	free(p.locations);
	lt_table_destroy(&pickle.memory);
	return ret;
}
