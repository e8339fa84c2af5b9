// SPDX-License-Identifier: MIT
/* The process's anonymous memory, from /proc/self/maps. */
#include "dataset/address-space.h"

#include <stdio.h>
#include <stdlib.h>

#include "dataset/column.h"

/* A line starts "START-END PERMISSIONS OFFSET DEVICE INODE", and the last two are 0 for no file. */
static void add_line(struct lt_address_space *s, char *line)
{
	uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16), *grown;

	for (int i = 0; line && i < 2; i++)
		line = strchr(line + 1, ' ');
	if (!line || strncmp(line, " 00:00 0", 8) != 0)
		return;
	if (s->count && s->bounds[s->count - 1] == start) {
		s->bounds[s->count - 1] = end;
	} else if ((grown = lt_grow(s->bounds, s->count / 2, 2 * sizeof(*grown)))) {
		s->bounds = grown;
		s->bounds[s->count++] = start;
		s->bounds[s->count++] = end;
	}
}

static void read_maps(struct lt_address_space *s)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = NULL;
	size_t size = 0;

	s->known = true;
	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0)
		add_line(s, line);
	free(line);
	fclose(maps);
}

bool lt_address_may_be_mapped(struct lt_address_space *s, const void *data, uint64_t length)
{
	uint64_t start = (uintptr_t)data;
	size_t i;

	if (!s->known)
		read_maps(s);
	i = lt_starts_find(s->bounds, s->count, start) / 2 * 2;
	return !s->count || start < s->bounds[i] || start + length > s->bounds[i + 1];
}
