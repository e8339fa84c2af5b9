// SPDX-License-Identifier: MIT
/* Finding the files of a survey, and reading their headers and values. */
#include "survey/survey.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "model/cast.h"
#include "model/model.h"
#include "term/output.h"
#include "util.h"

#define NUMPY "*.np[yz]?(.ltz|.zst)"
#define OTHER_TENSORS "*.@(safetensors|pt|pth|arrow)?(.ltz|.zst)"
/* Fewer files than this, in the formats that models have, are taken to be several models. */
#define SAMPLES_MIN 16
/* So many tensors are summarised in one call, which reads ahead. */
#define GROUP 256

struct reading {
	struct survey *survey;
	json_t *kinds, *names; /* their numbers */
	struct lt_tensor *tensors[GROUP];
	struct {
		size_t kind, occurrence;
	} places[GROUP];
	size_t count;
};

void add_finding(struct survey *s, size_t file, char *text)
{
	s->findings = grown(s->findings, s->finding_count, sizeof(*s->findings));
	s->findings[s->finding_count] = (struct finding){ file, s->finding_count, text };
	s->finding_count++;
}

/* The message's own mention of the file is left out, as the finding has that. */
static void add_failure(struct survey *s, size_t file, const struct lt_error *err)
{
	char *prefix = format("%s: ", s->paths[file]);
	size_t skip = strncmp(err->message, prefix, strlen(prefix)) ? 0 : strlen(prefix);

	add_finding(s, file, format("%s", err->message + skip));
	s->failures++;
	free(prefix);
}

/* Chan's way to join two means and their sums of squared differences. */
static void add_values(struct kind *k, const struct lt_stats *stats)
{
	uint64_t finite = stats->count - stats->nan - stats->inf;
	double share, delta = stats->mean - k->mean;

	k->nan += stats->nan;
	k->inf += stats->inf;
	if (!finite)
		return;
	share = (double)finite / (double)(k->finite + finite);
	k->min = k->finite ? fmin(k->min, stats->min) : stats->min;
	k->max = k->finite ? fmax(k->max, stats->max) : stats->max;
	k->squares += stats->std * stats->std * (double)finite +
		      (k->finite ? delta * delta * (double)k->finite * share : 0);
	k->mean += delta * share;
	k->finite += finite;
}

static int take_stats(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
		      void *arg)
{
	struct reading *r = arg;
	struct survey *s = r->survey;
	struct kind *k = &s->kinds[r->places[index].kind];
	struct occurrence *o = &k->occurrences[r->places[index].occurrence];

	if (failure) {
		add_failure(s, o->file, failure);
		return 0;
	}
	add_values(k, stats);
	o->all_zeros = stats->count > 1 && stats->zeros == stats->count;
	s->nonfinite += stats->nan || stats->inf;
	if (stats->nan)
		add_finding(s, o->file, format("'%s' has %" PRIu64 " NaN", k->name, stats->nan));
	if (stats->inf)
		add_finding(s, o->file, format("'%s' has %" PRIu64 " Inf", k->name, stats->inf));
	return 0;
}

static void read_values(struct reading *r)
{
	const struct args *args = r->survey->args;
	struct lt_stats_opts opts = {
		.size = sizeof(opts),
		.context = args->context,
		.flags = (args->keep_cached ? LT_STATS_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_STATS_NO_VERIFY : 0),
	};
	struct lt_error err;

	if (r->count)
		check(lt_tensors_stats(r->tensors, r->count, take_stats, r, &opts, &err), &err);
	while (r->count)
		lt_tensor_unref(r->tensors[--r->count]);
}

/* Numbers the keys in the order that they first come in. */
static size_t number_of(json_t *numbers, const char *key)
{
	size_t count = json_object_size(numbers);
	const json_t *known = json_object_get(numbers, key);

	if (known)
		return (size_t)json_integer_value(known);
	set_json(numbers, key, json_integer((json_int_t)count));
	return count;
}

static struct kind *kind_of(struct reading *r, struct lt_tensor *t)
{
	struct survey *s = r->survey;
	char *name = escaped(lt_tensor_name(t));
	char *key = format("%d %" PRIu32 " %s", lt_tensor_dtype(t), lt_tensor_rank(t), name);
	size_t number = number_of(r->kinds, key);

	free(key);
	if (number < s->kind_count) {
		free(name);
		return &s->kinds[number];
	}
	s->kinds = grown(s->kinds, s->kind_count++, sizeof(*s->kinds));
	s->kinds[number] = (struct kind){ .name = name,
					  .first = lt_tensor_ref(t),
					  .name_number = number_of(r->names, name) };
	s->name_count = json_object_size(r->names);
	return &s->kinds[number];
}

static void add_tensor(struct reading *r, size_t file, struct lt_tensor *t)
{
	struct kind *k = kind_of(r, t);
	uint32_t rank = lt_tensor_rank(t);

	k->occurrences = grown(k->occurrences, k->count, sizeof(*k->occurrences));
	k->shapes = grown(k->shapes, k->count, (rank + !rank) * sizeof(*k->shapes));
	for (uint32_t d = 0; d < rank; d++)
		k->shapes[k->count * rank + d] = lt_tensor_shape(t)[d];
	k->occurrences[k->count++] = (struct occurrence){ .file = file };
	k->nbytes += lt_tensor_nbytes(t);
	if (!r->survey->reads_values || !(is_real(lt_tensor_dtype(t)) || is_quantised(t)))
		return;
	r->places[r->count].kind = (size_t)(k - r->survey->kinds);
	r->places[r->count].occurrence = k->count - 1;
	r->tensors[r->count++] = lt_tensor_ref(t);
	if (r->count == GROUP)
		read_values(r);
}

static void add_file(struct reading *r, size_t file)
{
	struct survey *s = r->survey;
	struct lt_file_opts opts = file_opts(s->args);
	struct model model = { .args = s->args };
	struct lt_error err;
	struct lt_tensor *t;

	if (lt_file_open(&model.file, s->paths[file], &opts, &err)) {
		add_failure(s, file, &err);
		return;
	}
	s->opened[file] = true;
	s->opened_count++;
	for (size_t i = 0; i < lt_file_count(model.file); i++) {
		if (!model_picks(&model, i))
			continue;
		if (lt_file_tensor_at(&t, model.file, i, &err)) {
			add_failure(s, file, &err);
			continue;
		}
		add_tensor(r, file, t);
		lt_tensor_unref(t);
	}
	lt_file_unref(model.file);
}

static void read_files(struct survey *s)
{
	struct reading r = { .survey = s,
			     .kinds = must(json_object()),
			     .names = must(json_object()) };

	s->opened = new_array(s->count, sizeof(*s->opened));
	for (size_t i = 0; i < s->count; i++)
		add_file(&r, i);
	read_values(&r);
	json_decref(r.kinds);
	json_decref(r.names);
}

/* Keeps a folder's tensor files, if they are samples and not models; or else none. */
static void keep_samples(struct survey *s)
{
	size_t kept = 0, others = 0;
	bool is_model = false;

	for (size_t i = 0; i < s->count; i++) {
		bool is_other = !fnmatch(OTHER_TENSORS, s->paths[i], FNM_EXTMATCH | FNM_CASEFOLD);

		is_model |= !fnmatch("*/@(config|model_index).json", s->paths[i], FNM_EXTMATCH);
		others += is_other;
		if (is_other || !fnmatch(NUMPY, s->paths[i], FNM_EXTMATCH | FNM_CASEFOLD))
			s->paths[kept++] = s->paths[i];
	}
	s->count = others && (is_model || kept < SAMPLES_MIN) ? 0 : kept;
}

/* Returns the pattern for all that is in a folder, for free(). */
static char *contents_of(const char *folder)
{
	char *pattern = new_array(3 * strlen(folder) + 2, 1), *end = pattern;

	for (const char *c = folder; *c; c++)
		end += sprintf(end, strchr("*?[", *c) ? "[%c]" : "%c", *c);
	sprintf(end, end > pattern && end[-1] == '/' ? "*" : "/*");
	return pattern;
}

/* Only what the library refuses to open as one model can be a survey. */
static void find_paths(struct survey *s)
{
	const char *path = s->args->path;
	struct lt_file_opts opts = file_opts(s->args);
	bool is_pattern = strpbrk(path, "*?[") && access(path, F_OK) &&
			  fnmatch("http?(s)://*", path, FNM_EXTMATCH | FNM_CASEFOLD);
	char *pattern = contents_of(path);
	struct lt_file *file = NULL;
	struct lt_error err;

	if (is_pattern && lt_file_open(&file, path, &opts, NULL) == -ENOENT) {
		int ret = lt_paths_match(&s->paths, &s->count, path, &opts, &err);

		check(ret == -EINVAL ? ret : 0, &err);
	} else if (!is_pattern && !has_scheme(path) &&
		   !lt_paths_match(&s->paths, &s->count, pattern, &opts, NULL)) {
		keep_samples(s);
		if (s->count && lt_file_open(&file, path, &opts, NULL) != -EINVAL)
			s->count = 0;
	}
	lt_file_unref(file);
	free(pattern);
}

static void survey_free(struct survey *s)
{
	for (struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++) {
		lt_tensor_unref(k->first);
		free(k->name);
		free(k->occurrences);
		free(k->shapes);
		free(k->lowest);
		free(k->highest);
	}
	for (size_t i = 0; i < s->finding_count; i++)
		free(s->findings[i].text);
	free(s->findings);
	free(s->kinds);
	free(s->opened);
	free(s->paths);
}

/* stats --check must not pass what it has not looked at. */
static int conclude(const struct survey *s)
{
	bool checks = s->args->check, unseen = false;

	for (size_t i = 0; i < s->kind_count; i++)
		unseen |= lt_dtype_kind(lt_tensor_dtype(s->kinds[i].first)) == LT_KIND_COMPLEX;
	fflush(stdout);
	if (s->failures && (s->reads_values || !s->kind_count))
		warn_at(s->args->path, "not all of it could be read");
	else if (checks && s->nonfinite)
		warn_at(s->args->path, "NaN or infinity in %zu tensor%s", s->nonfinite,
			plural(s->nonfinite));
	else if (checks && unseen)
		warn_at(s->args->path, "complex numbers are checked only one file at a time");
	else if (s->args->only.count && !s->kind_count)
		warn_at(s->args->path, "no tensor matches --only");
	else
		return 0;
	return EXIT_REFUSED;
}

int survey_samples(const struct args *args, bool reads_values)
{
	struct survey s = { .args = args, .reads_values = reads_values };
	int status = -1;

	find_paths(&s);
	if (s.count) {
		read_files(&s);
		judge_survey(&s);
		print_survey(&s);
		status = conclude(&s);
	}
	survey_free(&s);
	return status;
}
