// SPDX-License-Identifier: MIT
/* Checking the CRC of every member of a ZIP archive, whether or not a tensor lies in it. */
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "compute/joined/joined.h"
#include "format/format.h"
#include "format/zip/zip.h"
#include "load/scan-all.h"
#include "store/files/visitor.h"

static int add_member(struct lt_pass *pass, const struct lt_zip *zip, const struct lt_zip_member *m,
		      struct lt_error *err)
{
	struct lt_crc_range crc = { .length = m->size, .expected = m->crc };
	struct lt_tensor **bytes = &pass->tensors[pass->count];
	struct lt_source *source;
	int ret = lt_zip_locate(&source, &crc.offset, zip, m, err);

	if (ret == -ENOTSUP)
		return 0;
	if (ret)
		return lt_fail_in(err, ret, "%s: member '%s'", zip->source->name,
				  LT_SHOW(m->raw_name));
	/* A decoder checks its own. */
	crc.end = source == zip->source ? crc.offset + m->size : 0;
	ret = lt_source_bytes(bytes, source, crc.offset, m->size, m->raw_name, err);
	lt_source_unref(source);
	if (ret)
		return ret;
	(*bytes)->storage->crc = crc;
	pass->count++;
	return 0;
}

/* PyTorch can be told to make no CRCs, and then records zeros. */
static int list_members(struct lt_pass *pass, struct lt_zip *zip, bool torch, struct lt_error *err)
{
	struct lt_zip_member m;
	int ret;

	pass->tensors = calloc(zip->most + 1, sizeof(struct lt_tensor *));
	if (!pass->tensors)
		return lt_fail_nomem(err);
	while ((ret = lt_zip_next(zip, &m, err)) > 0)
		if (m.size && (m.crc || !torch) && (ret = add_member(pass, zip, &m, err)))
			break;
	return ret;
}

static int name_damaged_member(struct lt_pass *pass, size_t index, struct lt_error *why)
{
	if (why->code != -EBADMSG)
		return why->code;
	return lt_fail(why, -EBADMSG, "%s (in member '%s')", why->message,
		       LT_SHOW(pass->tensors[index]->name));
}

static int add_part(struct lt_pass *pass, const struct lt_joined *j, struct lt_joined_part *part,
		    struct lt_error *err)
{
	struct lt_tensor **grown = lt_grow(pass->tensors, pass->count, sizeof(struct lt_tensor *));
	const struct lt_crc_range *crc;
	struct lt_tensor *t;
	int ret;

	if (!grown)
		return lt_fail_nomem(err);
	pass->tensors = grown;
	ret = lt_part_open(&t, j, part, err);
	if (ret)
		return lt_fail_in(err, ret, "tensor '%s'", LT_SHOW(j->whole->name));
	crc = &t->storage->crc;
	ret = lt_storage_bytes(&grown[pass->count], t->storage, crc->end ? crc->offset : t->offset,
			       crc->end ? crc->length : t->span, j->whole->name, err);
	pass->count += !ret;
	return ret;
}

int lt_pass_add_parts(struct lt_pass *pass, const struct lt_table *table, struct lt_source *file,
		      struct lt_error *err)
{
	int ret = 0;

	for (size_t n = 0; n < table->count; n++) {
		const struct lt_entry *e = &table->entries[n];
		const struct lt_joined *j = e->dtype ? lt_source_joined(e->storage->source) : NULL;

		for (size_t i = 0; !ret && j && i < j->count; i++)
			if (lt_part_file(j, &j->parts[i]) == file)
				ret = add_part(pass, j, &j->parts[i], err);
	}
	return ret;
}

/* The pickles of its other values were checked as they were read. */
static int check_chunks(struct lt_pass *pass, const struct lt_table *table, struct lt_source *file,
			struct lt_error *err)
{
	int ret = lt_pass_add_parts(pass, table, file, err);
	size_t with_crcs = 0;

	for (size_t i = 0; i < pass->count; i++)
		with_crcs += !!pass->tensors[i]->storage->crc.end;
	if (!ret && with_crcs)
		ret = lt_pass_run(pass, err);
	lt_tensors_free(pass->tensors, pass->count);
	return ret ? ret : with_crcs == pass->count && !lt_is_dcp_metadata(table, file);
}

int lt_visitor_check_archive(struct lt_visitor *v, const struct lt_table *table,
			     struct lt_source *file, bool counted, struct lt_error *err)
{
	struct lt_pass pass = { v, .uncounted = !counted, .on_fault = name_damaged_member };
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	struct lt_zip zip;
	int ret;

	if (table->format == lt_dcp_format)
		return check_chunks(&(struct lt_pass){ v, .uncounted = !counted }, table, file,
				    err);
	/* Bare tokens and external data can spell any magic. */
	if (!table->format || !strcmp(table->format, "raw") || !strcmp(table->format, "megatron") ||
	    !strcmp(table->format, "onnx"))
		return 0;
	ret = lt_format_head(&head, buf, file, err);
	if (ret || lt_format_recognise(head) != &lt_format_archive)
		return ret;
	ret = lt_zip_open(&zip, file, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", file->name);
	ret = list_members(&pass, &zip,
			   strcmp(table->format, "npz") != 0 && table->format != lt_bundle_format,
			   err);
	if (!ret && pass.count)
		ret = lt_pass_run(&pass, err);
	lt_tensors_free(pass.tensors, pass.count);
	lt_zip_close(&zip);
	return ret ? ret : pass.count || !zip.most;
}
