// SPDX-License-Identifier: MIT
/* What torch.save has written since version 1.6: a ZIP archive, with all in one folder. */
#include "format/torch/torch.h"

#define PICKLE "data.pkl"

struct archive {
	struct lt_torch torch;
	struct lt_zip *zip;
	struct lt_str folder; /* with its slash; empty if it was zipped again without one */
	struct lt_zip_member pickle;
};

/* Returns as lt_zip_next(), with the name from within the folder. */
static int next_member(struct archive *a, struct lt_zip_member *m, struct lt_str *name,
		       struct lt_error *err)
{
	int ret;

	while ((ret = lt_zip_next(a->zip, m, err)) > 0) {
		size_t len = lt_min(a->folder.len, m->raw_name.len);

		*name = (struct lt_str){ m->raw_name.data + len, m->raw_name.len - len };
		if (lt_str_equal((struct lt_str){ m->raw_name.data, len }, a->folder))
			return 1;
	}
	a->zip->cursor = 0;
	return ret;
}

/* Returns 1 if the archive has a pickle, and a version beside it. */
static int find_pickle(struct archive *a, struct lt_error *err)
{
	bool versioned = false, script = false;
	struct lt_zip_member m;
	struct lt_str name;
	size_t pickles = 0;
	int ret;

	while ((ret = next_member(a, &m, &name, err)) > 0) {
		const char *slash = memchr(name.data, '/', name.len);
		size_t len = slash ? (size_t)(slash + 1 - name.data) : 0;

		if (lt_str_is((struct lt_str){ name.data + len, name.len - len }, PICKLE) &&
		    !pickles++)
			a->pickle = m;
	}
	if (ret || !pickles)
		return ret;
	a->folder =
		(struct lt_str){ a->pickle.raw_name.data, a->pickle.raw_name.len - strlen(PICKLE) };
	while ((ret = next_member(a, &m, &name, err)) > 0) {
		versioned |= lt_str_is(name, "version") || lt_str_is(name, ".data/version");
		script |= lt_str_is(name, "constants.pkl");
	}
	if (!ret && script)
		return lt_fail(
			err, -ENOTSUP,
			"a TorchScript model, which is not supported; load it with a PyTorch that has torch.jit.load, and save its state_dict()");
	if (!ret && versioned && pickles > 1)
		return lt_fail(err, -ENOTSUP,
			       "a ZIP archive with %zu checkpoints in it; zip each by itself",
			       pickles);
	return ret ? ret : versioned;
}

/* Its CRC comes first, as a damaged stride would give wrong values. Returns cursor->ret. */
static int open_member(struct lt_cursor *cursor, struct archive *a, const struct lt_zip_member *m,
		       struct lt_error *err)
{
	struct lt_source *source;
	uint32_t crc = 0;
	uint64_t start;
	char buf[4 * KiB];
	int ret = lt_zip_locate(&source, &start, a->zip, m, err);

	if (ret)
		return ret;
	if (!lt_table_storage(&a->torch.storages, source))
		ret = lt_fail_nomem(err);
	lt_source_unref(source);
	if (ret)
		return ret;
	lt_cursor_open(cursor, source, start, start + m->size, "it", LT_TORCH_PICKLE_MAX, err);
	for (lt_cursor_has(cursor, m->size, 1);
	     m->crc && !cursor->ret && cursor->at < cursor->end;) {
		size_t len = lt_min(sizeof(buf), cursor->end - cursor->at);

		lt_cursor_read(cursor, buf, len);
		crc = lt_crc32(crc, buf, len);
	}
	if ((ret = lt_cursor_close(cursor)) || crc != m->crc)
		return ret ? ret : lt_crc_mismatch(err);
	lt_cursor_open(cursor, source, start, start + m->size, "it", LT_TORCH_PICKLE_MAX, err);
	return 0;
}

static int read_pickle(struct lt_py **root, struct archive *a, struct lt_error *err)
{
	struct lt_cursor cursor;
	int ret = open_member(&cursor, a, &a->pickle, err);

	if (ret)
		return ret;
	*root = lt_pickle_read(&a->torch.pickle, &cursor);
	return lt_cursor_close(&cursor);
}

static int read_byte_order(struct archive *a, const struct lt_zip_member *m, struct lt_error *err)
{
	char order[8] = "";
	struct lt_cursor cursor;
	int ret;

	if (m->size < sizeof(order)) {
		if ((ret = open_member(&cursor, a, m, err)))
			return ret;
		lt_cursor_read(&cursor, order, m->size);
		if ((ret = lt_cursor_close(&cursor)))
			return ret;
	}
	if (strcmp(order, "little") != 0 && strcmp(order, "big") != 0)
		return lt_fail(err, -EBADMSG, "it is neither 'little' nor 'big'");
	a->torch.foreign = (*order == 'b') != (__BYTE_ORDER == __BIG_ENDIAN);
	return 0;
}

static int find_storage(struct archive *a, struct lt_entry *e, struct lt_zip_member *m,
			struct lt_error *err)
{
	struct lt_source *source;
	int ret;

	if (e->storage)
		return lt_fail(err, -EBADMSG, "corrupt: two members have this name");
	m->shared = e->ambiguous;
	ret = lt_zip_locate(&source, &e->offset, a->zip, m, err);
	if (ret)
		return ret;
	e->nbytes = m->size;
	e->storage = lt_table_storage(a->torch.table, source);
	/* A stream checks its own CRC. One of 0 means that the writer was told to make none. */
	if (e->storage && (source != a->zip->source || m->crc))
		e->storage->crc = (struct lt_crc_range){
			e->offset, m->size,
			source == a->zip->source && !source->serial ? e->offset + m->size : 0,
			m->crc
		};
	if (e->storage && source == a->zip->source && source->serial && m->crc)
		e->storage->skipped_crc =
			(struct lt_crc_range){ e->offset, m->size, e->offset + m->size, m->crc };
	lt_source_unref(source);
	return e->storage ? 0 : lt_fail_nomem(err);
}

static int find_storages(struct archive *a, struct lt_error *err)
{
	struct lt_zip_member m;
	struct lt_str name;
	int ret;

	while ((ret = next_member(a, &m, &name, err)) > 0) {
		struct lt_entry *e = NULL;

		if (lt_str_starts(name, "data/"))
			e = lt_table_find(&a->torch.storages,
					  (struct lt_str){ name.data + 5, name.len - 5 });
		if (!e && !lt_str_is(name, "byteorder"))
			continue;
		ret = e ? find_storage(a, e, &m, err) : read_byte_order(a, &m, err);
		if (ret)
			return lt_fail_in(err, ret, "%s", LT_SHOW(name));
	}
	return ret;
}

int lt_torch_parse_zip(struct lt_table *table, struct lt_zip *zip, struct lt_error *err)
{
	struct archive a = {
		.torch = { table, zip->source, .foreign = __BYTE_ORDER == __BIG_ENDIAN },
		.zip = zip,
	};
	struct lt_py *root = NULL;
	int ret = find_pickle(&a, err);

	if (ret <= 0)
		return ret;
	ret = read_pickle(&root, &a, err);
	if (ret)
		ret = lt_fail_in(err, ret, PICKLE);
	else
		ret = lt_torch_list_storages(&a.torch, &(uint64_t){ 0 }, err);
	if (!ret)
		ret = find_storages(&a, err);
	if (!ret)
		ret = lt_torch_walk(&a.torch, root, err);
	lt_torch_destroy(&a.torch);
	return ret ? ret : 1;
}

uint64_t lt_torch_least_size(struct lt_source *source, uint64_t start)
{
	struct lt_torch torch = { 0 };
	struct lt_cursor cursor;
	uint64_t size;

	lt_cursor_open(&cursor, source, start, source->size, "", LT_TORCH_PICKLE_MAX, NULL);
	lt_pickle_read(&torch.pickle, &cursor);
	size = cursor.at;
	if (lt_cursor_close(&cursor) || lt_torch_list_storages(&torch, &size, NULL))
		size = 0;
	lt_torch_destroy(&torch);
	return size;
}
