// SPDX-License-Identifier: MIT
/* The table of formats, and the choice of one by the first bytes of a file. */
#include "format/format.h"

#include "base/error.h"

/* safetensors comes first, as the length that it starts with could spell another's magic. */
static const struct lt_format *const formats[] = { &lt_format_safetensors, &lt_format_npy,
						   &lt_format_archive,	   &lt_format_gguf,
						   &lt_format_torch,	   &lt_format_llmc,
						   &lt_format_megatron,	   &lt_format_arrow,
						   &lt_format_onnx };

int lt_format_head(struct lt_str *head, char buf[LT_HEAD_MAX], struct lt_source *source,
		   struct lt_error *err)
{
	int ret;

	*head = (struct lt_str){ buf, lt_min(source->size, LT_HEAD_MAX) };
	ret = lt_source_read(source, buf, head->len, 0, err);
	return ret ? lt_fail_in(err, ret, "%s", source->name) : 0;
}

const struct lt_format *lt_format_recognise(struct lt_str head)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i]->recognise(head))
			return formats[i];
	return NULL;
}

bool lt_format_is_json(struct lt_str head)
{
	return !lt_format_recognise(head) && lt_str_starts(lt_skip_blank(head), "{");
}

int lt_fail_truncated(const struct lt_source *file, uint64_t needed, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG,
		       "truncated: the tensors need a file of %" PRIu64
		       " bytes, and it has %" PRIu64,
		       needed, file->size);
}

int lt_fail_concatenated(uint64_t second, struct lt_error *err)
{
	return lt_fail(
		err, -ENOTSUP,
		"several files laid end to end (one starts at byte %" PRIu64
		"), as after several saves to one open file; read it with the program that wrote it, and save it as one; of a distributed checkpoint, open the folder",
		second);
}

int lt_format_check_tail(const char *name, struct lt_source *source, uint64_t end,
			 struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_str head = { buf, lt_min(source->size - end, sizeof(buf)) };
	const struct lt_format *format;
	struct lt_error why;
	int ret;

	/* An npy file is its first array, as to np.load(). What follows may be an appender's. */
	if (name == lt_format_npy.name)
		return 0;
	ret = lt_source_read(source, buf, head.len, end, &why);
	/* Damage here is for a load to report. */
	if (ret)
		return lt_is_transient(ret) ? lt_fail(err, ret, "%s", why.message) : 0;
	format = lt_format_recognise(head);
	return format && format->name == name ? lt_fail_concatenated(end, err) : 0;
}

int lt_format_single(struct lt_table *table, struct lt_entry *entry, struct lt_source *source,
		     struct lt_error *err)
{
	entry->storage = lt_table_storage(table, source);
	if (!entry->storage || lt_table_add_entry(table, entry, err))
		return lt_fail_nomem(err);
	return lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

int lt_format_parse(struct lt_table *table, struct lt_source *source, struct lt_str head,
		    struct lt_error *err)
{
	const struct lt_format *format = lt_format_recognise(head);
	int ret = format ? lt_table_add_file(table, source, err) : lt_fail_unrecognised(head, err);

	table->format = format ? format->name : NULL;
	if (format && !ret)
		ret = format->parse(table, source, err);
	return ret ? lt_fail_in(err, ret, "%s", source->name) : 0;
}
