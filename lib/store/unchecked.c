// SPDX-License-Identifier: MIT
/* Checking what a save's own reads do not. */
#include "store/unchecked.h"

#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "compute/joined/joined.h"
#include "io/mapping.h"
#include "io/open.h"
#include "io/sums/summed.h"
#include "load/scan-all.h"
#include "tensor/origin.h"

static int push(struct lt_unchecked *u, struct lt_unchecked_range range, struct lt_error *err)
{
	void *grown = lt_grow(u->ranges, u->count, sizeof(range));

	if (!grown)
		return lt_fail_nomem(err);
	u->ranges = grown;
	lt_storage_ref(range.storage);
	lt_tensor_ref(range.named);
	u->ranges[u->count++] = range;
	return 0;
}

/* Adds each file under @source that has a checksum file, and was opened without it. */
static int add_ignored_files(struct lt_unchecked *u, struct lt_unchecked_range range,
			     struct lt_source *source, struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < source->input_count; i++)
		ret = add_ignored_files(u, range, source->inputs[i], err);
	if (ret ||
	    !(source->facts.unchecked || source->facts.unused_sums.why == LT_SUMS_UNREADABLE) ||
	    u->last_ignoring == source)
		return ret;
	u->last_ignoring = range.ignoring = source;
	if (!lt_source_has_sums(source))
		return 0;
	u->by_request = true;
	return push(u, range, err);
}

/* Whether only a CRC that loads pass over would show damage in it. */
static bool needs_skipped_crc(const struct lt_storage *origin)
{
	return origin->skipped_crc.length && !origin->crc_matched &&
	       !origin->source->checked_at_end && !lt_source_digest(origin->source);
}

/* A stored member of a compressed archive has only its length here. */
static bool has_crc(const struct lt_storage *origin)
{
	const struct lt_source *source = origin->source;

	return origin->crc.end || (origin->crc.length && lt_source_is_sequential(source) &&
				   !(source == source->serial && source->checksum_kind));
}

/* Whether a scan of the lazy tensor @t comes to the checksum at the end of its member or stream. */
static bool reaches_end(const struct lt_tensor *t)
{
	const struct lt_storage *storage = t->storage;

	/* A snapshot may cut up what lies in a buffer, and its parts are not as listed. */
	if (t->listed && storage->crc.end && !lt_source_memory(storage->source))
		return true;
	return storage->source == storage->source->serial || lt_is_whole_member(t);
}

static int add_from(struct lt_unchecked *u, struct lt_unchecked_range range, bool verify,
		    struct lt_error *err)
{
	const struct lt_storage *storage = range.named->storage;
	struct lt_storage *origin = range.storage;
	struct lt_source *source = origin->source;
	bool lazy = storage == origin;
	bool from_file =
		lazy || (storage->mapping && storage->mapping->mode != LT_MAP_COPY_ON_WRITE);
	/* The three kinds of checksum that the save's own read may pass over. */
	bool blocks =
		lt_source_summed(source) && !lt_source_stale_sums(source) && !(verify && from_file);
	bool stream = !verify && source == source->serial && source->checked_at_end;
	bool member = has_crc(origin) && !origin->crc_matched &&
		      !(verify && lazy && reaches_end(range.named)) && !lt_source_digest(source);
	int ret = add_ignored_files(u, range, source, err);

	range.skipped_crc = needs_skipped_crc(origin);
	if (ret || !(blocks || stream || member || range.skipped_crc))
		return ret;
	if (range.skipped_crc) {
		range.offset = origin->skipped_crc.offset;
		range.length = origin->skipped_crc.length;
	} else if (member) {
		range.offset = origin->crc.offset;
		range.length = origin->crc.length;
	}
	u->by_request |= !verify;
	return push(u, range, err);
}

struct parts {
	struct lt_unchecked *unchecked;
	bool verify;
};

static int add_overlap(void *arg, const struct lt_overlap *overlap, struct lt_error *err)
{
	const struct parts *parts = arg;
	struct lt_tensor *view;
	int ret;

	/* A scan checks each part that it has all of. */
	if (parts->verify && overlap->complete)
		return 0;
	ret = lt_overlap_source(&view, overlap, err);
	if (ret)
		return ret;
	ret = lt_unchecked_add(parts->unchecked, view, parts->verify, err);
	lt_tensor_unref(view);
	return ret;
}

int lt_unchecked_add(struct lt_unchecked *u, struct lt_tensor *t, bool verify, struct lt_error *err)
{
	struct lt_unchecked_range range = { .named = t, .length = t->span };
	const struct lt_joined *joined = lt_source_joined(t->storage->source);
	int ret;

	if (joined) {
		ret = lt_joined_visit(t, NULL, add_overlap, &(struct parts){ u, verify }, err);
		if (ret)
			return lt_fail_in(err, ret, "%s", LT_LABEL(t));
	}
	range.storage = lt_origin_find(t, &range.offset);
	ret = range.storage ? add_from(u, range, verify, err) : 0;
	lt_storage_unref(range.storage);
	return ret;
}

/* Returns 1 if @file is among them, 0 if it has been added, or an error. */
static int note_file(struct lt_checked_files *seen, struct lt_source *file, struct lt_error *err)
{
	struct lt_source **grown;

	for (size_t i = seen->count; i--;)
		if (seen->files[i] == file)
			return 1;
	grown = lt_grow(seen->files, seen->count, sizeof(struct lt_source *));
	if (!grown)
		return lt_fail_nomem(err);
	seen->files = grown;
	seen->files[seen->count++] = lt_source_ref(file);
	return 0;
}

int lt_unchecked_drop_seen(struct lt_unchecked *u, struct lt_checked_files *seen,
			   struct lt_error *err)
{
	for (size_t i = u->count; i--;) {
		struct lt_unchecked_range *r = &u->ranges[i];
		int ret = r->ignoring ? note_file(seen, r->ignoring, err) : 0;

		if (ret < 0)
			return ret;
		if (!ret)
			continue;
		lt_storage_unref(r->storage);
		lt_tensor_unref(r->named);
		*r = u->ranges[--u->count];
	}
	return 0;
}

void lt_checked_files_destroy(struct lt_checked_files *seen)
{
	for (size_t i = 0; i < seen->count; i++)
		lt_source_unref(seen->files[i]);
	free(seen->files);
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Equal if one check serves both. */
static int by_place(const void *left, const void *right)
{
	const struct lt_unchecked_range *a = left, *b = right;
	int order = compare((uintptr_t)a->ignoring, (uintptr_t)b->ignoring);

	if (order || a->ignoring)
		return order;
	order = compare((uintptr_t)a->storage->source, (uintptr_t)b->storage->source);
	if (!order)
		order = compare(a->offset, b->offset);
	return order ? order : compare(a->length, b->length);
}

/* All of @file, with the checksums that it was opened without. *@out stays NULL if none apply. */
static int open_again(struct lt_tensor **out, const struct lt_source *file, struct lt_str name,
		      struct lt_error *err)
{
	struct lt_opener opener = { .ctx = file->ctx, .headerless = true };
	const struct lt_file_facts *facts;
	struct lt_summed *summed;
	struct lt_source *top;
	int ret = lt_source_open(&top, opener, file->name, err);

	if (ret)
		return ret;
	facts = &lt_source_base(top)->facts;
	summed = lt_source_find_summed(top);
	if (facts->inode != file->facts.inode &&
	    (!facts->lasting_id || facts->lasting_id != file->facts.lasting_id))
		ret = lt_fail(err, -ESTALE,
			      "%s: the file has been replaced since it was opened; open it again",
			      top->name);
	else if (facts->unused_sums.why == LT_SUMS_UNREADABLE)
		ret = lt_fail(
			err, -EACCES,
			"%s may not be read, so the file cannot be checked for new checksums; save as .safetensors or .npy",
			facts->unused_sums.path);
	else if (summed)
		ret = lt_source_bytes(out, &summed->source, 0, summed->source.size, name, err);
	lt_source_unref(top);
	return ret;
}

/* A tensor whose scan checks the range. */
static int bytes_of(struct lt_tensor **out, const struct lt_unchecked_range *r,
		    struct lt_error *err)
{
	struct lt_str name = r->named->name.data ? r->named->name : lt_cstr("");
	int ret;

	if (r->ignoring)
		return open_again(out, r->ignoring, name, err);
	if (!r->skipped_crc)
		return lt_storage_bytes(out, r->storage, r->offset, r->length, name, err);
	ret = lt_source_bytes(out, r->storage->source, r->offset, r->length, name, err);
	if (ret)
		return ret;
	(*out)->storage->crc = r->storage->skipped_crc;
	(*out)->storage->whole_file = false;
	return 0;
}

static int on_span(void *waiting, const struct lt_span *span, int fault, struct lt_error *err)
{
	return fault ? fault : lt_waiting_poll(*(struct lt_waiting *)waiting, err);
}

int lt_unchecked_check(struct lt_unchecked *u, const struct lt_scan_opts *opts,
		       struct lt_waiting waiting, struct lt_error *err)
{
	struct lt_tensor **tensors;
	size_t count = 0;
	int ret = 0;

	if (!u->count)
		return 0;
	tensors = calloc(u->count, sizeof(struct lt_tensor *));
	if (!tensors)
		return lt_fail_nomem(err);
	qsort(u->ranges, u->count, sizeof(*u->ranges), by_place);
	for (size_t i = 0; !ret && i < u->count; i++) {
		if (i + 1 == u->count || by_place(&u->ranges[i], &u->ranges[i + 1]))
			ret = bytes_of(&tensors[count], &u->ranges[i], err);
		count += !!tensors[count];
	}
	if (!ret)
		ret = lt_scan_all(tensors, count, opts->context, opts->flags & LT_SCAN_KEEP_CACHED,
				  on_span, &waiting, err);
	/* So that saving a member slice by slice does not read all of it for each. */
	for (const struct lt_unchecked_range *r = u->ranges; !ret && r < u->ranges + u->count; r++)
		if (r->skipped_crc || (!r->ignoring && r->length == r->storage->crc.length))
			r->storage->crc_matched = true;
	lt_tensors_free(tensors, count);
	if (ret == -EBADMSG && u->by_request && err)
		lt_fail(err, ret,
			"%s (this format always has checksums; to keep the bytes unchecked, save them as .safetensors or .npy)",
			err->message);
	return ret;
}

void lt_unchecked_destroy(struct lt_unchecked *u)
{
	for (size_t i = 0; i < u->count; i++) {
		lt_storage_unref(u->ranges[i].storage);
		lt_tensor_unref(u->ranges[i].named);
	}
	free(u->ranges);
	*u = (struct lt_unchecked){ 0 };
}
