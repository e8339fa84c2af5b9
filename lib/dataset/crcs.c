// SPDX-License-Identifier: MIT
/* Checking the CRCs of the archive members that a dataset reads rows of. */
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "dataset/dataset.h"
#include "io/open.h"
#include "load/scan-all.h"

static bool has_unchecked_crc(const struct lt_shard *s)
{
	const struct lt_storage *storage = s->tensor->storage;

	return storage->source && storage->crc.end && s->tensor->nbytes &&
	       !lt_opener_of(storage->source).unchecked &&
	       !(s->copy && s->tensor->nbytes == storage->crc.length &&
		 s->tensor->span == s->tensor->nbytes);
}

static int by_storage(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)(*(struct lt_tensor *const *)a)->storage;
	uintptr_t y = (uintptr_t)(*(struct lt_tensor *const *)b)->storage;

	return (x > y) - (x < y);
}

/* Many shards, of any fields, can be views of one member. */
static int add_members(struct lt_crcs *crcs, struct lt_tensor **shards, size_t count,
		       struct lt_error *err)
{
	uint64_t used = 0;
	int ret = 0;

	crcs->tensors = calloc(count, sizeof(struct lt_tensor *));
	crcs->passed = calloc(count, sizeof(*crcs->passed));
	if (!crcs->tensors || !crcs->passed)
		return lt_fail_nomem(err);
	qsort(shards, count, sizeof(struct lt_tensor *), by_storage);
	for (size_t i = 0; !ret && i < count; i++) {
		struct lt_storage *member = shards[i]->storage;

		/* As in a load, a tensor that the file lists is checked, however small it is. */
		used = shards[i]->listed ? INT64_MAX : lt_min(used + shards[i]->nbytes, INT64_MAX);
		if (i + 1 < count && shards[i + 1]->storage == member)
			continue;
		if (used >= member->crc.length / LT_SHARE_WORTH_CHECKING)
			ret = lt_storage_bytes(&crcs->tensors[crcs->count++], member,
					       member->crc.offset, member->crc.length,
					       shards[i]->name, err);
		used = 0;
	}
	return ret;
}

int lt_crcs_find(struct lt_dataset *set, struct lt_error *err)
{
	struct lt_tensor **shards = calloc(set->shards, sizeof(struct lt_tensor *));
	size_t count = 0;
	int ret;

	if (!shards)
		return lt_fail_nomem(err);
	set->crcs.keep_cached = true;
	for (size_t i = 0; i < 2 * set->count; i++) {
		const struct lt_field_state *f = &set->fields[i / 2];
		const struct lt_column *c = i % 2 ? &f->offsets : &f->values;

		for (size_t k = 0; !f->stack && k < c->count; k++) {
			if (!has_unchecked_crc(&c->shards[k]))
				continue;
			shards[count++] = c->shards[k].tensor;
			set->crcs.keep_cached &= c->fits;
		}
	}
	ret = count ? add_members(&set->crcs, shards, count, err) : 0;
	free(shards);
	return ret;
}

int lt_crcs_include(struct lt_crcs *crcs, const struct lt_crcs *other, struct lt_error *err)
{
	crcs->keep_cached &= other->keep_cached;
	for (size_t i = 0; i < other->count; i++) {
		struct lt_tensor **tensors =
			lt_grow(crcs->tensors, crcs->count, sizeof(struct lt_tensor *));
		atomic_bool *passed =
			tensors ? lt_grow(crcs->passed, crcs->count, sizeof(*passed)) : NULL;

		crcs->tensors = tensors ? tensors : crcs->tensors;
		if (!passed)
			return lt_fail_nomem(err);
		crcs->passed = passed;
		atomic_init(&passed[crcs->count], other->passed[i]);
		tensors[crcs->count++] = lt_tensor_ref(other->tensors[i]);
	}
	return 0;
}

void lt_crcs_destroy(struct lt_crcs *crcs)
{
	lt_tensors_free(crcs->tensors, crcs->count);
	free(crcs->passed);
	free(crcs->damage);
}

bool lt_crcs_passed(const struct lt_crcs *crcs)
{
	for (size_t i = 0; i < crcs->count; i++)
		if (!crcs->passed[i])
			return false;
	return true;
}

static void record_damage(struct lt_crcs *crcs, const struct lt_error *why)
{
	struct lt_error *copy = malloc(sizeof(*copy)), *none = NULL;

	if (copy)
		*copy = *why;
	if (!atomic_compare_exchange_strong(&crcs->damage, &none, copy))
		free(copy);
}

struct check {
	struct lt_crcs *crcs;
	const size_t *numbers; /* of the members that are scanned */
	const atomic_bool *cancelled;
};

static int on_span(void *arg, const struct lt_span *span, int fault, struct lt_error *err)
{
	const struct check *check = arg;

	if (fault)
		return fault;
	if (span->last)
		check->crcs->passed[check->numbers[span->index]] = true;
	return *check->cancelled ? lt_fail(err, -ECANCELED, "cancelled") : 0;
}

int lt_crcs_check(struct lt_dataset *set, const atomic_bool *cancelled, struct lt_error *err)
{
	struct lt_crcs *crcs = &set->crcs;
	struct lt_tensor **tensors = calloc(crcs->count, sizeof(struct lt_tensor *));
	size_t *numbers = calloc(crcs->count, sizeof(*numbers)), count = 0;
	int ret = tensors && numbers ? 0 : lt_fail_nomem(err);

	for (size_t i = 0; !ret && i < crcs->count; i++) {
		tensors[count] = crcs->tensors[i];
		numbers[count] = i;
		count += !crcs->passed[i];
	}
	if (count)
		ret = lt_scan_all(tensors, count, set->ctx,
				  crcs->keep_cached ? LT_SCAN_KEEP_CACHED : 0, on_span,
				  &(struct check){ crcs, numbers, cancelled }, err);
	if (ret == -EBADMSG)
		record_damage(crcs, err);
	free(tensors);
	free(numbers);
	return ret;
}
