// SPDX-License-Identifier: MIT
/* Finding a Megatron index from the other names that its dataset goes by. */
#include <stdio.h>
#include <stdlib.h>

#include "catalog/catalog.h"
#include "format/format.h"
#include "io/disk.h"

struct lt_disk *lt_catalog_pair(struct lt_context *ctx, struct lt_str prefix)
{
	char *path, buf[LT_HEAD_MAX];
	struct lt_disk *disk;
	struct lt_str head;
	int ret;

	if (asprintf(&path, "%.*s.idx", (int)prefix.len, prefix.data) < 0)
		return NULL;
	ret = lt_disk_open(&disk, ctx, path, NULL);
	free(path);
	if (ret)
		return NULL;
	if (!lt_format_head(&head, buf, &disk->source, NULL) && lt_format_megatron.recognise(head))
		return disk;
	lt_source_unref(&disk->source);
	return NULL;
}
