// SPDX-License-Identifier: MIT
/*
 * What torch.save wrote before version 1.6: five pickles, and then each storage's count and bytes,
 * which are always little-endian.
 */
#include "format/format.h"
#include "format/torch/torch.h"

/* The first pickle is this number. A frame can come before it. */
#define MAGIC "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
#define MAGIC_AS_TEXT "L119547037146038801333356L\n."
#define MAGIC_REACH 23
#define PROTOCOL 1001

enum { PART_MAGIC, PART_VERSION, PART_SYSTEM, PART_ROOT, PART_KEYS, PARTS };

static bool legacy_recognise(struct lt_str head)
{
	if (lt_str_starts(head, MAGIC_AS_TEXT))
		return true;
	return lt_str_starts(head, "\x80") &&
	       memmem(head.data, lt_min(head.len, MAGIC_REACH), MAGIC, strlen(MAGIC));
}

static int find_storages(struct lt_torch *torch, const struct lt_py *keys, uint64_t at,
			 struct lt_error *err)
{
	struct lt_reader reader = { .source = torch->file };
	struct lt_storage *storage = lt_table_storage(torch->table, torch->file);
	int ret = storage ? 0 : lt_fail_nomem(err);

	for (uint32_t i = 0; !ret && i < keys->count; i++) {
		struct lt_str key = lt_py_text(keys->items[i], LT_PY_TEXT);
		struct lt_entry *e = lt_table_find(&torch->storages, key);
		uint64_t count = 0;

		if (e && !e->storage &&
		    (ret = lt_reader_read(&reader, &count, sizeof(count), at, err)))
			break;
		if (!e || e->storage || le64toh(count) != e->nbytes / e->itemsize) {
			ret = lt_fail(err, -EBADMSG,
				      "corrupt: the storage '%s' is not as the pickle describes it",
				      LT_SHOW(key));
			break;
		}
		e->storage = storage;
		e->offset = at + sizeof(count);
		at = e->offset + e->nbytes;
	}
	lt_reader_close(&reader);
	return ret ? ret : lt_table_remark_tail(torch->table, torch->file, at, err);
}

static int parse(struct lt_torch *torch, struct lt_error *err)
{
	struct lt_py *parts[PARTS];
	struct lt_cursor cursor;
	uint64_t size;
	int ret;

	lt_cursor_open(&cursor, torch->file, 0, torch->file->size, "the checkpoint's pickle",
		       LT_TORCH_PICKLE_MAX, err);
	for (int i = 0; i < PARTS; i++)
		parts[i] = lt_pickle_read(&torch->pickle, &cursor);
	if ((ret = lt_cursor_close(&cursor)))
		return ret;
	if (!lt_py_is(parts[PART_VERSION], LT_PY_INT) || parts[PART_VERSION]->integer != PROTOCOL ||
	    !lt_py_is(parts[PART_KEYS], LT_PY_LIST))
		return lt_fail(err, -EBADMSG,
			       "corrupt: its version or its list of storages is not valid");

	size = cursor.at + sizeof(uint64_t) * parts[PART_KEYS]->count;
	if ((ret = lt_torch_list_storages(torch, &size, err)))
		return ret;
	if (size > torch->file->size)
		return lt_fail_truncated(torch->file, size, err);
	ret = find_storages(torch, parts[PART_KEYS], cursor.at, err);
	return ret ? ret : lt_torch_walk(torch, parts[PART_ROOT], err);
}

static int legacy_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct lt_torch torch = { table, source, .foreign = __BYTE_ORDER == __BIG_ENDIAN,
				  .end_to_end = true };
	int ret = parse(&torch, err);

	lt_torch_destroy(&torch);
	return ret;
}

const struct lt_format lt_format_torch = { "torch", legacy_recognise, legacy_parse };
