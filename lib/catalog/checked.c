// SPDX-License-Identifier: MIT
/* Headers as evidence of whether a file is damaged or replaced. */
#include "catalog/checked.h"

#include <stdlib.h>

#include "catalog/catalog.h"
#include "io/sums/summed.h"
#include "tensor/quirks.h"

static int list_extents(struct lt_extent **out, size_t *count, struct lt_source *file,
			struct lt_error *err)
{
	struct lt_table table = { 0 };
	int ret = lt_catalog_source(&table, file, err);

	*count = 0;
	if (!ret && !(*out = calloc(table.count + 1, sizeof(**out))))
		ret = lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < table.count; i++) {
		const struct lt_entry *e = &table.entries[i];
		enum lt_dtype dtype = e->quirks & LT_SWAPPED ? LT_DTYPE_NONE : e->dtype;

		if (e->dtype && e->nbytes && e->storage->source == file)
			(*out)[(*count)++] = (struct lt_extent){ e->offset, e->nbytes, dtype };
	}
	lt_table_destroy(&table);
	return ret;
}

void lt_checked_prepare(struct lt_source *source)
{
	struct lt_summed *summed = lt_source_summed(source);

	if (summed)
		summed->extents = list_extents;
}

int lt_checked_conclude(const struct lt_table *table, struct lt_source *source, int parsed,
			struct lt_error *err)
{
	struct lt_error size;

	if (!lt_source_is_file(source) || !lt_source_stale_sums(source))
		return parsed;
	if (!parsed && table->has_tail)
		return lt_fail_in(err, lt_fail_other_size(source, err), "%s", source->name);
	/* What the parser says stands, as it may be of a shard or of another kind of file. */
	if (parsed != -EBADMSG && parsed != -ENOEXEC)
		return parsed;
	if (source->facts.unused_sums.why == LT_SUMS_OTHER_CONTENT || table->file_count > 1)
		return parsed;
	lt_fail_other_size(source, &size);
	return lt_fail(err, size.code, "%s: %s (%s)", source->name, size.message,
		       err ? err->message : "");
}
