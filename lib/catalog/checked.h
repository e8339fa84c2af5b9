/* SPDX-License-Identifier: MIT */
/* What a file's header can tell about its checksum file. */
#ifndef LT_CATALOG_CHECKED_H
#define LT_CATALOG_CHECKED_H

#include "format/table.h"

/* Before @source is parsed: lets a mismatch be judged by where the tensors lie. */
void lt_checked_prepare(struct lt_source *source);
/*
 * After, with what that returned. A file of another size than its checksums cover has been replaced
 * only if it is whole and has nothing to spare. Messages name the file.
 */
int lt_checked_conclude(const struct lt_table *table, struct lt_source *source, int parsed,
			struct lt_error *err);

#endif
