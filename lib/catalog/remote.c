// SPDX-License-Identifier: MIT
/* The public calls that only URLs have a use for. */
#include "base/error.h"
#include "base/opts.h"
#include "catalog/call.h"
#include "format/table.h"
#include "io/remote/file.h"
#include "io/remote/measure.h"

int lt_paths_pin(char **out, const char *const *paths, size_t count,
		 const struct lt_file_opts *opts, struct lt_error *err)
{
	struct lt_listing pins = { 0 };
	struct lt_open_call call;
	size_t done = 0;
	int ret = lt_open_call_begin(&call, opts, err);

	if (ret)
		return ret;
	while (done < count &&
	       !(ret = lt_scheme_pin(&out[done], &pins, call.opts.context, paths[done], err)))
		done++;
	lt_open_call_end(&call);
	lt_listing_destroy(&pins);
	while (ret && done)
		free(out[--done]);
	return ret;
}

int lt_file_measure(struct lt_link_stats *out, const struct lt_file *file, struct lt_error *err)
{
	struct lt_link_stats stats = { .size = sizeof(stats) };
	const struct lt_table *table = file ? lt_file_table(file) : NULL;
	struct lt_source *largest = NULL;
	int ret;

	for (size_t i = 0; table && i < table->file_count; i++) {
		struct lt_source *part = lt_source_base(table->files[i]);

		if (lt_remote_target(part) && (!largest || part->size > largest->size))
			largest = part;
	}
	if (file && !largest)
		return lt_fail(err, -ENODATA, "no part of the file is remote");
	ret = lt_remote_measure(&stats, largest, err);
	return ret ? ret : lt_opts_return(out, &stats, sizeof(stats), err);
}
