// SPDX-License-Identifier: MIT
/* Saves, there and then or on a thread of their own. */
#include "store/save.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/shard-name.h"
#include "store/feed.h"

#define SNAPSHOT_BYTES (1 * GiB)

static void reach(struct lt_save *s, enum lt_save_stage stage, bool captured)
{
	lt_monitor_lock(&s->stages[stage]);
	if (captured)
		s->captured = true;
	lt_monitor_set_ready(&s->stages[stage], true);
	lt_monitor_unlock(&s->stages[stage]);
}

static void note_capture(struct lt_save *s)
{
	if (!s->captured && lt_input_captured(&s->input))
		reach(s, LT_SAVE_CAPTURED, true);
}

int lt_save_check_cancelled(void *save, struct lt_error *err)
{
	const struct lt_save *s = save;

	return s->cancelled ? lt_fail(err, -ECANCELED, "the save was cancelled") : 0;
}

static int take_input(struct lt_save *s, const struct lt_tensor *t, lt_consume_fn *consume,
		      void *arg, struct lt_error *err)
{
	uint64_t end = s->input.bytes_done + t->nbytes;

	while (s->input.bytes_done < end) {
		int ret = lt_input_next(&s->input, consume, arg, err);

		if (ret)
			return ret;
		note_capture(s);
	}
	return 0;
}

int lt_save_tensor(struct lt_save *s, const struct lt_tensor *t, lt_consume_fn *consume, void *arg,
		   struct lt_error *err)
{
	int ret =
		s->feed ? lt_feed_take(s, consume, arg, err) : take_input(s, t, consume, arg, err);

	s->tensors_done += !ret;
	return ret;
}

bool lt_save_has_checksums(const struct lt_save *s)
{
	return s->target_flags & LT_TARGET_CHECKSUMS || !(s->opts.flags & LT_SAVE_NO_CHECKSUMS);
}

static enum lt_sink_form sink_form(const struct lt_save *s)
{
	if (s->target_flags & LT_TARGET_PACKED)
		return LT_SINK_PACKED;
	return s->opts.flags & LT_SAVE_NO_CHECKSUMS ? LT_SINK_PLAIN : LT_SINK_SUMMED;
}

/* A save that is not cut has one shard, which is the file itself. */
static int write_shard(struct lt_save *s, size_t shard, struct lt_error *err)
{
	const char *name = LT_TAGGED_SHARD_NAME(lt_path_name(s->txn->name), s->txn->shard_tag,
						shard, s->shards);
	struct lt_txn_member member = { .name = s->shards > 1 ? name : NULL };
	struct lt_tensor **tensors = s->tensors + s->shard_starts[shard];
	size_t count = s->shard_starts[shard + 1] - s->shard_starts[shard];
	int ret;

	for (size_t i = 0; i < count; i++)
		member.expected_size += tensors[i]->nbytes;
	member.min_size = s->opts.flags & LT_SAVE_DEFLATE ? 0 : member.expected_size;
	ret = lt_sink_open(&s->sink, s->opts.context, s->txn, member, sink_form(s), err);
	if (!ret)
		ret = s->target->write(s, tensors, count, err);
	return ret ? ret : lt_sink_close(&s->sink, err);
}

/* Stops all reading and writing, and ends the transaction as lt_txn_end() does. */
static int end_io(struct lt_save *s, int ret, const char *path, struct lt_error *err)
{
	lt_input_destroy(&s->input);
	lt_sink_destroy(&s->sink);
	return lt_txn_end(s->txn, ret, path, err);
}

static void run(struct lt_save *s)
{
	struct lt_error why;
	int ret = lt_input_await_snapshot(&s->input, &why);

	if (!ret)
		note_capture(s);
	for (size_t i = 0; !ret && i < s->shards; i++)
		ret = write_shard(s, i, &why);
	if (!ret && s->feed)
		ret = lt_feed_await_commit(s, &why);
	if (!ret)
		ret = lt_save_check_cancelled(s, &why);
	if (!ret)
		ret = s->txn->ops->commit(s->txn, &why);
	if (end_io(s, ret, s->path, &why))
		s->error = why;
	reach(s, LT_SAVE_CAPTURED, false);
	reach(s, LT_SAVE_DURABLE, false);
	if (s->feed)
		lt_feed_end(s->feed);
}

static void *run_in_background(void *arg)
{
	struct lt_save *s = arg;

	run(s);
	lt_exit_release(s->holds_exit, &s->error);
	return NULL;
}

static int start_thread(struct lt_save *s, struct lt_error *err)
{
	/* A writer that is still open at exit will never be finished. */
	int ret = s->feed ? 0 :
			    lt_exit_hold(&s->holds_exit, s->uses_gpu,
					 lt_scheme_of(s->txn->name)->depth, err);

	if (ret)
		return ret;
	ret = lt_thread_start(&s->thread, "lt-save", run_in_background, s, err);
	if (ret)
		lt_exit_release(s->holds_exit, NULL);
	return ret;
}

/* For after end_io(). */
static void destroy(struct lt_save *s)
{
	for (size_t i = 0; i < s->count; i++)
		lt_tensor_unref(s->tensors[i]);
	for (size_t i = 0; i < ARRAY_SIZE(s->stages); i++)
		lt_monitor_destroy(&s->stages[i]);
	lt_context_unref(s->opts.context);
	lt_metadata_destroy(&s->metadata);
	free(s->checkpoint.old_shard);
	lt_listing_destroy(&s->checkpoint.replaced);
	free(s->shard_starts);
	free(s->tensors);
	free(s->path);
	free(s);
}

struct lock_timeout {
	uint64_t start, ms;
};

static int check_timeout(void *arg, struct lt_error *err)
{
	const struct lock_timeout *timeout = arg;

	if ((lt_now() - timeout->start) / 1000000 < timeout->ms)
		return 0;
	return lt_fail(err, -EAGAIN, "another writer of that path has not finished");
}

static int begin(struct lt_save *s, struct lt_error *err)
{
	struct lock_timeout timeout = { lt_now(), s->opts.lock_timeout_ms };
	struct lt_txn_opts opts = {
		.ctx = s->opts.context,
		.keep_cached = s->opts.flags & LT_SAVE_KEEP_CACHED,
		.make_folder = s->target_flags & LT_TARGET_IN_FOLDER || s->opts.record_offsets,
		.waiting = { timeout.ms ? check_timeout : NULL, &timeout },
		.callers = s->feed ? &s->feed->callers : NULL,
		.interrupt = { lt_save_check_cancelled, s },
		.slot_in_use = lt_slot_in_use,
	};
	int ret = s->target_flags & LT_TARGET_IN_FOLDER ? lt_save_check_folder(s, err) : 0;

	if (ret)
		return ret;
	if (sink_form(s) == LT_SINK_SUMMED &&
	    strlen(lt_path_name(s->path)) + strlen(LT_SUMS_ENDING) > NAME_MAX)
		return lt_fail(err, -ENAMETOOLONG,
			       "its name leaves no room for that of its checksum file; shorten it");
	return lt_txn_begin(&s->txn, s->path, &opts, err);
}

static int start_input(struct lt_save *s, struct lt_error *err)
{
	bool has_own_sums = s->target_flags & LT_TARGET_CHECKSUMS;
	uint64_t flags = s->opts.flags;

	s->input.waiting = (struct lt_waiting){ lt_save_check_cancelled, s };
	s->input.beside = s->txn->name;
	s->input.opts = (struct lt_scan_opts){
		.context = s->opts.context,
		.stream = s->opts.stream,
		.flags = (flags & LT_SAVE_KEEP_CACHED ? LT_SCAN_KEEP_CACHED : 0) |
			 (flags & LT_SAVE_NO_VERIFY ? LT_SCAN_NO_VERIFY : 0) |
			 (flags & LT_SAVE_SATURATE ? LT_SCAN_SATURATE : 0),
	};
	/* Whether that will skip any checksums of a writer's tensors is not known yet. */
	if (s->feed && flags & LT_SAVE_NO_VERIFY)
		s->opts.flags |= LT_SAVE_NO_CHECKSUMS;
	if (lt_save_has_checksums(s)) {
		int checked = lt_input_require_checks(&s->input, !has_own_sums, err);

		if (checked < 0)
			return checked;
		s->opts.flags |= checked ? 0 : LT_SAVE_NO_CHECKSUMS;
	}
	s->checkpoint.with_sums = !(s->opts.flags & LT_SAVE_NO_CHECKSUMS);
	return lt_input_start(&s->input, s->opts.snapshot_bytes, err);
}

static int prepare(struct lt_save *s, const struct lt_save_item *items, size_t count,
		   struct lt_error *err)
{
	int ret = lt_save_plan(s, items, count, err);

	if (!ret)
		ret = begin(s, err);
	if (!ret && s->target_flags & LT_TARGET_SHARDS)
		ret = lt_save_as_checkpoint(s, err);
	return ret ? ret : start_input(s, err);
}

/* Frees a save that has written no file. If @ret is a failure, it names the path in the message. */
static int discard(struct lt_save *s, int ret, const char *path, struct lt_error *err)
{
	end_io(s, ret, path, err);
	destroy(s);
	return ret;
}

/* A save that knows its options and its format, and has touched nothing. */
static int save_new(struct lt_save **out, const char *path, const struct lt_save_opts *user,
		    struct lt_error *err)
{
	uint64_t known = LT_SAVE_KEEP_CACHED | LT_SAVE_NO_VERIFY | LT_SAVE_NO_CHECKSUMS |
			 LT_SAVE_DEFLATE | LT_SAVE_SATURATE | LT_SAVE_OVERWRITE | LT_SAVE_VERBATIM;
	struct lt_save_opts opts;
	struct lt_save *s;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags, known, err);
	if (!ret)
		ret = lt_stream_check(opts.stream, err);
	if (ret || opts.reserved)
		return ret ? ret : lt_fail_reserved(err);
	s = *out = calloc(1, sizeof(*s));
	if (!s)
		return lt_fail_nomem_in(err, path);
	s->opts = opts;
	lt_context_ref(opts.context);
	for (size_t i = 0; i < ARRAY_SIZE(s->stages); i++)
		lt_monitor_init(&s->stages[i]);
	ret = lt_save_choose_target(s, path, err);
	return ret ? discard(s, ret, path, err) : 0;
}

int lt_save_query(struct lt_save_info *info, const char *path, const struct lt_save_item *items,
		  size_t count, const struct lt_save_opts *opts, struct lt_error *err)
{
	struct lt_save_info found;
	struct lt_save *s;
	int ret = save_new(&s, path, opts, err);

	if (ret)
		return ret;
	ret = items ? lt_save_plan(s, items, count, err) : 0;
	found = (struct lt_save_info){ .format = s->target->name,
				       .flags = s->target_flags,
				       .shards = s->shards,
				       .bytes = s->bytes_total };
	discard(s, ret, path, err);
	return ret ? ret : lt_opts_return(info, &found, sizeof(found), err);
}

int lt_file_save(const char *path, const struct lt_save_item *items, size_t count,
		 const struct lt_save_opts *opts, struct lt_error *err)
{
	struct lt_save *s;
	int ret = save_new(&s, path, opts, err);

	if (ret)
		return ret;
	if (s->opts.buffer) {
		ret = lt_save_plan(s, items, count, err);
		return discard(s, ret ? ret : lt_save_to_buffer(s, err), path, err);
	}
	s->opts.snapshot_bytes = 0;
	ret = prepare(s, items, count, err);
	if (ret)
		return discard(s, ret, path, err);
	run(s);
	ret = lt_save_wait(s, LT_SAVE_DURABLE, 0, err);
	destroy(s);
	return ret;
}

int lt_save_start_fed(struct lt_save **out, const char *path, const struct lt_save_item *items,
		      size_t count, struct lt_feed *feed, const struct lt_save_opts *opts,
		      struct lt_error *err)
{
	struct lt_save *s;
	int ret = save_new(&s, path, opts, err);

	if (ret)
		return ret;
	s->feed = feed;
	if (!s->opts.snapshot_bytes)
		s->opts.snapshot_bytes = SNAPSHOT_BYTES;
	ret = s->opts.buffer ? lt_fail(err, -EINVAL, "only lt_file_save() writes to a buffer") :
			       prepare(s, items, count, err);
	if (!ret && feed && !(feed->beside = strdup(s->txn->name)))
		ret = lt_fail_nomem(err);
	if (!ret)
		ret = start_thread(s, err);
	if (ret)
		return discard(s, ret, path, err);
	*out = s;
	return 0;
}

int lt_save_start(struct lt_save **out, const char *path, const struct lt_save_item *items,
		  size_t count, const struct lt_save_opts *opts, struct lt_error *err)
{
	return lt_save_start_fed(out, path, items, count, NULL, opts, err);
}

static int check_stage(enum lt_save_stage stage, struct lt_error *err)
{
	if (stage > LT_SAVE_DURABLE)
		return lt_fail(err, -EINVAL, "a save has no stage number %u", stage);
	return 0;
}

int lt_save_wait(struct lt_save *s, enum lt_save_stage stage, int timeout_ms, struct lt_error *err)
{
	struct lt_deadline deadline = lt_deadline_in(timeout_ms);
	struct lt_monitor *m;
	int ret = check_stage(stage, err);

	if (ret)
		return ret;
	m = &s->stages[stage];
	ret = lt_monitor_enter(m, err);
	if (ret)
		return ret;
	while (!ret && !m->ready)
		ret = lt_monitor_wait(m, &deadline, err);
	if (!ret && (stage == LT_SAVE_DURABLE || !s->captured) && s->error.code) {
		ret = s->error.code;
		if (err)
			*err = s->error;
	}
	lt_monitor_unlock(m);
	return ret;
}

int lt_save_fd(struct lt_save *s, enum lt_save_stage stage, struct lt_error *err)
{
	int ret = check_stage(stage, err);

	return ret ? ret : lt_monitor_fd(&s->stages[stage], err);
}

int lt_save_progress(struct lt_progress *progress, struct lt_save *s, struct lt_error *err)
{
	struct lt_progress now = {
		.tensors_done = s->tensors_done,
		.tensors_total = s->count,
		.bytes_done = s->input.bytes_done,
		.bytes_total = s->bytes_total,
	};
	int ret = lt_generation_check(s->stages->generation, err);

	return ret ? ret : lt_opts_return(progress, &now, sizeof(now), err);
}

void lt_save_cancel(struct lt_save *s)
{
	s->cancelled = true;
}

void lt_save_free(struct lt_save *s)
{
	/* In a forked child, the parent's threads may have left it in any state. */
	if (!s || lt_generation_check(s->stages->generation, NULL))
		return;
	pthread_join(s->thread, NULL);
	destroy(s);
}
