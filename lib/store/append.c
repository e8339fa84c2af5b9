// SPDX-License-Identifier: MIT
/* Growing an npy file. Its header counts the rows, so one write of a sector commits them. */
#include <lazytensor/append.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "catalog/catalog.h"
#include "format/numpy/npy.h"
#include "format/write.h"
#include "io/in-place.h"
#include "io/names.h"
#include "io/sums/summed.h"
#include "store/input.h"

struct lt_appender {
	char *path; /* as given */
	struct lt_appender_opts opts;
	unsigned int generation;
	struct lt_growing_file *file;
	struct lt_tensor *array; /* a description, whose first size is kept at the rows written */
	uint64_t header_size, row_bytes;
	uint64_t end; /* of the rows written */
	struct lt_sums sums;
	bool failed;
};

static bool keeps_sums(const struct lt_appender *a)
{
	return !(a->opts.flags & LT_APPEND_NO_CHECKSUMS);
}

/* @header is the caller's to free, whatever happens. */
static int make_header(struct lt_text *header, const struct lt_appender *a, struct lt_error *err)
{
	int ret = lt_text_open(header, err);

	if (!ret)
		lt_npy_header(header->stream, a->array, a->header_size);
	ret = lt_text_close(header, ret, err);
	if (!ret && header->len > LT_GROWING_HEAD)
		return lt_fail(err, -ENOTSUP,
			       "its header is over %d bytes, and so cannot be replaced in one step",
			       LT_GROWING_HEAD);
	if (!ret && a->header_size && header->len > a->header_size)
		return lt_fail(
			err, -ENOTSUP,
			"its header has no room to count more rows; convert it to a new .npy first");
	return ret;
}

/* The first commit to a new file, which has no header yet, creates it. */
static int commit(struct lt_appender *a, struct lt_error *err)
{
	struct lt_sums *sums = keeps_sums(a) ? &a->sums : NULL;
	struct lt_text text = { 0 };
	int ret = make_header(&text, a, err);
	struct lt_str header = { text.data, text.len };

	if (!ret && a->header_size) {
		ret = lt_growing_commit(a->file, header, a->end, sums, err);
	} else if (!ret) {
		a->end = a->header_size = header.len;
		a->sums.growing = true;
		ret = lt_growing_create(a->file, header, sums, err);
	}
	free(text.data);
	return ret;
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
	ret = lt_tensor_describe(out, &layout, (struct lt_naming){ 0 }, err);
	return ret ? ret : lt_npy_check(*out, err);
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
	if (!ret && !strcmp(after, LT_NPY_MAGIC))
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

static int resume(struct lt_appender *a, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_tensor *t = NULL;
	int ret = lt_catalog_path(
		&table, (struct lt_opener){ .ctx = a->opts.context, .unchecked = !keeps_sums(a) },
		lt_growing_path(a->file), err);

	if (!ret && strcmp(table.format, "npy") != 0)
		ret = lt_fail(err, -ENOTSUP,
			      "rows can be added only to an npy file, and this is %s",
			      table.format);
	if (!ret)
		ret = lt_entry_tensor(&t, table.entries, err);
	if (!ret)
		ret = use_stored_array(a, t, err);
	lt_tensor_unref(t);
	lt_table_destroy(&table);
	/* With no new rows, this tells readers that the file may now grow. */
	return ret ? ret : commit(a, err);
}

static int start(struct lt_appender *a, const struct lt_layout *row, struct lt_error *err)
{
	bool replace = a->opts.flags & LT_APPEND_REPLACE;
	int ret = row ? describe(&a->array, row, err) : 0;
	int exists = ret ? ret : lt_growing_open(&a->file, a->opts.context, a->path, err);

	if (exists < 0)
		return exists;
	if (!exists && !replace &&
	    lt_has_packed_form((struct lt_opener){ .ctx = a->opts.context },
			       lt_growing_path(a->file)))
		return lt_fail(
			err, -ENOTSUP,
			"it is there only packed, and a new file would hide those rows; unpack it first");
	if (exists && !replace)
		ret = resume(a, err);
	else if (row)
		ret = commit(a, err);
	else
		ret = lt_fail(err, -EINVAL, "a new file needs the layout of a row");
	if (!ret && !lt_shape_nbytes(&a->row_bytes, a->array->dtype, a->array->itemsize,
				     a->array->shape + 1, a->array->rank - 1))
		return lt_fail(err, -E2BIG, "a row has over 2^63 bytes");
	return ret;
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
	if (!lt_str_ends(lt_cstr(path), ".npy"))
		return lt_fail(err, -EINVAL,
			       "%s: rows can be added only to a file whose name ends in .npy",
			       path);
	a = malloc(sizeof(*a));
	if (!a)
		return lt_fail_nomem_in(err, path);
	opts.context = lt_context_ref(lt_context_or_default(opts.context));
	*a = (struct lt_appender){ .path = strdup(path),
				   .opts = opts,
				   .generation = lt_generation() };
	ret = a->path ? start(a, row, err) : lt_fail_nomem(err);
	if (ret) {
		lt_appender_free(a);
		return lt_fail_in(err, ret, "%s", path);
	}
	*out = a;
	return 0;
}

static int check_usable(const struct lt_appender *a, struct lt_error *err)
{
	if (a->failed)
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
	struct lt_save_input input = {
		.opts.context = a->opts.context,
		.opts.stream = a->opts.stream,
		.opts.flags = a->opts.flags & LT_APPEND_SATURATE ? LT_SCAN_SATURATE : 0,
	};
	enum lt_dtype dtype = a->array->dtype;
	uint64_t total, count = rows->rank == a->array->rank ? (uint64_t)rows->shape[0] : 1;
	struct lt_tensor *like;
	int ret;

	if ((!has_rows_of(rows, 0, a->array) && !has_rows_of(rows, 1, a->array)) ||
	    (rows->dtype == dtype ? rows->itemsize != a->array->itemsize :
				    !lt_dtype_is_weight(rows->dtype) || !lt_dtype_is_float(dtype)))
		return lt_fail(err, -EINVAL,
			       "its rows are %s %s, and %s is neither one of those nor many",
			       lt_dtype_name(dtype),
			       LT_SHAPE(a->array->shape + 1, a->array->rank - 1), LT_TYPE(rows));
	if (!lt_add_fits(&total, lt_appender_rows(a), count))
		return lt_fail(err, -E2BIG, "that makes over 2^63 rows");
	ret = lt_tensor_describe_copy(&like, rows, dtype, err);
	if (ret)
		return ret;
	ret = lt_input_add(&input, rows, like, err);
	if (!ret && keeps_sums(a))
		ret = lt_input_require_checks(&input, false, err);
	if (ret >= 0)
		ret = lt_input_start(&input, 0, err);
	if (!ret && like->nbytes)
		ret = lt_input_next(&input, write_piece, a, err);
	lt_input_destroy(&input);
	lt_tensor_unref(like);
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
		ret = commit(a, err);
	a->failed = ret;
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
	lt_growing_free(a->file);
	lt_sums_destroy(&a->sums);
	lt_tensor_unref(a->array);
	lt_context_unref(a->opts.context);
	free(a->path);
	free(a);
}
