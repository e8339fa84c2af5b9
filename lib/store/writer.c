// SPDX-License-Identifier: MIT
/* The writer: a save with a feed, and the checks of what its caller gives. */
#include <lazytensor/writer.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/thread-id.h"
#include "compute/call.h"
#include "format/table.h"
#include "store/feed.h"
#include "store/names.h"
#include "store/save.h"

struct lt_writer {
	struct lt_save *save;
	struct lt_feed feed;
	struct lt_save_names names;
	struct lt_checked_files checked;
	uint64_t bytes_given, tensors_given;
	bool committing;
};

/* Ends the save for @why, unless it has failed already. Returns its failure, with the path. */
static int fail_save(struct lt_writer *w, const struct lt_error *why, struct lt_error *err)
{
	lt_feed_fail(&w->feed, why);
	return lt_save_wait(w->save, LT_SAVE_DURABLE, LT_FOREVER, err);
}

static int declare(struct lt_save_item *item, const struct lt_declaration *d, size_t number,
		   struct lt_error *err)
{
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = d->dtype, .rank = d->rank, .shape = d->shape
	};
	struct lt_naming naming = { .name = { d->name, d->name_len } };
	int ret;

	if (d->reserved[0] | d->reserved[1])
		return lt_fail_reserved(err);
	if (!d->name)
		return lt_fail(err, -EINVAL, "declaration %zu has no name", number);
	if (!d->name_len)
		naming.name = lt_cstr(d->name);
	ret = d->dtype == LT_BYTES ?
		      lt_fail(err, -ENOTSUP,
			      "a writer takes no strings, dates or records; reinterpret it as U8") :
		      lt_tensor_describe(&item->tensor, &layout, naming, err);
	return ret ? lt_fail_in(err, ret, "tensor '%s'", LT_SHOW(naming.name)) : 0;
}

static int start_save(struct lt_writer *w, const char *path, const struct lt_declaration *declared,
		      size_t count, const struct lt_save_opts *opts, struct lt_error *err)
{
	struct lt_save_item *items = calloc(count + 1, sizeof(*items));
	int ret = lt_feed_init(&w->feed, count, err);

	if (!ret && !items)
		ret = lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < count; i++)
		ret = declare(&items[i], &declared[i], i, err);
	ret = ret ? lt_txn_end(NULL, ret, path, err) :
		    lt_save_start_fed(&w->save, path, items, count, &w->feed, opts, err);
	for (size_t i = 0; items && i < count; i++)
		lt_tensor_unref(items[i].tensor);
	free(items);
	return ret;
}

int lt_writer_open(struct lt_writer **out, const char *path, const struct lt_declaration *declared,
		   size_t count, const struct lt_save_opts *opts, struct lt_error *err)
{
	struct lt_error why = { .code = -EPIPE };
	struct lt_writer *w;
	int ret = lt_members_check(count, err);

	if (ret)
		return lt_txn_end(NULL, ret, path, err);
	w = calloc(1, sizeof(*w));
	if (!w)
		return lt_fail_nomem_in(err, path);
	ret = start_save(w, path, declared, count, opts, err);
	/* So a disk that is too full says so before the caller has computed anything. */
	if (!ret && (lt_save_names_init(&w->names, w->save->tensors, count, &why) ||
		     lt_feed_await_turn(w->save, (struct lt_waiting){ 0 }, &why)))
		ret = fail_save(w, &why, err);
	if (ret)
		lt_writer_free(w);
	else
		*out = w;
	return ret;
}

static bool is_integer(enum lt_dtype dtype)
{
	return lt_dtype_kind(dtype) == LT_KIND_SIGNED || lt_dtype_kind(dtype) == LT_KIND_UNSIGNED;
}

static bool may_cast(enum lt_dtype from, enum lt_dtype to)
{
	return from == to || (lt_dtype_is_weight(from) && lt_dtype_is_float(to)) ||
	       (is_integer(from) && is_integer(to));
}

static bool has_shape_for(const struct lt_tensor *t, const struct lt_tensor *declared,
			  enum lt_write_unit unit)
{
	if (unit == LT_WRITE_ROWS)
		return t->rank && t->rank == declared->rank &&
		       !memcmp(t->shape + 1, declared->shape + 1,
			       (t->rank - 1) * sizeof(*t->shape));
	return unit == LT_WRITE_ELEMENTS || lt_tensor_has_shape(t, declared->shape, declared->rank);
}

/* Whether @part, as cast, can follow what tensor @index has been given. */
static int check_room(const struct lt_writer *w, size_t index, const struct lt_tensor *part,
		      enum lt_write_unit unit, struct lt_error *err)
{
	const struct lt_tensor *declared = w->save->tensors[index];
	const struct lt_feed_tensor *state = &w->feed.tensors[index];

	if (state->begun &&
	    (unit == LT_WRITE_TENSOR || (part->nbytes && state->given == declared->nbytes)))
		return lt_fail(err, -EINVAL, "it has been written already");
	if (part->nbytes > declared->nbytes - state->given)
		return lt_fail(err, -EINVAL,
			       "it is declared as %s and has %" PRIu64 " of its %" PRIu64
			       " bytes, so %s is too much",
			       LT_TYPE(declared), state->given, declared->nbytes, LT_TYPE(part));
	if (unit == LT_WRITE_ROWS && state->given &&
	    (unsigned __int128)state->given * (uint64_t)declared->shape[0] % declared->nbytes)
		return lt_fail(err, -EINVAL, "rows cannot follow a row that is incomplete");
	return 0;
}

/* Describes @t as it is to be stored. *@out is the caller's to drop, whatever happens. */
static int check_part(struct lt_tensor **out, const struct lt_writer *w, size_t index,
		      const struct lt_tensor *t, enum lt_write_unit unit, struct lt_error *err)
{
	const struct lt_tensor *declared = w->save->tensors[index];
	struct lt_layout layout = lt_tensor_dense_layout(t, declared->dtype);
	int ret;

	if (!may_cast(t->dtype, declared->dtype) || !has_shape_for(t, declared, unit))
		return lt_fail(err, -EINVAL, "it is declared as %s, and %s is not %s",
			       LT_TYPE(declared), LT_TYPE(t),
			       unit == LT_WRITE_TENSOR ? "that" : "a part of that");
	ret = lt_check_cast(t, declared->dtype, err);
	if (!ret)
		ret = lt_tensor_describe(out, &layout, lt_tensor_naming(declared), err);
	return ret ? ret : check_room(w, index, *out, unit, err);
}

struct write {
	struct lt_writer *writer;
	struct lt_write_opts opts;
	struct lt_save_input input;
};

static int report_progress(void *arg, struct lt_error *err)
{
	const struct write *call = arg;
	const struct lt_writer *w = call->writer;
	struct lt_progress progress = {
		.size = sizeof(progress),
		.tensors_done = w->tensors_given,
		.tensors_total = w->save->count,
		.bytes_done = w->bytes_given + call->input.bytes_done,
		.bytes_total = w->save->bytes_total,
	};

	if (call->opts.progress && call->opts.progress(&progress, call->opts.progress_arg))
		return lt_fail(err, -ECANCELED, "the write was cancelled");
	return 0;
}

static int give(struct write *call, size_t index, struct lt_tensor *t, const struct lt_tensor *part,
		struct lt_error *err)
{
	struct lt_save *s = call->writer->save;
	struct lt_save_input *input = &call->input;
	int ret;

	input->opts = s->input.opts;
	input->beside = s->feed->beside;
	if (call->opts.stream)
		input->opts.stream = call->opts.stream;
	input->waiting = (struct lt_waiting){ report_progress, call };
	ret = lt_input_add(input, t, part, err);
	if (!ret && lt_save_has_checksums(s))
		ret = lt_input_require_checks(input, false, err);
	if (ret >= 0)
		ret = lt_unchecked_drop_seen(&input->unchecked, &call->writer->checked, err);
	if (!ret)
		ret = lt_input_start(input, 0, err);
	if (!ret)
		ret = lt_feed_give(s, index, input, part->nbytes, err);
	lt_input_destroy(input);
	return ret;
}

static int write_named(struct write *call, struct lt_str name, struct lt_tensor *t,
		       struct lt_error *err)
{
	struct lt_writer *w = call->writer;
	struct lt_tensor *part = NULL;
	size_t index;
	bool was_complete;
	int ret;

	if (!lt_save_names_find(&index, &w->names, name))
		return lt_fail(err, -EINVAL, "tensor '%s' has not been declared", LT_SHOW(name));
	was_complete = lt_feed_is_complete(w->save, index);
	ret = t ? check_part(&part, w, index, t, call->opts.unit, err) :
		  lt_fail(err, -EINVAL, "the write has no tensor");
	if (ret)
		lt_fail_in(err, ret, "tensor '%s'", LT_SHOW(name));
	else if (!(ret = lt_save_check_codes(&w->names, t, part, err)))
		ret = give(call, index, t, part, err);
	if (!ret) {
		w->bytes_given += part->nbytes;
		w->tensors_given += !was_complete && lt_feed_is_complete(w->save, index);
	}
	lt_tensor_unref(part);
	return ret;
}

static int read_opts(struct lt_write_opts *opts, const struct lt_write_opts *user,
		     struct lt_error *err)
{
	int ret = lt_opts_copy(opts, sizeof(*opts), user, err);

	if (ret || opts->reserved)
		return ret ? ret : lt_fail_reserved(err);
	if (opts->unit > LT_WRITE_ELEMENTS)
		return lt_fail(err, -EINVAL, "there is no unit number %u", opts->unit);
	return lt_stream_check(opts->stream, err);
}

/* Returns 0 while the save goes on. */
static int check_running(struct lt_writer *w, struct lt_error *err)
{
	int ret = lt_save_wait(w->save, LT_SAVE_DURABLE, 0, err);

	return ret == -EAGAIN ? 0 : ret;
}

int lt_writer_write(struct lt_writer *w, struct lt_str name, struct lt_tensor *tensor,
		    const struct lt_write_opts *opts, struct lt_error *err)
{
	struct lt_error why = { .code = -EPIPE };
	struct write call = { .writer = w };
	int ret = check_running(w, err);

	if (ret)
		return ret;
	if (w->committing)
		return lt_fail(err, -EINVAL, "%s: the writer has committed", w->save->path);
	w->feed.callers.latest = lt_thread_id();
	if (!name.data)
		name = lt_cstr("");
	if (read_opts(&call.opts, opts, &why) || write_named(&call, name, tensor, &why))
		return fail_save(w, &why, err);
	return 0;
}

static int check_complete(const struct lt_writer *w, struct lt_error *err)
{
	const struct lt_save *s = w->save;
	size_t first = 0, missing = s->count - w->tensors_given;

	if (!missing)
		return 0;
	while (lt_feed_is_complete(s, first))
		first++;
	return lt_fail(err, -EINVAL,
		       "%zu of its %zu tensors %s missing or incomplete: '%s' has %" PRIu64
		       " of its %" PRIu64 " bytes",
		       missing, s->count, missing == 1 ? "is" : "are",
		       LT_SHOW(s->tensors[first]->name), w->feed.tensors[first].given,
		       s->tensors[first]->nbytes);
}

int lt_writer_commit(struct lt_writer *w, int timeout_ms, struct lt_error *err)
{
	struct lt_error why;
	int ret = check_running(w, err);

	if (ret)
		return ret;
	if (check_complete(w, &why))
		return fail_save(w, &why, err);
	w->committing = true;
	lt_feed_allow_commit(&w->feed);
	return lt_save_wait(w->save, LT_SAVE_DURABLE, timeout_ms, err);
}

void lt_writer_free(struct lt_writer *w)
{
	/* In a forked child, the parent's threads may have left it in any state. */
	if (!w || lt_generation_check(w->feed.monitor.generation, NULL))
		return;
	if (w->save) {
		lt_save_cancel(w->save);
		lt_feed_fail(&w->feed, &(struct lt_error){ .code = -ECANCELED });
	}
	lt_save_free(w->save);
	lt_save_names_destroy(&w->names);
	lt_checked_files_destroy(&w->checked);
	lt_feed_destroy(&w->feed);
	free(w);
}
