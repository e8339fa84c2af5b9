// SPDX-License-Identifier: MIT
/* Tapes. */
#include "format/cursor.h"

#include <stdlib.h>

#include "io/header.h"

void lt_tape_open(struct lt_tape *t, struct lt_source *source, uint64_t start, uint64_t end,
		  const char *what, uint64_t limit, struct lt_error *err)
{
	*t = (struct lt_tape){
		.reader.source = source,
		.what = what,
		.at = start,
		.end = end,
		.start = start,
		.limit = limit,
		.err = err,
		.window = malloc(LT_TAPE_WINDOW),
	};
	if (!t->window)
		t->ret = lt_fail_nomem(err);
}

int lt_tape_close(struct lt_tape *t)
{
	lt_reader_close(&t->reader);
	free(t->window);
	return t->ret;
}

bool lt_tape_has(struct lt_tape *t, uint64_t count, uint64_t size)
{
	uint64_t reach;

	if (!lt_mul_fits(&reach, count, size) || !lt_add_fits(&reach, reach, t->at))
		lt_tape_fail(t, -EBADMSG, "corrupt: %s has a count of %" PRIu64, t->what, count);
	else if (reach > t->end)
		lt_tape_fail(t, -EBADMSG,
			     "truncated or corrupt: %s needs at least %" PRIu64
			     " bytes, and there are %" PRIu64,
			     t->what, reach - t->start, t->end - t->start);
	else if (reach - t->start > t->limit)
		lt_tape_fail(t, -E2BIG, "%s is over the limit of %" PRIu64 " bytes", t->what,
			     t->limit);
	return !t->ret;
}

bool lt_tape_backs(struct lt_tape *t, uint64_t count, uint64_t size)
{
	if (lt_tape_has(t, count, size))
		t->ret = lt_header_admit(t->reader.source, t->at, count * size, t->limit, t->what,
					 t->err);
	return !t->ret;
}

/* Windows end where blocks of checksums do, so damage to a later block is not the header's. */
static void fill(struct lt_tape *t)
{
	t->filled = lt_min(lt_round_up(t->at + 1, LT_TAPE_WINDOW), t->end);
	t->ret = lt_reader_read(&t->reader, t->window + t->at % LT_TAPE_WINDOW, t->filled - t->at,
				t->at, t->err);
}

void lt_tape_read(struct lt_tape *t, void *out, size_t len)
{
	char *to = out;

	lt_tape_has(t, len, 1);
	while (len && !t->ret) {
		size_t part;

		if (t->at >= t->filled) {
			fill(t);
			continue;
		}
		part = lt_min(len, t->filled - t->at);
		to = mempcpy(to, t->window + t->at % LT_TAPE_WINDOW, part);
		t->at += part;
		len -= part;
	}
	if (len)
		memset(to, 0, len);
}

void lt_tape_skip(struct lt_tape *t, uint64_t len)
{
	if (lt_tape_has(t, len, 1))
		t->at += len;
}

uint64_t lt_tape_number(struct lt_tape *t, unsigned int size)
{
	uint64_t n = 0;

	lt_tape_read(t, &n, size);
	return t->big_endian ? be64toh(n) >> (64 - 8 * size) : le64toh(n);
}

void *lt_tape_alloc(struct lt_tape *t, struct lt_table *table, size_t size)
{
	void *memory = t->ret ? NULL : lt_table_alloc(table, size);

	if (!memory && !t->ret)
		t->ret = lt_fail_nomem(t->err);
	return memory;
}

struct lt_str lt_tape_text(struct lt_tape *t, struct lt_table *table, uint64_t len)
{
	char *text = lt_tape_backs(t, len, 1) ? lt_tape_alloc(t, table, len + 1) : NULL;

	if (!text)
		return lt_cstr("");
	lt_tape_read(t, text, len);
	text[len] = '\0';
	return (struct lt_str){ text, len };
}
