// SPDX-License-Identifier: MIT
/* Growing a file by rows, which are written after its end and count once they are committed. */
#include <lazytensor/append.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "catalog/catalog.h"
#include "format/numpy/npy.h"
#include "io/in-place.h"
#include "io/names.h"
#include "io/sums/summed.h"
#include "store/append-formats.h"
#include "store/append-index.h"
#include "store/append-rows.h"

struct lt_appender {
	char *path; /* as given */
	struct lt_appender_opts opts;
	unsigned int generation;
	const struct lt_append_format *format;
	struct lt_growing_file *file;
	struct lt_append_index index; /* if the format has one */
	struct lt_tensor *array; /* a description, whose first size is kept at the rows written */
	uint64_t header_size, row_bytes;
	uint64_t end; /* of the rows written */
	struct lt_sums sums;
	bool usable; /* it has been opened, and no commit has failed */
};

static bool keeps_sums(const struct lt_appender *a)
{
	return !(a->opts.flags & LT_APPEND_NO_CHECKSUMS);
}

/* @header is the caller's to free, whatever happens. */
static int make_header(struct lt_text *header, const struct lt_appender *a, struct lt_error *err)
{
	int ret = lt_text_open(header, err);

	if (!ret && a->format->header)
		a->format->header(header->stream, a->array, a->header_size);
	ret = lt_text_close(header, ret, err);
	if (!ret && !a->format->ends_with_rows && header->len > LT_GROWING_HEAD)
		return lt_fail(err, -ENOTSUP,
			       "its header is over %d bytes, and so cannot be replaced in one step",
			       LT_GROWING_HEAD);
	if (!ret && a->header_size && header->len > a->header_size)
		return lt_fail(
			err, -ENOTSUP,
			"its header has no room to count more rows; convert it to a new .npy first");
	return ret;
}

/* With @is_new, this creates the file. */
static int commit(struct lt_appender *a, bool is_new, struct lt_error *err)
{
	struct lt_sums *sums = keeps_sums(a) ? &a->sums : NULL;
	struct lt_text text = { 0 };
	int ret = make_header(&text, a, err);
	struct lt_str header = { text.data, text.len };

	a->sums.marks_end = a->format->ends_with_rows;
	if (!ret && !is_new) {
		ret = lt_growing_commit(a->file, header, a->end, sums, err);
	} else if (!ret) {
		a->end = a->header_size = header.len;
		a->sums.growing = true;
		ret = lt_growing_create(a->file, header, sums, err);
	}
	free(text.data);
	if (!ret && a->format->has_index)
		ret = lt_append_index_commit(&a->index, a->opts.context, err);
	return ret ? ret : lt_growing_settle(a->file, sums, err);
}

/* An array with no rows, each like @row. */
static int describe(struct lt_tensor **out, const struct lt_layout *row, struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX + 1] = { 0 };
	struct lt_layout layout;
	struct lt_tensor *one;
	int ret = lt_tensor_describe_user(&one, row, err);

	if (ret)
		return ret;
	memcpy(shape + 1, one->shape, one->rank * sizeof(*shape));
	layout = (struct lt_layout){ .dtype = one->dtype,
				     .rank = one->rank + 1,
				     .shape = shape,
				     .itemsize = lt_tensor_layout(one).itemsize };
	lt_tensor_unref(one);
	return lt_tensor_describe(out, &layout, (struct lt_naming){ 0 }, err);
}

static bool has_rows_of(const struct lt_tensor *t, uint32_t skip, const struct lt_tensor *array)
{
	return t->rank + 1 == array->rank + skip &&
	       !memcmp(t->shape + skip, array->shape + 1, (array->rank - 1) * sizeof(*t->shape));
}

/* Copies the description and the checksums of the array that is in the file. */
static int use_stored_array(struct lt_appender *a, const struct lt_tensor *t, struct lt_error *err)
{
	struct lt_summed *summed = lt_source_summed(t->storage->source);
	char after[sizeof(LT_NPY_MAGIC)] = "";
	int ret;

	if (!t->rank)
		return lt_fail(err, -ENOTSUP, "it holds a scalar, which has no rows");
	if (!t->contiguous || t->quirks || !lt_source_stored(t->storage->source))
		return lt_fail(
			err, -ENOTSUP,
			"rows can be added only to an array in C order and this machine's byte order, not packed; convert it to a new .npy first");
	if (a->array && (t->dtype != a->array->dtype || t->itemsize != a->array->itemsize ||
			 !has_rows_of(t, 1, a->array)))
		return lt_fail(err, -EINVAL, "it holds %s, whose rows are not %s %s", LT_TYPE(t),
			       lt_dtype_name(a->array->dtype),
			       LT_SHAPE(a->array->shape + 1, a->array->rank - 1));
	a->header_size = t->offset;
	a->end = t->offset + t->nbytes;
	/* Anything else after the array is rows that were never committed. */
	ret = lt_source_read(t->storage->source, after, sizeof(after) - 1, a->end, err);
	if (lt_is_transient(ret))
		return ret;
	if (!ret && !a->format->ends_with_rows && !strcmp(after, LT_NPY_MAGIC))
		return lt_fail(err, -ENOTSUP,
			       "a second array follows the first, and would be lost");
	ret = summed ? lt_summed_stands(summed, err) : 0;
	if (ret < 0)
		return ret;
	if (summed && !summed->replaced) {
		a->sums = summed->sums;
		a->sums.image = malloc(a->sums.room);
		if (!a->sums.image)
			return lt_fail_nomem(err);
		memcpy(a->sums.image, summed->sums.image, a->sums.room);
	}
	lt_tensor_unref(a->array);
	a->array = NULL;
	return lt_tensor_describe_copy(&a->array, t, t->dtype, err);
}

static int read_table(struct lt_table *table, const struct lt_appender *a, struct lt_error *err)
{
	struct lt_opener opener = { .ctx = a->opts.context, .unchecked = !keeps_sums(a) };
	/* An index lies beside the name as it was given. */
	const char *path = a->format->has_index ? a->path : lt_growing_path(a->file);
	int64_t shape[LT_RANK_MAX];
	struct lt_layout raw;

	if (a->format->header || a->format->has_index)
		return lt_catalog_path(table, opener, path, err);
	if (!a->array)
		return lt_fail(err, -EINVAL, "a file with no header needs the layout of a row");
	memcpy(shape, a->array->shape, a->array->rank * sizeof(*shape));
	shape[0] = -1;
	raw = lt_tensor_layout(a->array);
	raw.size = sizeof(raw);
	raw.shape = shape;
	raw.strides = NULL;
	return lt_catalog_open(table, opener, path, &raw, 0, err);
}

static int resume(struct lt_appender *a, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_tensor *t = NULL;
	int ret = read_table(&table, a, err);

	if (!ret && strcmp(table.format, a->format->name) != 0)
		ret = lt_fail(err, -ENOTSUP, "rows can be added only to an %s file, and this is %s",
			      a->format->name, table.format);
	if (!ret)
		ret = lt_entry_tensor(&t, table.entries, err);
	if (!ret)
		ret = use_stored_array(a, t, err);
	if (!ret && a->format->ends_with_rows)
		ret = a->format->check(t, err);
	if (!ret && a->format->has_index)
		ret = lt_append_index_init(&a->index, a->path, t->dtype, &table, err);
	lt_tensor_unref(t);
	lt_table_destroy(&table);
	/* With no new rows, this tells readers that the file may now grow. */
	return ret ? ret : commit(a, false, err);
}

static int create(struct lt_appender *a, struct lt_error *err)
{
	int ret = 0;

	if (!a->array)
		return lt_fail(err, -EINVAL, "a new file needs the layout of a row");
	if (a->format->has_index)
		ret = lt_append_index_init(&a->index, a->path, a->array->dtype, NULL, err);
	return ret ? ret : commit(a, true, err);
}

/* Locks the file and settles its format. Returns 1 if it has rows to go on from, 0, or an error. */
static int find_rows(struct lt_appender *a, struct lt_error *err)
{
	struct lt_opener opener = { .ctx = a->opts.context };
	bool replace = a->opts.flags & LT_APPEND_REPLACE;
	int ret = lt_append_format_named(&a->format, a->opts.format, a->path, err);
	bool is_bin = !a->format || a->format->ends_with_rows;

	if (!ret && is_bin && !keeps_sums(a))
		ret = lt_fail(err, -EINVAL,
			      "a .bin file needs its checksums, which record its commits");
	if (ret < 0 || (ret = lt_growing_open(&a->file, a->opts.context, a->path, err)) < 0)
		return ret;
	if (!ret && !replace && lt_has_packed_form(opener, lt_growing_path(a->file)))
		return lt_fail(
			err, -ENOTSUP,
			"it is there only packed, and a new file would hide those rows; unpack it first");
	return is_bin ? lt_append_format_of_bin(&a->format, opener, a->path, replace, err) :
			ret && !replace;
}

static int start(struct lt_appender *a, const struct lt_layout *row, struct lt_error *err)
{
	int ret = row ? describe(&a->array, row, err) : 0;
	int has_rows;

	if (ret)
		return ret;
	has_rows = find_rows(a, err);
	if (has_rows < 0)
		return has_rows;
	ret = row ? a->format->check(a->array, err) : 0;
	if (!ret)
		ret = has_rows ? resume(a, err) : create(a, err);
	if (!ret && !lt_shape_nbytes(&a->row_bytes, a->array->dtype, a->array->itemsize,
				     a->array->shape + 1, a->array->rank - 1))
		return lt_fail(err, -E2BIG, "a row has over 2^63 bytes");
	return ret;
}

/* An error from reading the file already has its name, as given or at the end of any links. */
static void name_once(const struct lt_appender *a, const char *path, struct lt_error *err)
{
	const char *real = a->file ? lt_growing_path(a->file) : NULL;
	const char *lead = LT_PATH("%s: ", real ? real : path);

	if (!err)
		return;
	if (lt_str_starts(lt_cstr(err->message), lead))
		lt_fail(err, err->code, "%s: %s", path, err->message + strlen(lead));
	else if (!lt_str_starts(lt_cstr(err->message), LT_PATH("%s: ", path)) &&
		 !strstr(err->message, LT_PATH(": %s: ", path)))
		lt_fail_in(err, err->code, "%s", path);
}

int lt_appender_open(struct lt_appender **out, const char *path, const struct lt_layout *row,
		     const struct lt_appender_opts *user, struct lt_error *err)
{
	struct lt_appender_opts opts;
	struct lt_appender *a;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_stream_check(opts.stream, err);
	if (!ret)
		ret = lt_flags_check(
			opts.flags, LT_APPEND_REPLACE | LT_APPEND_NO_CHECKSUMS | LT_APPEND_SATURATE,
			err);
	if (!ret)
		ret = lt_require_local(path, "a local file can have rows added to it", err);
	if (ret)
		return ret;
	a = malloc(sizeof(*a));
	if (!a)
		return lt_fail_nomem_in(err, path);
	opts.context = lt_context_ref(lt_context_or_default(opts.context));
	*a = (struct lt_appender){ .path = strdup(path),
				   .opts = opts,
				   .generation = lt_generation() };
	ret = a->path ? start(a, row, err) : lt_fail_nomem(err);
	if (ret) {
		name_once(a, path, err);
		lt_appender_free(a);
		return ret;
	}
	a->usable = true;
	*out = a;
	return 0;
}

static int check_usable(const struct lt_appender *a, struct lt_error *err)
{
	if (!a->usable)
		return lt_fail(err, -EIO,
			       "a commit has failed; open it again, to see which rows it has");
	return lt_generation_check(a->generation, err);
}

static int write_piece(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct lt_appender *a = arg;

	a->end += len;
	return lt_growing_write(a->file, data, len, a->end - len, err);
}

static int write_rows(struct lt_appender *a, struct lt_tensor *rows, struct lt_error *err)
{
	enum lt_dtype dtype = a->array->dtype;
	uint64_t total, count = rows->rank == a->array->rank ? (uint64_t)rows->shape[0] : 1;
	int ret;

	if ((!has_rows_of(rows, 0, a->array) && !has_rows_of(rows, 1, a->array)) ||
	    (rows->dtype == dtype ? rows->itemsize != a->array->itemsize :
				    !lt_dtype_casts_in_kind(rows->dtype, dtype)))
		return lt_fail(err, -EINVAL,
			       "its rows are %s %s, and %s is neither one of those nor many",
			       lt_dtype_name(dtype),
			       LT_SHAPE(a->array->shape + 1, a->array->rank - 1), LT_TYPE(rows));
	if (!lt_add_fits(&total, lt_appender_rows(a), count))
		return lt_fail(err, -E2BIG, "that makes over 2^63 rows");
	if (total > a->format->max_rows)
		return lt_fail(err, -E2BIG,
			       "the format %s holds at most %" PRIu64 " rows; start another file",
			       a->format->name, a->format->max_rows);
	if (a->format->has_index && count > INT32_MAX)
		return lt_fail(err, -E2BIG, "a document has at most %d tokens", INT32_MAX);
	ret = lt_append_rows_read(rows, dtype, &a->opts, lt_growing_path(a->file), write_piece, a,
				  err);
	if (!ret && a->format->has_index)
		ret = lt_append_index_add(&a->index, count, err);
	if (!ret)
		a->array->shape[0] = (int64_t)total;
	a->end = a->header_size + lt_appender_rows(a) * a->row_bytes;
	return ret;
}

int lt_appender_write(struct lt_appender *a, struct lt_tensor *rows, struct lt_error *err)
{
	int ret = check_usable(a, err);

	if (!ret)
		ret = write_rows(a, rows, err);
	return ret ? lt_fail_in(err, ret, "%s", a->path) : 0;
}

int lt_appender_commit(struct lt_appender *a, struct lt_error *err)
{
	int ret = check_usable(a, err);

	if (!ret)
		ret = commit(a, false, err);
	a->usable = !ret;
	return ret ? lt_fail_in(err, ret, "%s", a->path) : 0;
}

uint64_t lt_appender_rows(const struct lt_appender *a)
{
	return (uint64_t)a->array->shape[0];
}

void lt_appender_free(struct lt_appender *a)
{
	if (!a)
		return;
	if (a->usable && keeps_sums(a))
		lt_growing_finish(a->file, &a->sums, !a->format->ends_with_rows);
	lt_growing_free(a->file);
	lt_append_index_destroy(&a->index);
	lt_sums_destroy(&a->sums);
	lt_tensor_unref(a->array);
	lt_context_unref(a->opts.context);
	free(a->path);
	free(a);
}
