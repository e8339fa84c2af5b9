// SPDX-License-Identifier: MIT
/* The table of formats that rows can be added to, and which of them a file has. */
#include "store/append-formats.h"

#include "format/format.h"
#include "format/megatron.h"
#include "format/write.h"

static int check_raw(const struct lt_tensor *t, struct lt_error *err)
{
	bool empty = false;

	for (uint32_t i = 1; i < t->rank; i++)
		empty |= !t->shape[i];
	if (empty || lt_dtype_is_packed(t->dtype))
		return lt_fail(err, -ENOTSUP,
			       "a file with no header cannot count rows that are empty or packed");
	return 0;
}

enum { NPY, RAW, LLMC, MEGATRON };

static const struct lt_append_format formats[] = {
	[NPY] = { "npy", ".npy", INT64_MAX, .check = lt_npy_check, .header = lt_npy_header },
	[RAW] = { "raw", ".bin", INT64_MAX, .ends_with_rows = true, .check = check_raw },
	[LLMC] = { "llm.c", ".bin", INT32_MAX, .ends_with_rows = true, .check = lt_llmc_check,
		   .header = lt_llmc_header },
	[MEGATRON] = { "megatron", ".bin", INT64_MAX, .ends_with_rows = true, .has_index = true,
		       .check = lt_megatron_check },
};

int lt_append_format_named(const struct lt_append_format **out, const char *name, const char *path,
			   struct lt_error *err)
{
	*out = lt_str_ends(lt_cstr(path), ".npy") ? &formats[NPY] : NULL;
	if (!*out && !lt_str_ends(lt_cstr(path), ".bin"))
		return lt_fail(err, -EINVAL,
			       "rows can be added only to a file whose name ends in .npy or .bin");
	if (!name)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(name, formats[i].name) != 0)
			continue;
		*out = &formats[i];
		if (!lt_str_ends(lt_cstr(path), (*out)->ending))
			return lt_fail(err, -EINVAL, "the format %s needs a name that ends in %s",
				       name, (*out)->ending);
		return 0;
	}
	return lt_fail(err, -EINVAL,
		       "an appender's format is npy, raw, llm.c or megatron, and not '%s'",
		       LT_SHOW(lt_cstr(name)));
}

struct content {
	bool exists, has_bytes;
	bool has_magic; /* of the format that was asked about */
};

static int look_at(struct content *out, struct lt_opener opener, const char *path,
		   const struct lt_format *format, struct lt_error *err)
{
	struct lt_source *file;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret;

	*out = (struct content){ 0 };
	/* Damage is for the open that follows to report, and does not keep a file from going. */
	opener.unchecked = true;
	ret = lt_source_open_stored(&file, opener, path, err);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = lt_format_head(&head, buf, file, err);
	if (!ret)
		*out = (struct content){ true, file->size, format->recognise(head) };
	lt_source_unref(file);
	return ret;
}

/* Bare tokens have no magic, so all that can be said is that they are nothing else. */
static int check_headerless(struct lt_opener opener, const char *path, struct lt_error *err)
{
	struct lt_table table = { 0 };
	int ret = lt_catalog_path(&table, opener, path, err);

	if (!ret)
		ret = lt_fail(err, -ENOTSUP, "rows cannot be added to a file of the format %s",
			      table.format);
	else if (!lt_is_transient(ret))
		ret = 0;
	lt_table_destroy(&table);
	return ret;
}

int lt_append_format_of_bin(const struct lt_append_format **format, struct lt_opener opener,
			    const char *path, bool replace, struct lt_error *err)
{
	const char *index = LT_IDX_OF(path);
	const struct lt_append_format *found;
	struct content bin, idx;
	int ret = look_at(&bin, opener, path, &lt_format_llmc, err);

	if (ret || (ret = look_at(&idx, opener, index, &lt_format_megatron, err)))
		return ret;
	found = &formats[idx.has_magic ? MEGATRON : bin.has_magic ? LLMC : RAW];
	*format = *format ? *format : found;
	if (found->has_index && *format != found)
		return lt_fail(err, -EINVAL,
			       "%s makes it a Megatron dataset; remove that to write it as %s",
			       index, (*format)->name);
	if (replace)
		return 0;
	if ((*format)->has_index && idx.exists && !(idx.has_magic && bin.exists))
		return lt_fail(err, -EINVAL, "%s is not its index, and would be lost", index);
	if (!bin.has_bytes && !found->has_index)
		return 0;
	if (*format != found)
		return lt_fail(err, -EINVAL, "its format is %s, and not %s", found->name,
			       (*format)->name);
	ret = found == &formats[RAW] ? check_headerless(opener, path, err) : 0;
	return ret ? ret : 1;
}
