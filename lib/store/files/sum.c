// SPDX-License-Identifier: MIT
/* Writing checksum files. */

#include "base/error.h"
#include "io/codec/ltz.h"
#include "io/in-place.h"
#include "io/sums/summed.h"
#include "store/files/visitor.h"

struct summing {
	struct lt_visitor *visitor;
	struct lt_source *file;
	struct lt_sums sums;
	uint64_t done;
};

static int add_piece(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct summing *s = arg;

	lt_sums_fill(&s->sums, data, len, s->done);
	s->done += len;
	return 0;
}

static bool is_index(const struct lt_table *table, const struct lt_source *file)
{
	return lt_is_dcp_metadata(table, file) ||
	       (table->file_count > 1 && lt_path_matches("*.@(json|idx)", file->name, 0));
}

/* Or a Megatron index, which is not parsed without its tokens either. */
static bool is_bare_data(const struct lt_table *owner, const struct lt_source *file)
{
	if (!strcmp(owner->format, "onnx") || owner->format == lt_dcp_format)
		return file != owner->files[0];
	return !strcmp(owner->format, "megatron");
}

/* Summing a folder again is routine, and must not wipe out the evidence of damage in it. */
static int check_old_sums(struct lt_visitor *v, const struct lt_table *owner,
			  const struct lt_source *unchecked, struct lt_error *err)
{
	bool has_header = owner->format && !is_bare_data(owner, unchecked);
	bool index = is_index(owner, unchecked);
	struct lt_opener opener = { .ctx = v->opts.context, .headerless = !has_header && !index };
	uint64_t half = (v->goal - v->progress.bytes_done) / 2;
	struct lt_summed *summed;
	struct lt_table table = { 0 };
	struct lt_source *file;
	int ret = lt_source_open(&file, opener, unchecked->name, err);

	if (ret)
		return ret;
	summed = lt_source_find_summed(file);
	/* So that it is judged as it would be for a load. An index needs other files to be parsed.
	 */
	if (has_header && !index)
		ret = lt_catalog_source(&table, file, err);
	v->goal -= half; /* as a second pass follows */
	if (!ret && summed)
		ret = lt_visitor_read(v, &summed->source, NULL, NULL, err);
	v->goal += half;
	lt_table_destroy(&table);
	lt_source_unref(file);
	return ret;
}

static int fill_sums(void *arg, struct lt_error *err)
{
	struct summing *s = arg;
	int ret = lt_sums_resize(&s->sums, s->file->size, err);

	return ret ? ret : lt_visitor_read(s->visitor, s->file, add_piece, s, err);
}

static int write_sums(struct lt_visitor *v, struct lt_source *base, uint64_t *written,
		      struct lt_error *err)
{
	struct summing s = { .visitor = v, .file = base };
	struct lt_waiting waiting = { lt_visitor_idle, v };
	int ret = lt_sums_replace(base, &s.sums, waiting, fill_sums, &s, err);

	if (!ret)
		*written = lt_sums_seal(&s.sums).len;
	lt_sums_destroy(&s.sums);
	return ret ? lt_fail_in(err, ret, "%s" LT_SUMS_ENDING, base->name) : 0;
}

/* A file that is summed alone is accepted over its checksum file, but not over those within it. */
static int check_first(struct lt_visitor *v, const struct lt_table *table, struct lt_source *file,
		       struct lt_error *err)
{
	uint64_t goal = v->goal;
	int ret = lt_visitor_check_archive(v, table, file, false, err);

	if (ret >= 0 && file->checked_at_end) {
		v->goal = v->progress.bytes_done;
		ret = lt_visitor_read(v, file, NULL, NULL, err);
		v->goal = goal;
	}
	if (ret < 0 || v->alone || !lt_source_has_sums(lt_source_base(file)))
		return ret < 0 ? ret : 0;
	return check_old_sums(v, table, file, err);
}

static void sum_file(struct lt_visitor *v, const struct lt_table *table, struct lt_source *file)
{
	struct lt_source *base = lt_source_base(file);
	struct lt_report report = { .path = file->name,
				    .checksums = "ltsum",
				    .bytes_read = base->size };
	struct lt_error why;

	if (lt_source_is_ltz(file))
		report.checksums = file->checksum_kind;
	else if (check_first(v, table, file, &why) ||
		 write_sums(v, base, &report.bytes_written, &why))
		report.error = &why;
	if (report.error)
		lt_visitor_fault(v, file->name, report.tensor, &why);
	else
		lt_visitor_report(v, report);
}

int lt_file_sum(const char *path, const struct lt_store_opts *opts, struct lt_error *err)
{
	struct lt_visitor v;
	int ret = lt_visitor_init(&v, opts, LT_STORE_KEEP_CACHED, err);

	if (!ret)
		ret = lt_require_local(path, "a local file can be given checksums where it lies",
				       err);
	v.opener.unchecked = true;
	return ret ? ret : lt_visitor_run(&v, path, sum_file, err);
}
