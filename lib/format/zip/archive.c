// SPDX-License-Identifier: MIT
/* Telling apart the formats that are ZIP archives. */
#include "format/format.h"
#include "format/torch/torch.h"
#include "format/zip/bundle.h"

/* With no directory, the members at the front can still tell how much is missing. */
static int add_least_size(struct lt_source *source, int ret, struct lt_error *err)
{
	uint64_t blank, least = lt_zip_least_size(source, &blank);

	if (blank)
		least = lt_max(least, lt_torch_least_size(source, blank));
	if (!err || least <= source->size)
		return ret;
	return lt_fail(err, ret, "%s; its members need at least %" PRIu64, err->message, least);
}

static int archive_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct lt_zip zip;
	int ret = lt_zip_open(&zip, source, err);

	if (ret)
		return zip.cut_off ? add_least_size(source, ret, err) : ret;
	ret = lt_table_remark_tail(table, source, zip.end, err);
	if (!ret)
		ret = lt_torch_parse_zip(table, &zip, err);
	if (!ret)
		ret = lt_bundle_parse(table, &zip, err);
	else
		table->format = lt_format_torch.name;
	lt_zip_close(&zip);
	return ret < 0 ? ret : 0;
}

const struct lt_format lt_format_archive = { "npz", lt_zip_recognise, archive_parse };
