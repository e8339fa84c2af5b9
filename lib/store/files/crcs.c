// SPDX-License-Identifier: MIT
/* Checking the CRC of every member of a ZIP archive, whether or not a tensor lies in it. */
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "format/zip/zip.h"
#include "store/files/visitor.h"

struct members {
	struct lt_tensor **tensors;
	size_t count;
	uint64_t nbytes;
};

static int name_member(struct lt_error *err, int code, struct lt_source *file, struct lt_str name)
{
	return lt_fail_in(err, code, "%s: member '%s'", file->name, LT_SHOW(name));
}

static int add_member(struct members *list, const struct lt_zip *zip, const struct lt_zip_member *m,
		      struct lt_error *err)
{
	int64_t size = (int64_t)m->size;
	struct lt_entry bytes = { .name = m->raw_name, .shape = &size, .rank = 1, .dtype = LT_U8 };
	struct lt_source *source;
	int ret = lt_zip_locate(&source, &bytes.offset, zip, m, err);

	if (ret)
		return ret == -ENOTSUP ? 0 : name_member(err, ret, zip->source, m->raw_name);
	bytes.storage = lt_storage_lazy(source);
	if (bytes.storage) {
		bytes.storage->whole_file = true;
		/* A decoder checks its own. */
		bytes.storage->crc =
			(struct lt_crc_range){ bytes.offset, m->size,
					       source == zip->source ? bytes.offset + m->size : 0,
					       m->crc };
		ret = lt_entry_tensor(&list->tensors[list->count++], &bytes, err);
		list->nbytes += m->size;
	}
	lt_storage_unref(bytes.storage);
	lt_source_unref(source);
	return bytes.storage ? ret : lt_fail_nomem(err);
}

/* PyTorch can be told to make no CRCs, and then records zeros. */
static int list_members(struct members *list, struct lt_zip *zip, bool torch, struct lt_error *err)
{
	struct lt_zip_member m;
	int ret;

	list->tensors = calloc(zip->most + 1, sizeof(struct lt_tensor *));
	if (!list->tensors)
		return lt_fail_nomem(err);
	while ((ret = lt_zip_next(zip, &m, err)) > 0)
		if (m.size && (m.crc || !torch) && (ret = add_member(list, zip, &m, err)))
			break;
	return ret;
}

static int scan_members(struct lt_visitor *v, struct members *list, bool counted,
			struct lt_error *err)
{
	struct lt_scan_opts opts = lt_visitor_scan_opts(v);
	struct lt_scan *scan;
	struct lt_span span;
	int ret = lt_scan_start(&scan, list->tensors, list->count, &opts, err);

	if (ret)
		return ret;
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, err)) > 0 &&
	       !(ret = lt_visitor_advance(v, counted ? span.nbytes : 0,
					  counted ? list->nbytes : UINT64_MAX, err)))
		list->nbytes -= span.nbytes;
	if (ret == -EBADMSG && err)
		lt_fail(err, ret, "%s (in member '%s')", err->message,
			LT_SHOW(list->tensors[span.index]->name));
	lt_scan_free(scan);
	return ret;
}

static bool is_archive(const struct lt_table *table, struct lt_source *file, int *ret,
		       struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_str head;

	/* Bare tokens can spell any magic. */
	*ret = 0;
	if (!table->format || !strcmp(table->format, "raw") || !strcmp(table->format, "megatron"))
		return false;
	*ret = lt_format_head(&head, buf, file, err);
	return !*ret && lt_format_recognise(head) == &lt_format_archive;
}

int lt_visitor_check_archive(struct lt_visitor *v, const struct lt_table *table,
			     struct lt_source *file, bool counted, struct lt_error *err)
{
	struct members list = { 0 };
	struct lt_zip zip;
	int ret;

	if (!is_archive(table, file, &ret, err))
		return ret;
	ret = lt_zip_open(&zip, file, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", file->name);
	ret = list_members(&list, &zip, strcmp(table->format, "npz") != 0, err);
	if (!ret && list.count)
		ret = scan_members(v, &list, counted, err);
	lt_tensors_free(list.tensors, list.count);
	lt_zip_close(&zip);
	return ret ? ret : list.count || !zip.most;
}
