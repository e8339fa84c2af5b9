// SPDX-License-Identifier: MIT
/* Telling formats apart, and naming what people mistake for them. */
#include "format/format.h"

#include <strings.h>

#include "base/error.h"
#include "io/ltz.h"

#define MAGIC(s)                 \
	{                        \
		s, sizeof(s) - 1 \
	}

/* safetensors comes first, as the length that it starts with could spell another's magic. */
static const struct lt_format *const formats[] = { &lt_format_safetensors, &lt_format_npy,
						   &lt_format_npz, &lt_format_llmc,
						   &lt_format_megatron };

static const struct {
	struct lt_str magic;
	int code;
	const char *what;
} strangers[] = {
	{ MAGIC("version https://git-lfs"), -ENOEXEC,
	  "a Git LFS pointer, not the file itself; run 'git lfs pull'" },
	{ MAGIC("<!doctype html"), -ENOEXEC,
	  "an HTML web page, not a tensor file; download it again from the raw link" },
	{ MAGIC("<html"), -ENOEXEC,
	  "an HTML web page, not a tensor file; download it again from the raw link" },
	{ MAGIC("{"), -ENOEXEC,
	  "JSON text, not a tensor file; a shard index opens only by its path" },
	{ MAGIC("\xff\xfe"), -ENOEXEC,
	  "UTF-16 text, not a tensor file; a shard index must be saved as UTF-8" },
	{ MAGIC("\xfe\xff"), -ENOEXEC,
	  "UTF-16 text, not a tensor file; a shard index must be saved as UTF-8" },
	{ MAGIC("//"), -ENOEXEC,
	  "text that starts with a comment; a shard index must be plain JSON" },
	{ MAGIC("```"), -ENOEXEC,
	  "text that starts with a code fence; a shard index must be plain JSON" },
	{ MAGIC("GGUF"), -ENOTSUP, "a GGUF file, which is not supported" },
	{ MAGIC("\x89HDF"), -ENOTSUP, "an HDF5 file, which is not supported" },
	{ MAGIC("\x80\x02"), -ENOTSUP,
	  "a Python pickle or an old PyTorch checkpoint, which is not supported" },
	{ MAGIC("\x1f\x8b"), -ENOTSUP, "compressed by gzip; decompress it first" },
	{ MAGIC("\x28\xb5\x2f\xfd"), -ENOTSUP, "compressed twice; unpack it first" },
	{ MAGIC(LT_LTZ_MAGIC), -ENOTSUP, "compressed twice; unpack it first" },
	{ MAGIC("\x89LTSUM"), -ENOEXEC, "a checksum file; open the file that it lies beside" },
};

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

static struct lt_str skip_blank(struct lt_str text)
{
	size_t n = lt_str_starts(text, LT_BOM) ? strlen(LT_BOM) : 0;

	while (n < text.len && text.data[n] && strchr(" \t\r\n", text.data[n]))
		n++;
	return (struct lt_str){ text.data + n, text.len - n };
}

bool lt_format_is_json(struct lt_str head)
{
	return !lt_format_recognise(head) && lt_str_starts(skip_blank(head), "{");
}

static int name_stranger(struct lt_str head, struct lt_error *err)
{
	struct lt_str text = skip_blank(head);
	size_t zeros = 0;

	if (!head.len)
		return lt_fail(err, -ENOEXEC, "the file is empty");
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++) {
		struct lt_str magic = strangers[i].magic;

		if (text.len >= magic.len && !strncasecmp(text.data, magic.data, magic.len))
			return lt_fail(err, strangers[i].code, "%s", strangers[i].what);
	}
	if (head.len < 10)
		return lt_fail(err, -ENOEXEC, "%zu bytes is too short for a tensor file", head.len);
	while (zeros < head.len && !head.data[zeros])
		zeros++;
	if (zeros == head.len)
		return lt_fail(err, -ENOEXEC,
			       "the file starts with zeros, as an incomplete download does");
	return lt_fail(err, -ENOEXEC,
		       "not an npy, npz, safetensors or token file: it starts with '%s'",
		       LT_SHOW(((struct lt_str){ head.data, 10 })));
}

int lt_format_parse(struct lt_table *table, struct lt_source *source, struct lt_str head,
		    struct lt_error *err)
{
	const struct lt_format *format = lt_format_recognise(head);
	int ret = format ? lt_table_add_file(table, source, err) : name_stranger(head, err);

	if (format && !ret)
		ret = format->parse(table, source, err);

	table->format = format ? format->name : NULL;
	return ret ? lt_fail_in(err, ret, "%s", source->name) : 0;
}
