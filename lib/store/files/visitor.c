// SPDX-License-Identifier: MIT
/* Surveys. */
#include "store/files/visitor.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/opts.h"
#include "io/local/write/workdir.h"
#include "io/walk.h"

bool lt_is_folder(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISDIR(st.st_mode);
}

int lt_survey_init(struct lt_survey *s, const struct lt_store_opts *user, uint64_t known_flags,
		   struct lt_error *err)
{
	int ret = lt_opts_copy(&s->opts, sizeof(s->opts), user, err);

	s->opts.context = lt_context_or_default(s->opts.context);
	s->opener = (struct lt_opener){ .ctx = s->opts.context,
					.unchecked = s->opts.flags & LT_STORE_NO_VERIFY };
	s->first.code = 0;
	s->alone = s->stopped = false;
	s->progress = (struct lt_progress){ .size = sizeof(s->progress) };
	s->goal = 0;
	if (!ret && s->opts.raw_offset && !s->opts.raw)
		return lt_fail(err, -EINVAL, "raw_offset needs a raw layout");
	return ret ? ret : lt_flags_check(s->opts.flags, known_flags, err);
}

void lt_survey_report(struct lt_survey *s, struct lt_report report)
{
	report.size = sizeof(report);
	if (s->opts.report && !s->stopped)
		s->stopped = s->opts.report(&report, s->opts.report_arg);
}

int lt_survey_go_on(const struct lt_survey *s, struct lt_error *err)
{
	return s->stopped ? lt_fail(err, -ECANCELED, "stopped by the caller") : 0;
}

static int add_size(void *total, const struct lt_found *found, struct lt_error *err)
{
	if (!found->fault && S_ISREG(found->st.st_mode))
		*(uint64_t *)total += (uint64_t)found->st.st_size;
	return 0;
}

int lt_survey_measure(struct lt_survey *s, const char *folder, struct lt_error *err)
{
	return s->opts.progress ? lt_walk(folder, add_size, &s->progress.bytes_total, err) : 0;
}

void lt_survey_enter(struct lt_survey *s, uint64_t nbytes)
{
	s->progress.bytes_done = s->goal;
	s->goal += nbytes;
	s->progress.bytes_total = lt_max(s->progress.bytes_total, s->goal);
}

/* A compressed file gives more bytes than it has, so they count as a share of the way. */
int lt_survey_advance(struct lt_survey *s, uint64_t nbytes, uint64_t left, struct lt_error *err)
{
	uint64_t way = s->goal - s->progress.bytes_done;

	s->progress.bytes_done +=
		nbytes < left ? (uint64_t)((unsigned __int128)way * nbytes / left) : way;
	if (s->opts.progress && !s->stopped)
		s->stopped = s->opts.progress(&s->progress, s->opts.progress_arg);
	return lt_survey_go_on(s, err);
}

int lt_survey_idle(void *survey, struct lt_error *err)
{
	return lt_survey_advance(survey, 0, 1, err);
}

void lt_survey_fault(struct lt_survey *s, const char *path, struct lt_str tensor,
		     const struct lt_error *why)
{
	struct lt_error named;

	/* What fails for lack of memory seldom knows which file it is for. */
	if (why->code == -ENOMEM && !strstr(why->message, path)) {
		lt_error_set(&named, why->code, "%s: %s", path, why->message);
		why = &named;
	}
	if (!s->first.code)
		s->first = *why;
	lt_survey_report(s, (struct lt_report){ .path = path, .error = why, .tensor = tensor });
}

static bool named(const char *path, const char *pattern)
{
	return lt_path_matches(pattern, lt_path_name(path), FNM_CASEFOLD);
}

int lt_survey_open(struct lt_survey *s, struct lt_table *table, const char *path,
		   struct lt_error *err)
{
	bool ours =
		named(path, "*.@(np[yz]|gguf|safetensors|safetensors?(.ltz).index*.json)?(.zst)") ||
		named(path, "*.ltz");
	bool likely = ours || named(path, "*.index*.json") || named(path, "*.@(bin|idx)?(.zst)");
	int ret;

	/* Text that is no index need not be valid JSON, nor an unrelated archive whole. */
	if (named(path, "*" LT_SUMS_ENDING) ||
	    (named(path, "*.@(json*|txt|md|ipynb|zip|tar.zst)") && !likely))
		return 0;
	ret = lt_catalog_path(table, s->opener, path, err);
	if (!ret)
		return 1;
	lt_table_destroy(table);
	if (ret != -ENOEXEC && ret != -ENOTSUP)
		return ret;
	/* Such a name can also be a pickled module's, which is no fault of the folder. */
	if (ret == -ENOEXEC && named(path, LT_TORCH_WEIGHTS))
		return ret;
	/* An .ltz may hold a headerless file, which opening it as that will show. */
	if (named(path, "*.ltz") && !named(path, "*.@(np[yz]|gguf|safetensors).ltz"))
		return 0;
	return ours ? ret : 0;
}

struct lt_source *lt_survey_file(const struct lt_table *table, const char *path)
{
	for (size_t i = 0; i < table->file_count; i++)
		if (!strcmp(table->files[i]->name, path))
			return table->files[i];
	return NULL;
}

bool lt_entry_is_in(const struct lt_entry *entry, struct lt_source *file)
{
	return entry->dtype && lt_source_base(entry->storage->source) == lt_source_base(file);
}

bool lt_is_staged(const struct lt_source *file)
{
	return !fnmatch("*" LT_STAGE_ENDING "/[ab]/*", file->name, 0);
}

struct tour {
	struct lt_survey *survey;
	lt_visit_fn *visit;
	size_t found;
};

static int is_stage(const struct dirent *entry)
{
	return lt_str_ends(lt_cstr(entry->d_name), LT_STAGE_ENDING);
}

/* A checksum file is the only trace of a lost file. A save also leaves them briefly. */
static int check_not_orphaned(const char *sums, struct lt_error *err)
{
	const char *path = LT_PATH("%.*s", (int)(strlen(sums) - strlen(LT_SUMS_ENDING)), sums);
	struct lt_str folder = lt_path_folder(path);
	struct dirent **stages = NULL;
	int count;

	if (!access(path, F_OK) || !access(LT_PATH("%s" LT_PACKED_ENDING, path), F_OK) ||
	    !access(LT_PATH("%s" LT_ZSTD_ENDING, path), F_OK))
		return 0;
	count = scandir(LT_PATH("%.*s.", (int)folder.len, folder.data), &stages, is_stage, NULL);
	if (count < 0)
		return lt_fail_sys(err, lt_errno(), "%s: cannot list its folder", sums);
	for (int i = 0; i < count; i++)
		free(stages[i]);
	free(stages);
	return count > 0 ?
		       0 :
		       lt_fail(err, -ENOENT,
			       "%s: the file is missing; if it was removed on purpose, delete %s too",
			       path, sums);
}

/* Returns 1 if the file is one of ours, 0 if not, or an error. */
static int visit_file(struct tour *tour, const char *path, struct lt_error *err)
{
	struct lt_survey *s = tour->survey;
	struct lt_opener headerless = { s->opener.ctx, s->opener.unchecked, true };
	struct lt_table table = { 0 };
	struct lt_source *file;
	int ret = lt_survey_open(s, &table, path, err);

	/* The walk comes to the table's other files by itself, unless they are hidden from it. */
	for (size_t i = 0; i < table.file_count && !s->stopped; i++)
		if (!strcmp(table.files[i]->name, path) || lt_is_staged(table.files[i]))
			tour->visit(s, &table, table.files[i]);
	if (!ret && (named(path, "*.ltz") || !access(LT_SUMS_OF(path), F_OK)) &&
	    !(ret = lt_source_open(&file, headerless, path, err))) {
		tour->visit(s, &table, file);
		lt_source_unref(file);
		ret = 1;
	}
	lt_table_destroy(&table);
	return !ret && named(path, "*" LT_SUMS_ENDING) ? check_not_orphaned(path, err) : ret;
}

static int visit_found(void *arg, const struct lt_found *found, struct lt_error *err)
{
	struct tour *tour = arg;
	struct lt_error why;
	int ret = lt_survey_go_on(tour->survey, err);

	if (ret)
		return ret;
	if (found->fault) {
		ret = (why = *found->fault).code;
	} else if (S_ISREG(found->st.st_mode)) {
		lt_survey_enter(tour->survey, (uint64_t)found->st.st_size);
		ret = visit_file(tour, found->path, &why);
	}
	if (ret < 0)
		lt_survey_fault(tour->survey, found->path, (struct lt_str){ 0 }, &why);
	tour->found += !!ret;
	return 0;
}

static int tour_folder(struct lt_survey *s, const char *path, lt_visit_fn *visit,
		       struct lt_error *err)
{
	struct tour tour = { .survey = s, .visit = visit };
	struct lt_table table = { 0 };
	int ret = lt_survey_measure(s, path, err);

	if (!ret)
		ret = lt_walk(path, visit_found, &tour, err);
	if (!ret && !tour.found)
		return lt_fail(err, -ENOEXEC,
			       "%s: the folder holds no shard index and no tensor file", path);
	if (ret || s->first.code)
		return ret;
	/* Each file can be sound, and one of a set of shards still be missing. */
	ret = lt_catalog_path(&table, s->opener, path, err);
	lt_table_destroy(&table);
	return ret == -ENOENT || lt_is_mishap(ret) ? ret : 0;
}

int lt_survey_run(struct lt_survey *s, const char *path, lt_visit_fn *visit, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_error why;
	int ret;

	if (!s->opts.raw && lt_is_folder(path))
		ret = tour_folder(s, path, visit, &why);
	else
		ret = lt_catalog_open(&table, s->opener, path, s->opts.raw, s->opts.raw_offset,
				      &why);
	s->alone = table.file_count == 1;
	for (size_t i = 0; !ret && i < table.file_count; i++)
		s->progress.bytes_total += lt_source_base(table.files[i])->size;
	for (size_t i = 0; !ret && i < table.file_count && !(ret = lt_survey_go_on(s, &why)); i++) {
		lt_survey_enter(s, lt_source_base(table.files[i])->size);
		visit(s, &table, table.files[i]);
	}
	if (ret)
		lt_survey_fault(s, path, (struct lt_str){ 0 }, &why);
	lt_table_destroy(&table);
	if (s->first.code && err)
		*err = s->first;
	return s->first.code;
}

int lt_take_nothing(void *arg, const void *data, size_t len, struct lt_error *err)
{
	return 0;
}

struct lt_scan_opts lt_survey_scan_opts(const struct lt_survey *s)
{
	return (struct lt_scan_opts){
		.size = sizeof(struct lt_scan_opts),
		.context = s->opts.context,
		.flags = s->opts.flags & LT_STORE_KEEP_CACHED ? LT_SCAN_KEEP_CACHED : 0,
	};
}

struct pass {
	struct lt_survey *survey;
	uint64_t left;
	lt_take_fn *take;
	void *arg;
};

static int take_counted(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct pass *pass = arg;
	int ret = pass->take(pass->arg, data, len, err);

	if (!ret)
		ret = lt_survey_advance(pass->survey, len, pass->left, err);
	pass->left -= len;
	return ret;
}

int lt_survey_read(struct lt_survey *s, struct lt_source *source, lt_take_fn *take, void *arg,
		   struct lt_error *err)
{
	struct lt_layout layout = { .dtype = LT_U8,
				    .rank = 1,
				    .shape = &(int64_t){ (int64_t)source->size } };
	struct lt_scan_opts opts = lt_survey_scan_opts(s);
	struct pass pass = { s, source->size, take, arg };
	struct lt_supply supply = { 0 };
	struct lt_tensor *bytes;
	uint64_t done = 0;
	int ret;

	if (!source->size)
		return 0;
	ret = lt_tensor_describe(&bytes, &layout, (struct lt_naming){ 0 }, err);
	if (ret)
		return ret;
	bytes->storage = lt_storage_lazy(source);
	if (bytes->storage)
		bytes->storage->whole_file = true;
	ret = bytes->storage ? lt_supply_add(&supply, bytes, bytes, err) : lt_fail_nomem(err);
	if (!ret && !(ret = lt_supply_start(&supply, &opts, 0, err)))
		ret = lt_supply_next(&supply, &done, take_counted, &pass, err);
	lt_supply_destroy(&supply);
	lt_tensor_unref(bytes);
	return ret;
}
