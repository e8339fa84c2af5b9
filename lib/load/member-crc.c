// SPDX-License-Identifier: MIT
/*
 * The CRC of a stored ZIP member that several tensors are views of, as in a PyTorch checkpoint of a
 * flat buffer. Views that lie end to end supply its terms between them. Otherwise the first reads
 * the member for them all. In a load, none is reported before the CRC has been compared; in a
 * scan, the last gets the result.
 */
#include "load/member-crc.h"

#include <stdlib.h>

#include "base/error.h"

struct lt_member_check {
	size_t unfinished; /* of the items that supply terms; in a scan, of them all */
	uint32_t sum;
	const struct lt_work_item *failed; /* one that was to supply terms */
	const struct lt_work_item *reader; /* if one reads the member for them all */
	struct lt_work_item *waiting;
};

/* Other checksums on the whole file cover every read. */
static bool has_file_checksums(struct lt_source *source)
{
	/* An archive that has been replaced shows it at the open, as its directory has the CRCs. */
	if (lt_source_stale_sums(source))
		return false;
	while (source && !source->checksum_kind)
		source = source->parent;
	return source;
}

bool lt_member_is_shared(const struct lt_pipeline *p, const struct lt_work_item *item)
{
	const struct lt_storage *storage = item->source->storage;

	return !(p->flags & LT_LOAD_NO_VERIFY) && !item->tied && item->nbytes && storage->source &&
	       storage->crc.end && !storage->source->serial &&
	       !lt_source_is_sequential(storage->source) && !has_file_checksums(storage->source) &&
	       !lt_is_whole_member(item->source);
}

static int by_place(const void *left, const void *right)
{
	const struct lt_tensor *a = (*(struct lt_work_item *const *)left)->source;
	const struct lt_tensor *b = (*(struct lt_work_item *const *)right)->source;

	if (a->storage != b->storage)
		return (uintptr_t)a->storage < (uintptr_t)b->storage ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* The items are of one member, in order. A slice or a row alone is not worth reading it all for. */
static void share_check(const struct lt_pipeline *p, struct lt_member_check *check,
			struct lt_work_item **items, size_t count)
{
	const struct lt_storage *storage = items[0]->source->storage;
	struct lt_work_item *first = items[0];
	bool end_to_end = true, listed = false;
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++) {
		end_to_end &= !items[i]->tiler && items[i]->from == storage->crc.offset + total;
		listed |= items[i]->source->listed;
		total = lt_min(total + items[i]->source->nbytes, INT64_MAX);
		first = items[i] < first ? items[i] : first;
	}
	end_to_end &= total == storage->crc.length;
	if (!end_to_end &&
	    (storage->crc_matched || (!listed && (count < 2 || total < storage->crc.length))))
		return;

	/* Views that waited for each other would all be in memory at once. */
	end_to_end &= !p->max_pending;
	check->unfinished = end_to_end || p->consumer->reads_slots ? count : 1;
	for (size_t i = 0; i < count; i++) {
		items[i]->shared_check = check;
		items[i]->crc = end_to_end || items[i] == first ? &storage->crc : NULL;
	}
	first->reads_member = !end_to_end;
	check->reader = end_to_end ? NULL : first;
}

bool lt_member_is_being_checked(const struct lt_work_item *item)
{
	const struct lt_member_check *check = item->shared_check;

	return check && check->unfinished && check->reader && check->reader->fully_planned;
}

int lt_members_share_checks(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_work_item **views = NULL, **more;
	size_t count = 0;

	for (struct lt_work_item *item = p->items; item < p->items + p->count; item++) {
		for (size_t i = 0; i < lt_max(item->part_count, 1); i++) {
			struct lt_work_item *view = item->part_count ? &item->parts[i] : item;

			if (!lt_member_is_shared(p, view))
				continue;
			more = lt_grow(views, count, sizeof(struct lt_work_item *));
			if (!more) {
				free(views);
				return lt_fail_nomem(err);
			}
			views = more;
			views[count++] = view;
		}
	}
	if (!count)
		return 0;
	qsort(views, count, sizeof(struct lt_work_item *), by_place);
	p->shared_checks = calloc(count, sizeof(*p->shared_checks));
	for (size_t end, first = 0; p->shared_checks && first < count; first = end) {
		for (end = first + 1;
		     end < count && views[end]->source->storage == views[first]->source->storage;)
			end++;
		share_check(p, &p->shared_checks[first], views + first, end - first);
	}
	free(views);
	return p->shared_checks ? 0 : lt_fail_nomem(err);
}

static void compare(struct lt_work_item *item, uint32_t sum)
{
	struct lt_storage *storage = item->source->storage;
	struct lt_error why;

	if (sum == storage->crc.expected) {
		storage->crc_matched = true;
		return;
	}
	lt_crc_mismatch_stored(&why);
	lt_item_fail(item, &why);
}

struct lt_work_item *lt_member_finish(struct lt_pipeline *p, struct lt_work_item *item)
{
	struct lt_member_check *check = item->shared_check;

	item->next_checked = NULL;
	if (!check) {
		if (item->crc && !item->status)
			compare(item, item->crc_sum);
		return item;
	}
	check->sum ^= item->crc_sum;
	if (item->crc && item->status && !check->failed)
		check->failed = item;
	if (!p->consumer->reads_slots) {
		item->next_checked = check->waiting;
		check->waiting = item;
	}
	if (item->crc || p->consumer->reads_slots)
		check->unfinished--;
	if (check->unfinished)
		return p->consumer->reads_slots ? item : NULL;
	check->waiting = NULL;
	for (struct lt_work_item *view = item; view; view = view->next_checked) {
		if (check->failed)
			lt_item_fail_with(view, check->failed);
		else
			compare(view, check->sum);
	}
	return item;
}
