// SPDX-License-Identifier: MIT
/* Growing an npy file. Its header counts the rows, so one write of a sector commits them. */
#include <fcntl.h>
#include <lazytensor/append.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "catalog/catalog.h"
#include "format/numpy/npy.h"
#include "io/sums/summed.h"
#include "io/local/write/rehash.h"
#include "store/save.h"

struct lt_appender {
	char *path, *target; /* as given, and absolute */
	struct lt_appender_opts opts;
	unsigned int generation;
	struct lt_lock_fd file;
	struct lt_tensor *array; /* a description, whose first size is kept at the rows written */
	uint64_t header_size, row_bytes;
	uint64_t committed; /* in bytes; 0 until this appender has made a commit */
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

static int sync_data(struct lt_appender *a, struct lt_error *err)
{
	return fdatasync(a->file.fd) ? lt_fail_sys(err, lt_errno(), "cannot sync") : 0;
}

static int check_in_place(struct lt_appender *a, struct lt_error *err)
{
	struct stat ours, named;

	if (fstat(a->file.fd, &ours) || stat(a->target, &named) || ours.st_ino != named.st_ino ||
	    (uint64_t)ours.st_size < a->end)
		return lt_fail(err, -ESTALE,
			       "the file has been replaced, cut or removed since it was opened");
	return 0;
}

static int commit(struct lt_appender *a, struct lt_stage *stage, struct lt_error *err)
{
	bool with_sums = keeps_sums(a) || !access(LT_SUMS_OF(a->target), F_OK);
	struct lt_text header = { 0 };
	int ret;

	if ((ret = check_in_place(a, err)) || (ret = make_header(&header, a, err)) ||
	    (keeps_sums(a) &&
	     (ret = lt_resum(&a->sums, a->file.fd, (struct lt_str){ header.data, header.len },
			     a->end, err))) ||
	    (ret = sync_data(a, err)) ||
	    (with_sums && (ret = lt_stage_offer_sums(stage, keeps_sums(a) ? &a->sums : NULL, err))))
		goto out;
	/* From here on the rows may count, and must not be cut off. */
	a->committed = a->end;
	if (!(ret = lt_write_at(a->file.fd, header.data, header.len, 0, err)) &&
	    !(ret = sync_data(a, err)) && with_sums)
		ret = lt_stage_settle_sums(stage, err);
out:
	free(header.data);
	return ret;
}

static int open_locked(struct lt_appender *a, struct lt_error *err)
{
	int ret;

	lt_lock_fd_close(&a->file);
	ret = lt_lock_fd_open(&a->file, a->target, O_RDWR);
	if (ret)
		return lt_fail_sys(err, ret, "cannot open it for writing");
	if (flock(a->file.fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return lt_fail(err, -EBUSY, "another appender has it open");
	return 0;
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

static int create(struct lt_appender *a, struct lt_stage *stage, struct lt_error *err)
{
	struct lt_text header = { 0 };
	int ret = make_header(&header, a, err);

	a->sums.growing = true;
	if (!ret)
		ret = lt_stage_publish_text(stage, (struct lt_str){ header.data, header.len },
					    keeps_sums(a) ? &a->sums : NULL, err);
	free(header.data);
	if (ret || (ret = open_locked(a, err)))
		return ret;
	a->committed = a->end = a->header_size = header.len;
	return 0;
}

static bool has_rows_of(const struct lt_tensor *t, uint32_t skip, const struct lt_tensor *array)
{
	return t->rank + 1 == array->rank + skip &&
	       !memcmp(t->shape + skip, array->shape + 1, (array->rank - 1) * sizeof(*t->shape));
}

/* Takes over the description and the checksums of the array that is in the file. */
static int adopt(struct lt_appender *a, const struct lt_tensor *t, struct lt_error *err)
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
	if (lt_is_mishap(ret))
		return ret;
	if (!ret && !strcmp(after, LT_NPY_MAGIC))
		return lt_fail(err, -ENOTSUP,
			       "a second array follows the first, and would be lost");
	if (summed && (ret = lt_summed_stands(summed, err)) < 0)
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

static int resume(struct lt_appender *a, struct lt_stage *stage, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_tensor *t = NULL;
	int ret = lt_catalog_path(
		&table, (struct lt_opener){ .ctx = a->opts.context, .unchecked = !keeps_sums(a) },
		a->target, err);

	if (!ret && strcmp(table.format, "npy") != 0)
		ret = lt_fail(err, -ENOTSUP,
			      "rows can be added only to an npy file, and this is %s",
			      table.format);
	if (!ret && !(ret = lt_entry_tensor(&t, table.entries, err)))
		ret = adopt(a, t, err);
	lt_tensor_unref(t);
	lt_table_destroy(&table);
	/* With no new rows, this tells readers that the file may now grow. */
	return ret ? ret : commit(a, stage, err);
}

static bool has_packed_form(const char *path)
{
	return !access(LT_PATH("%s" LT_PACKED_ENDING, path), F_OK) ||
	       !access(LT_PATH("%s" LT_ZSTD_ENDING, path), F_OK);
}

static int start(struct lt_appender *a, struct lt_stage *stage, const struct lt_layout *row,
		 struct lt_error *err)
{
	int ret = row ? describe(&a->array, row, err) : 0;
	char buf[PATH_MAX];
	const char *real = realpath(a->path, buf);

	/* The file changes in place, so checksums go beside it and not beside a link to it. */
	if (!ret)
		ret = lt_stage_open(stage, a->opts.context, real ? real : a->path, err);
	if (ret || (ret = lt_stage_check_file(stage, err)))
		return ret;
	a->target = strdup(stage->target);
	ret = a->target ? open_locked(a, err) : lt_fail_nomem(err);
	if (ret == -ENOENT && !(a->opts.flags & LT_APPEND_REPLACE) && has_packed_form(a->target))
		return lt_fail(
			err, -ENOTSUP,
			"it is there only packed, and a new file would hide those rows; unpack it first");
	if (!ret && !(a->opts.flags & LT_APPEND_REPLACE))
		ret = resume(a, stage, err);
	else if (!ret || ret == -ENOENT)
		ret = row ? create(a, stage, err) :
			    lt_fail(err, -EINVAL, "a new file needs the layout of a row");
	if (!ret && !lt_shape_nbytes(&a->row_bytes, a->array->dtype, a->array->itemsize,
				     a->array->shape + 1, a->array->rank - 1))
		return lt_fail(err, -E2BIG, "a row has over 2^63 bytes");
	return ret;
}

int lt_appender_open(struct lt_appender **out, const char *path, const struct lt_layout *row,
		     const struct lt_appender_opts *user, struct lt_error *err)
{
	struct lt_stage stage = { 0 };
	struct lt_appender_opts opts;
	struct lt_appender *a;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret || (ret = lt_stream_check(opts.stream, err)) ||
	    (ret = lt_flags_check(opts.flags,
				  LT_APPEND_REPLACE | LT_APPEND_NO_CHECKSUMS | LT_APPEND_SATURATE,
				  err)))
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
	ret = a->path ? start(a, &stage, row, err) : lt_fail_nomem(err);
	lt_stage_close(&stage);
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
	return lt_write_at(a->file.fd, data, len, a->end - len, err);
}

static int write_rows(struct lt_appender *a, struct lt_tensor *rows, struct lt_error *err)
{
	struct lt_scan_opts scan = { .context = a->opts.context,
				     .stream = a->opts.stream,
				     .flags = a->opts.flags & LT_APPEND_SATURATE ?
						      LT_SCAN_SATURATE :
						      0 };
	enum lt_dtype dtype = a->array->dtype;
	uint64_t done = 0, total,
		 count = rows->rank == a->array->rank ? (uint64_t)rows->shape[0] : 1;
	struct lt_supply supply = { 0 };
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
	if (!(ret = lt_supply_add(&supply, rows, like, err)) && like->nbytes &&
	    (!keeps_sums(a) || (ret = lt_supply_vouch(&supply, &scan, false, err)) > 0) &&
	    !(ret = lt_supply_start(&supply, &scan, 0, err)))
		ret = lt_supply_next(&supply, &done, write_piece, a, err);
	lt_supply_destroy(&supply);
	lt_tensor_unref(like);
	if (!ret)
		a->array->shape[0] = (int64_t)total;
	a->end = a->header_size + lt_appender_rows(a) * a->row_bytes;
	return ret;
}

int lt_appender_write(struct lt_appender *a, struct lt_tensor *rows, struct lt_error *err)
{
	int ret = check_usable(a, err);

	if (ret || (ret = write_rows(a, rows, err)))
		return lt_fail_in(err, ret, "%s", a->path);
	return 0;
}

int lt_appender_commit(struct lt_appender *a, struct lt_error *err)
{
	struct lt_stage stage = { 0 };
	int ret = check_usable(a, err);

	if (!ret && !(ret = lt_stage_open(&stage, a->opts.context, a->target, err)))
		ret = commit(a, &stage, err);
	lt_stage_close(&stage);
	a->failed = ret;
	return ret ? lt_fail_in(err, ret, "%s", a->path) : 0;
}

uint64_t lt_appender_rows(const struct lt_appender *a)
{
	return (uint64_t)a->array->shape[0];
}

void lt_appender_free(struct lt_appender *a)
{
	struct stat st;

	if (!a)
		return;
	/* Readers pass over what is left if this fails. */
	if (a->file.open && a->committed && !fstat(a->file.fd, &st) &&
	    (uint64_t)st.st_size > a->committed)
		(void)!ftruncate(a->file.fd, (off_t)a->committed);
	lt_lock_fd_close(&a->file);
	lt_sums_destroy(&a->sums);
	lt_tensor_unref(a->array);
	lt_context_unref(a->opts.context);
	free(a->target);
	free(a->path);
	free(a);
}
