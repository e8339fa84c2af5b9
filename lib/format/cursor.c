// SPDX-License-Identifier: MIT
/* A cursor reads through one window of the source, which only moves forward. */
#include "format/cursor.h"

#include <stdlib.h>

#include "io/cache.h"
#include "io/header.h"

void lt_cursor_open(struct lt_cursor *c, struct lt_source *source, uint64_t start, uint64_t end,
		    const char *what, uint64_t limit, struct lt_error *err)
{
	*c = (struct lt_cursor){
		.reader.source = source,
		.what = what,
		.at = start,
		.end = end,
		.start = start,
		.limit = limit,
		.step = LT_CURSOR_WINDOW,
		.err = err,
		.window = malloc(LT_CURSOR_WINDOW),
	};
	if (!c->window)
		c->ret = lt_fail_nomem(err);
}

int lt_cursor_close(struct lt_cursor *c)
{
	lt_reader_close(&c->reader);
	free(c->window);
	return c->ret;
}

bool lt_cursor_has(struct lt_cursor *c, uint64_t count, uint64_t size)
{
	uint64_t reach;

	if (!lt_mul_fits(&reach, count, size) || !lt_add_fits(&reach, reach, c->at))
		lt_cursor_fail(c, -EBADMSG, "corrupt: %s has a count of %" PRIu64, c->what, count);
	else if (reach > c->end)
		lt_cursor_fail(c, -EBADMSG,
			       "truncated or corrupt: %s needs at least %" PRIu64
			       " bytes, and there are %" PRIu64,
			       c->what, reach - c->start, c->end - c->start);
	else if (reach - c->start > c->limit)
		lt_cursor_fail(c, -E2BIG, "%s is over the limit of %" PRIu64 " bytes", c->what,
			       c->limit);
	return !c->ret;
}

bool lt_cursor_admit(struct lt_cursor *c, uint64_t count, uint64_t size)
{
	if (lt_cursor_has(c, count, size))
		c->ret = lt_header_admit(c->reader.source, c->at, count * size, c->limit, c->what,
					 c->err);
	return !c->ret;
}

/* Windows end where blocks of checksums do, so damage to a later block is not the header's. */
static void fill(struct lt_cursor *c)
{
	lt_cache_sequential(c->reader.source, c->start, c->at, c->end);
	c->filled = lt_min(lt_round_up(c->at + 1, c->step), c->end);
	c->ret = lt_reader_read(&c->reader, c->window + c->at % LT_CURSOR_WINDOW, c->filled - c->at,
				c->at, c->err);
}

void lt_cursor_read(struct lt_cursor *c, void *out, size_t len)
{
	char *to = out;

	lt_cursor_has(c, len, 1);
	while (len && !c->ret) {
		size_t part;

		if (c->at >= c->filled) {
			fill(c);
			continue;
		}
		part = lt_min(len, c->filled - c->at);
		to = mempcpy(to, c->window + c->at % LT_CURSOR_WINDOW, part);
		c->at += part;
		len -= part;
	}
	if (len)
		memset(to, 0, len);
}

void lt_cursor_skip(struct lt_cursor *c, uint64_t len)
{
	if (lt_cursor_has(c, len, 1))
		c->at += len;
}

uint64_t lt_cursor_number(struct lt_cursor *c, unsigned int size)
{
	uint64_t n = 0;

	/* A pickle is millions of these, nearly all of which lie well within the window. */
	if (!c->ret && c->at + sizeof(n) <= c->filled && c->filled - c->start <= c->limit) {
		memcpy(&n, c->window + c->at % LT_CURSOR_WINDOW, sizeof(n));
		c->at += size;
		return c->big_endian ? be64toh(n) >> (64 - 8 * size) :
				       le64toh(n) & UINT64_MAX >> (64 - 8 * size);
	}
	lt_cursor_read(c, &n, size);
	return c->big_endian ? be64toh(n) >> (64 - 8 * size) : le64toh(n);
}

void *lt_cursor_alloc(struct lt_cursor *c, struct lt_table *table, size_t size)
{
	void *memory = c->ret ? NULL : lt_table_alloc(table, size);

	if (!memory && !c->ret)
		c->ret = lt_fail_nomem(c->err);
	return memory;
}

struct lt_str lt_cursor_text(struct lt_cursor *c, struct lt_table *table, uint64_t len)
{
	char *text = lt_cursor_admit(c, len, 1) ? lt_cursor_alloc(c, table, len + 1) : NULL;

	if (!text)
		return lt_cstr("");
	lt_cursor_read(c, text, len);
	text[len] = '\0';
	return (struct lt_str){ text, len };
}
