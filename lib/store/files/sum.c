// SPDX-License-Identifier: MIT
/* Writing checksum files. */
#include <lazytensor/file.h>
#include <stdlib.h>
#include <sys/file.h>

#include "base/error.h"
#include "io/codec/ltz.h"
#include "io/sums/summed.h"
#include "io/local/write/workdir.h"
#include "store/files/visitor.h"

struct summing {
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

/* Its checksums would cover rows that it may yet drop. */
static int check_no_appender(struct lt_disk *disk, struct lt_error *err)
{
	int ret = lt_disk_acquire(disk, err);

	if (ret)
		return ret;
	if (flock(disk->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		ret = lt_fail(err, -EBUSY, "an appender has the file open");
	flock(disk->fd, LOCK_UN);
	lt_disk_release(disk);
	return ret;
}

/* Summing a folder again is routine, and must not wipe out the evidence of damage in it. */
static int check_old_sums(struct lt_survey *s, const char *path, bool headerless, bool parse,
			  struct lt_error *err)
{
	struct lt_opener opener = { .ctx = s->opts.context, .headerless = headerless };
	uint64_t half = (s->goal - s->progress.bytes_done) / 2;
	struct lt_summed *summed;
	struct lt_table table = { 0 };
	struct lt_source *file;
	int ret = lt_source_open(&file, opener, path, err);

	if (ret)
		return ret;
	summed = lt_source_find_summed(file);
	/* So that it is judged as it would be for a load. */
	if (parse)
		ret = lt_catalog_source(&table, file, err);
	s->goal -= half; /* as a second pass follows */
	if (!ret && summed)
		ret = lt_survey_read(s, &summed->source, lt_take_nothing, NULL, err);
	s->goal += half;
	lt_table_destroy(&table);
	lt_source_unref(file);
	return ret;
}

/* The stage is held throughout, so that no save comes between the file and its checksums. */
static int write_sums(struct lt_survey *s, struct lt_source *base, uint64_t *written,
		      struct lt_error *err)
{
	struct summing summing = { 0 };
	struct lt_stage stage = { .waiting = { lt_survey_idle, s } };
	int ret = lt_stage_open(&stage, s->opts.context, base->name, err);

	if (!ret && lt_source_replaced(base))
		ret = lt_fail(err, -ESTALE, "the file has just been replaced; sum it again");
	if (!ret && !(ret = check_no_appender(lt_source_disk(base), err)) &&
	    !(ret = lt_sums_resize(&summing.sums, base->size, err)) &&
	    !(ret = lt_survey_read(s, base, add_piece, &summing, err)) &&
	    !(ret = lt_stage_offer_sums(&stage, &summing.sums, err)))
		ret = lt_stage_settle_sums(&stage, err);
	if (!ret)
		*written = lt_sums_seal(&summing.sums).len;
	lt_stage_close(&stage);
	lt_sums_destroy(&summing.sums);
	return ret ? lt_fail_in(err, ret, "%s" LT_SUMS_ENDING, base->name) : 0;
}

static bool is_index(const struct lt_table *table, const struct lt_source *file)
{
	return table->file_count > 1 && lt_path_matches("*.@(json|idx)", file->name, 0);
}

/* Whether it can be parsed with no other file. */
static bool stands_alone(const struct lt_table *table, const struct lt_source *file)
{
	return table->format && strcmp(table->format, "megatron") != 0 && !is_index(table, file);
}

/* A file that is summed alone is accepted over its checksum file, but not over those within it. */
static int check_first(struct lt_survey *s, const struct lt_table *table, struct lt_source *file,
		       struct lt_error *err)
{
	uint64_t goal = s->goal;
	int ret = lt_survey_check_archive(s, table, file, false, err);

	if (ret >= 0 && file->checked_at_end) {
		s->goal = s->progress.bytes_done;
		ret = lt_survey_read(s, file, lt_take_nothing, NULL, err);
		s->goal = goal;
	}
	if (ret < 0 || s->alone || !lt_disk_has_sums(lt_source_disk(lt_source_base(file))))
		return ret < 0 ? ret : 0;
	return check_old_sums(s, file->name, !stands_alone(table, file) && !is_index(table, file),
			      stands_alone(table, file), err);
}

static void sum_file(struct lt_survey *s, const struct lt_table *table, struct lt_source *file)
{
	struct lt_source *base = lt_source_base(file);
	struct lt_report report = { .path = file->name,
				    .checksums = "ltsum",
				    .bytes_read = base->size };
	struct lt_error why;

	if (lt_source_is_ltz(file))
		report.checksums = file->guard;
	else if (check_first(s, table, file, &why) ||
		 write_sums(s, base, &report.bytes_written, &why))
		report.error = &why;
	if (report.error)
		lt_survey_fault(s, file->name, report.tensor, &why);
	else
		lt_survey_report(s, report);
}

int lt_file_sum(const char *path, const struct lt_store_opts *opts, struct lt_error *err)
{
	struct lt_survey s;
	int ret = lt_survey_init(&s, opts, LT_STORE_KEEP_CACHED, err);

	s.opener.unchecked = true;
	return ret ? ret : lt_survey_run(&s, path, sum_file, err);
}
