// SPDX-License-Identifier: MIT
/* Printing a survey, as a table and then the odd files, or as JSON. */
#include <math.h>

#include "survey/survey.h"
#include "term/output.h"
#include "term/table.h"
#include "util.h"

#define FINDINGS_SHOWN 20

enum { NAME, DTYPE, SHAPE, FILES, SIZE, MIN, MAX, MEAN, STD, COLUMNS };

struct row {
	const struct kind *kind;
	char *shape;
};

static double number_of(const struct kind *k, int column)
{
	const double numbers[] = { k->min, k->max, k->mean, sqrt(k->squares / (double)k->finite) };

	return k->finite ? numbers[column - MIN] : NAN;
}

static void fill_row(struct cell *cells, size_t number, void *rows)
{
	const struct row *row = (const struct row *)rows + number;
	const struct kind *k = row->kind;

	cells[NAME].text = k->name;
	cells[DTYPE].text = lt_dtype_name(lt_tensor_dtype(k->first));
	cells[SHAPE].text = row->shape;
	set_cell(&cells[FILES], "%zu", k->count);
	set_cell(&cells[SIZE], "%s", HUMAN(k->nbytes));
	for (int column = MIN; k->finite && column < COLUMNS; column++)
		set_cell(&cells[column], "%.4g", number_of(k, column));
}

static void print_kinds(const struct survey *s)
{
	struct column columns[COLUMNS] = {
		[NAME] = { .title = "name" },
		[DTYPE] = { .title = "dtype" },
		[SHAPE] = { .title = "shape" },
		[FILES] = { .title = "files", .right = true },
		[SIZE] = { .title = "size", .right = true, .drop_order = 1 },
		[MIN] = { .title = "min", .right = true },
		[MAX] = { .title = "max", .right = true },
		[MEAN] = { .title = "mean", .right = true, .drop_order = 3 },
		[STD] = { .title = "std", .right = true, .drop_order = 2 },
	};
	struct row *rows = new_array(s->kind_count, sizeof(*rows));
	size_t count = 0;

	for (const struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++)
		if (!k->odd)
			rows[count++] = (struct row){ k, ranges_text(k->lowest, k->highest,
								     lt_tensor_rank(k->first)) };
	if (count) {
		putchar('\n');
		print_table(&(struct table){ columns, COLUMNS, NAME, count, fill_row, rows });
	}
	while (count)
		free(rows[--count].shape);
	free(rows);
}

static void print_text(const struct survey *s)
{
	size_t shown = s->args->all ? SIZE_MAX : FINDINGS_SHOWN, odd = 0;
	char *path = escaped(str_of(s->args->path));
	uint64_t nbytes = 0;

	for (size_t i = 0; i < s->kind_count; i++)
		nbytes += s->kinds[i].nbytes;
	for (size_t i = 0; i < s->finding_count; i++)
		odd += !i || s->findings[i].file != s->findings[i - 1].file;
	printf("%s: %zu file%s, %s, %zu odd\n", path, s->count, plural(s->count), HUMAN(nbytes),
	       odd);
	free(path);
	print_kinds(s);
	for (size_t i = 0; i < s->finding_count && i < shown; i++) {
		path = escaped(str_of(s->paths[s->findings[i].file]));
		printf("%s%s: ", i ? "" : "\n", path);
		print_styled(ALERT, s->findings[i].text);
		putchar('\n');
		free(path);
	}
	if (s->finding_count > shown)
		printf("and %zu more, which --json lists\n", s->finding_count - shown);
}

static json_t *sizes_json(const int64_t *sizes, uint32_t rank)
{
	json_t *array = must(json_array());

	for (uint32_t d = 0; d < rank; d++)
		append_json(array, json_integer(sizes[d]));
	return array;
}

static json_t *kind_json(const struct kind *k, bool with_values)
{
	static const char *const keys[] = { "min", "max", "mean", "std" };
	json_t *item = must(json_object());

	set_json(item, "name", path_json(lt_tensor_name(k->first).data));
	set_json(item, "dtype", json_string(lt_dtype_name(lt_tensor_dtype(k->first))));
	set_json(item, "min_shape", sizes_json(k->lowest, lt_tensor_rank(k->first)));
	set_json(item, "max_shape", sizes_json(k->highest, lt_tensor_rank(k->first)));
	set_json(item, "files", json_integer((json_int_t)k->count));
	set_json(item, "nbytes", json_integer((json_int_t)k->nbytes));
	if (!with_values)
		return item;
	for (int column = MIN; column < COLUMNS; column++)
		set_json(item, keys[column - MIN], number_json(number_of(k, column)));
	set_json(item, "nan", json_integer((json_int_t)k->nan));
	set_json(item, "inf", json_integer((json_int_t)k->inf));
	return item;
}

static void print_json(const struct survey *s)
{
	json_t *root = must(json_object()), *kinds = must(json_array()), *odd = must(json_array());

	for (const struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++)
		if (!k->odd)
			append_json(kinds, kind_json(k, s->reads_values));
	for (const struct finding *f = s->findings; f < s->findings + s->finding_count; f++) {
		json_t *item = must(json_object());

		set_json(item, "path", path_json(s->paths[f->file]));
		set_json(item, "finding", json_string(f->text));
		append_json(odd, item);
	}
	set_json(root, "files", json_integer((json_int_t)s->count));
	set_json(root, "members", kinds);
	set_json(root, "odd", odd);
	put_json_line(root);
}

/* Names are numbered in the order of their first kinds. */
static void print_names(const struct survey *s)
{
	size_t next = 0;

	for (const struct kind *k = s->kinds; k < s->kinds + s->kind_count; k++) {
		if (k->name_number < next)
			continue;
		puts(k->name);
		next++;
	}
}

void print_survey(const struct survey *s)
{
	if (s->args->json)
		print_json(s);
	else if (s->args->names)
		print_names(s);
	else
		print_text(s);
}
