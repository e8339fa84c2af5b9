// SPDX-License-Identifier: MIT
/* Telling the odd files of a survey from those that only vary, as the lengths of clips do. */
#include <inttypes.h>

#include "survey/survey.h"
#include "util.h"

/* Whether @few files are exceptions to what @most others have. */
static bool is_rare(size_t few, size_t most)
{
	return few <= most / 10 || (few == 1 && most >= 3);
}

char *ranges_text(const int64_t *lowest, const int64_t *highest, uint32_t rank)
{
	char *text = new_array(rank, sizeof(", 9223372036854775807..9223372036854775807")),
	     *end = text;

	*end++ = '[';
	for (uint32_t d = 0; d < rank; d++) {
		end += sprintf(end, "%s%" PRId64, d ? ", " : "", lowest[d]);
		if (highest[d] != lowest[d])
			end += sprintf(end, "..%" PRId64, highest[d]);
	}
	sprintf(end, "]");
	return text;
}

/* The size that nearly all have along an axis, or -1. Boyer and Moore's vote finds the candidate.
 */
static int64_t usual_size(const struct kind *k, uint32_t rank, uint32_t axis)
{
	size_t lead = 0, count = 0;
	int64_t size = 0;

	for (size_t i = 0; i < k->count; i++) {
		size = lead ? size : k->shapes[i * rank + axis];
		lead = k->shapes[i * rank + axis] == size ? lead + 1 : lead - 1;
	}
	for (size_t i = 0; i < k->count; i++)
		count += k->shapes[i * rank + axis] == size;
	return is_rare(k->count - count, count) ? size : -1;
}

static void find_ranges(struct kind *k)
{
	uint32_t rank = lt_tensor_rank(k->first);

	k->lowest = new_array(rank, sizeof(*k->lowest));
	k->highest = new_array(rank, sizeof(*k->highest));
	for (uint32_t d = 0; d < rank; d++) {
		int64_t usual = usual_size(k, rank, d);

		k->lowest[d] = k->highest[d] = usual < 0 ? k->shapes[d] : usual;
		for (size_t i = 0; usual < 0 && i < k->count; i++) {
			int64_t size = k->shapes[i * rank + d];

			k->lowest[d] = size < k->lowest[d] ? size : k->lowest[d];
			k->highest[d] = size > k->highest[d] ? size : k->highest[d];
		}
	}
}

static bool is_in_ranges(const struct kind *k, const int64_t *shape, uint32_t rank)
{
	for (uint32_t d = 0; d < rank; d++)
		if (shape[d] < k->lowest[d] || shape[d] > k->highest[d])
			return false;
	return true;
}

/* @usual is the commonest kind of the name, or NULL if the name itself is rare. */
static void report_type(struct survey *s, const struct kind *k, size_t i, const struct kind *usual)
{
	uint32_t rank = lt_tensor_rank(k->first);
	const char *dtype = lt_dtype_name(lt_tensor_dtype(k->first));
	char *own = ranges_text(k->shapes + i * rank, k->shapes + i * rank, rank);
	char *theirs =
		usual ? ranges_text(usual->lowest, usual->highest, lt_tensor_rank(usual->first)) :
			NULL;

	add_finding(
		s, k->occurrences[i].file,
		usual ? format("'%s' is %s %s, and in most files %s %s", k->name, dtype, own,
			       lt_dtype_name(lt_tensor_dtype(usual->first)), theirs) :
			format("it has '%s', %s %s, which most files lack", k->name, dtype, own));
	free(own);
	free(theirs);
}

static void judge_kind(struct survey *s, struct kind *k, const struct kind *usual)
{
	uint32_t rank = lt_tensor_rank(k->first);
	size_t zeros = 0;

	k->odd = !usual || (k != usual && is_rare(k->count, usual->count));
	for (size_t i = 0; i < k->count; i++)
		zeros += k->occurrences[i].all_zeros;
	for (size_t i = 0; i < k->count; i++) {
		if (k->odd || !is_in_ranges(k, k->shapes + i * rank, rank))
			report_type(s, k, i, k->odd ? usual : k);
		if (k->occurrences[i].all_zeros && is_rare(zeros, k->count - zeros))
			add_finding(s, k->occurrences[i].file,
				    format("'%s' is all zeros", k->name));
	}
}

static void report_missing(struct survey *s, const struct kind *usual)
{
	bool *has = new_array(s->count, sizeof(*has));

	for (const struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++)
		for (size_t i = 0; k->name_number == usual->name_number && i < k->count; i++)
			has[k->occurrences[i].file] = true;
	for (size_t file = 0; file < s->count; file++)
		if (s->opened[file] && !has[file])
			add_finding(s, file,
				    format("it lacks '%s', which most files have", usual->name));
	free(has);
}

static int by_file(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->file != b->file)
		return a->file < b->file ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

void judge_survey(struct survey *s)
{
	struct name {
		const struct kind *usual;
		size_t files;
	} *names = new_array(s->name_count, sizeof(*names));
	size_t most = 0;

	for (struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++) {
		struct name *name = &names[k->name_number];

		find_ranges(k);
		name->files += k->count;
		name->usual = name->usual && name->usual->count >= k->count ? name->usual : k;
		most = name->files > most ? name->files : most;
	}
	for (struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++) {
		const struct name *name = &names[k->name_number];

		judge_kind(s, k, is_rare(name->files, most - name->files) ? NULL : name->usual);
		if (k == name->usual && name->files < s->opened_count &&
		    is_rare(s->opened_count - name->files, name->files))
			report_missing(s, k);
	}
	free(names);
	if (s->finding_count)
		qsort(s->findings, s->finding_count, sizeof(*s->findings), by_file);
}
