// SPDX-License-Identifier: MIT
/* Checking what a save's own reads do not. */
#include "store/unchecked.h"

#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/table.h"
#include "io/mapping.h"
#include "io/open.h"
#include "io/sums/summed.h"
#include "tensor/origin.h"

static int push(struct lt_unchecked *u, struct lt_unchecked_range range, struct lt_error *err)
{
	if (u->count == u->room) {
		void *more = reallocarray(u->ranges, 2 * u->count + 2, sizeof(range));

		if (!more)
			return lt_fail_nomem(err);
		u->ranges = more;
		u->room = 2 * u->count + 2;
	}
	lt_storage_ref(range.storage);
	lt_tensor_ref(range.named);
	u->ranges[u->count++] = range;
	return 0;
}

static int add_ignored_file(struct lt_unchecked *u, struct lt_unchecked_range range,
			    struct lt_error *err)
{
	struct lt_source *file = lt_source_file(range.storage->source);

	if (!file ||
	    !(file->facts.unchecked || file->facts.unused_sums.why == LT_SUMS_UNREADABLE) ||
	    u->last_ignoring == file)
		return 0;
	u->last_ignoring = range.ignoring = file;
	if (!lt_source_has_sums(file))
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

	return origin->crc.end || (origin->crc.length && lt_source_is_stream(source) &&
				   !(source == source->serial && source->guard));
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
	bool lazy = storage == origin,
	     from_file =
		     lazy || (storage->mapping && storage->mapping->mode != LT_MAP_COPY_ON_WRITE);
	bool blocks =
		lt_source_summed(source) && !lt_source_stale_sums(source) && !(verify && from_file);
	bool stream = !verify && source == source->serial && source->checked_at_end;
	bool member = has_crc(origin) && !origin->crc_matched &&
		      !(verify && lazy && reaches_end(range.named)) && !lt_source_digest(source);
	int ret = add_ignored_file(u, range, err);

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

int lt_unchecked_add(struct lt_unchecked *u, struct lt_tensor *t, bool verify, struct lt_error *err)
{
	struct lt_unchecked_range range = { .named = t, .length = t->span };
	int ret;

	range.storage = lt_origin_find(t, &range.offset);
	ret = range.storage ? add_from(u, range, verify, err) : 0;
	lt_storage_unref(range.storage);
	return ret;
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
	if ((order = compare((uintptr_t)a->storage->source, (uintptr_t)b->storage->source)) ||
	    (order = compare(a->offset, b->offset)))
		return order;
	return compare(a->length, b->length);
}

/* Makes the range all of the file, with the checksums that it was opened without. */
static int open_again(struct lt_unchecked_range *r, struct lt_error *err)
{
	const struct lt_source *was = r->ignoring, *now;
	struct lt_opener opener = { .ctx = r->ignoring->ctx, .headerless = true };
	struct lt_storage *storage = NULL;
	struct lt_summed *summed;
	struct lt_source *top;
	int ret = lt_source_open(&top, opener, r->ignoring->name, err);

	if (ret)
		return ret;
	now = lt_source_base(top);
	summed = lt_source_find_summed(top);
	if (now->facts.inode != was->facts.inode)
		ret = lt_fail(err, -ESTALE,
			      "%s: the file has been replaced since it was opened; open it again",
			      top->name);
	else if (now->facts.unused_sums.why == LT_SUMS_UNREADABLE)
		ret = lt_fail(
			err, -EACCES,
			"%s may not be read, so the file cannot be checked for new checksums; save as .safetensors or .npy",
			now->facts.unused_sums.path);
	else if (summed && !(storage = lt_storage_lazy(&summed->source)))
		ret = lt_fail_nomem_in(err, top->name);
	lt_source_unref(top);
	r->offset = 0;
	r->length = storage ? storage->source->size : 0;
	if (storage) {
		storage->whole_file = true;
		lt_storage_unref(r->storage);
		r->storage = storage;
	}
	return ret;
}

static int bytes_of(struct lt_tensor **out, struct lt_unchecked_range *r, struct lt_error *err)
{
	int ret = r->ignoring ? open_again(r, err) : 0;
	int64_t length = (int64_t)r->length;
	struct lt_entry bytes = { .name = r->named->name.data ? r->named->name : lt_cstr(""),
				  .shape = &length,
				  .storage = r->storage,
				  .offset = r->offset,
				  .rank = 1,
				  .dtype = LT_U8 };

	if (ret || !r->skipped_crc)
		return ret ? ret : lt_entry_tensor(out, &bytes, err);
	/* A scan checks the CRC that its tensor's storage has. */
	bytes.storage = lt_storage_lazy(r->storage->source);
	if (!bytes.storage)
		return lt_fail_nomem(err);
	bytes.storage->crc = r->storage->skipped_crc;
	ret = lt_entry_tensor(out, &bytes, err);
	lt_storage_unref(bytes.storage);
	return ret;
}

static int scan_all(struct lt_tensor **tensors, size_t count, const struct lt_scan_opts *opts,
		    lt_consume_fn *consume, void *arg, struct lt_error *err)
{
	struct lt_scan *scan;
	struct lt_span span;
	int ret = lt_scan_start(&scan, tensors, count, opts, err);

	if (ret)
		return ret;
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, err)) > 0 &&
	       !(ret = consume(arg, "", 0, err)))
		;
	lt_scan_free(scan);
	return ret;
}

int lt_unchecked_check(struct lt_unchecked *u, const struct lt_scan_opts *opts,
		       lt_consume_fn *consume, void *arg, struct lt_error *err)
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
	for (size_t i = 0; !ret && i < u->count; i++)
		if (i + 1 == u->count || by_place(&u->ranges[i], &u->ranges[i + 1]))
			ret = bytes_of(&tensors[count++], &u->ranges[i], err);
	if (!ret)
		ret = scan_all(tensors, count, opts, consume, arg, err);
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
