// SPDX-License-Identifier: MIT
/* Counted pins. The kernel's locks do not nest, and neighbouring tensors share pages. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/pages.h"
#include "io/mapping.h"

/* NULL if this process has pinned nothing. */
static uint32_t *pin_counts(struct lt_mapping *map)
{
	if (map->pins_generation != lt_generation()) {
		free(map->pins);
		map->pins = NULL;
		map->pins_generation = lt_generation();
	}
	return map->pins;
}

void lt_mapping_each_unpinned(struct lt_mapping *map, const struct lt_pages *pages,
			      void (*fn)(struct lt_mapping *map, uint64_t start, uint64_t length))
{
	uint64_t page = lt_page_size(), end = pages->start + pages->length;
	const uint32_t *pins = pin_counts(map);

	for (uint64_t at = pages->start; at < end; at += page) {
		uint64_t run = at;

		while (at < end && !(pins && pins[at / page]))
			at += page;
		if (at > run)
			fn(map, run, at - run);
	}
}

static void unlock_run(struct lt_mapping *map, uint64_t start, uint64_t length)
{
	munlock(map->base + start, length);
}

static uint64_t locked_by_process(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	uint64_t bytes = 0;
	char line[128];

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmLck:", 6))
			bytes = strtoull(line + 6, NULL, 10) * KiB;
	fclose(status);
	return bytes;
}

/* @fresh is how many bytes of the range were not locked before. */
static int explain(struct lt_mapping *map, int code, uint64_t fresh, struct lt_error *err)
{
	uint64_t needed = locked_by_process() + fresh;
	int ret = lt_source_check(map->source, err);
	struct rlimit limit = { 0 };

	if (ret)
		return lt_fail_in(err, ret, "%s", lt_mapping_name(map));
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (needed <= limit.rlim_cur)
		return lt_fail(err, -ENOMEM, "%s: cannot pin %" PRIu64 " bytes: %s",
			       lt_mapping_name(map), fresh, lt_strerror(code));
	return lt_fail(err, -ENOMEM,
		       "%s: cannot pin %" PRIu64
		       " bytes: RLIMIT_MEMLOCK is %ju bytes and the process needs %" PRIu64
		       "; raise it with 'ulimit -l %" PRIu64 "'",
		       lt_mapping_name(map), fresh, (uintmax_t)limit.rlim_cur, needed,
		       needed / KiB);
}

static int pin_pages(struct lt_mapping *map, const struct lt_pages *pages, bool on_fault,
		     struct lt_error *err)
{
	uint64_t page = lt_page_size(), count = pages->length / page, fresh = 0;
	uint32_t *pins;
	int ret;

	if (!pin_counts(map))
		map->pins = calloc((map->lead + map->size) / page + 1, sizeof(*pins));
	if (!map->pins)
		return lt_fail_nomem_in(err, lt_mapping_name(map));
	pins = map->pins + pages->start / page;

	for (uint64_t i = 0; i < count; i++)
		fresh += pins[i] ? 0 : page;
	if (fresh &&
	    mlock2(map->base + pages->start, pages->length, on_fault ? MLOCK_ONFAULT : 0)) {
		ret = lt_errno();
		/* A failed mlock() can leave the range locked. */
		lt_mapping_each_unpinned(map, pages, unlock_run);
		return explain(map, ret, fresh, err);
	}
	for (uint64_t i = 0; i < count; i++)
		pins[i]++;
	return 0;
}

static int unpin_pages(struct lt_mapping *map, const struct lt_pages *pages, struct lt_error *err)
{
	uint64_t page = lt_page_size(), first = pages->start / page,
		 end = first + pages->length / page;
	uint32_t *pins = pin_counts(map);

	for (uint64_t i = first; i < end; i++)
		if (!pins || !pins[i])
			return lt_fail(err, -EINVAL,
				       "%s: the page at file offset %" PRIu64 " is not pinned",
				       lt_mapping_name(map), map->base_offset + i * page);
	for (uint64_t i = first; i < end; i++)
		pins[i]--;
	lt_mapping_each_unpinned(map, pages, unlock_run);
	return 0;
}

enum change { PIN, PIN_ON_FAULT, UNPIN };

static int change(struct lt_mapping *map, uint64_t offset, uint64_t length, enum change how,
		  struct lt_error *err)
{
	struct lt_pages pages;
	int ret = lt_mapping_pages(&pages, map, offset, length, err);

	if (ret || !pages.length)
		return ret;
	lt_lock(&map->lock);
	ret = how == UNPIN ? unpin_pages(map, &pages, err) :
			     pin_pages(map, &pages, how == PIN_ON_FAULT, err);
	lt_unlock(&map->lock);
	return ret;
}

int lt_mapping_pin(struct lt_mapping *map, uint64_t offset, uint64_t length, struct lt_error *err)
{
	return change(map, offset, length, PIN, err);
}

int lt_mapping_pin_on_fault(struct lt_mapping *map, uint64_t offset, uint64_t length,
			    struct lt_error *err)
{
	return change(map, offset, length, PIN_ON_FAULT, err);
}

int lt_mapping_unpin(struct lt_mapping *map, uint64_t offset, uint64_t length, struct lt_error *err)
{
	return change(map, offset, length, UNPIN, err);
}
