// SPDX-License-Identifier: MIT
/* What tensor-inspect diff prints. */
#include <inttypes.h>
#include <math.h>

#include "cmd/diff.h"
#include "model/cast.h"
#include "render/listing.h"
#include "term/output.h"
#include "term/table.h"
#include "util.h"

/* After more rows than this, the summary has scrolled away and is given again. */
#define SCREEN_ROWS 20

enum { NAME, STATUS, TYPE, COUNT, SHARE, MAX_ABS, MAX_REL, REL_L2, COSINE, COLUMNS };

struct report {
	const struct pair **rows;
	char *status, *type; /* of the row that is being printed */
};

static const struct {
	const char *name;
	enum style style;
} statuses[] = {
	[SAME] = { "same", PLAIN },
	[CHANGED] = { "changed", YELLOW },
	[ADDED] = { "added", GREEN },
	[REMOVED] = { "removed", RED },
	[SHAPE] = { "shape", YELLOW },
	[DTYPE] = { "dtype", YELLOW },
	[UNREADABLE] = { "unreadable", ALERT },
};

static bool has_numbers(const struct pair *p)
{
	return p->compared && p->status != UNREADABLE && !isnan(p->difference.max_abs);
}

/* Takes all tensors whose values were compared as one vector. Returns how many they are. */
static size_t sum_overall(struct products *sums, const struct diff *d)
{
	size_t count = 0;

	*sums = (struct products){ 0 };
	for (const struct pair *p = d->pairs; p < d->pairs + d->count; p++) {
		if (!has_numbers(p))
			continue;
		add_products(sums, p->difference.sums);
		count++;
	}
	return count;
}

/* Adds to @object, and returns it. @sums is NULL if no values were compared. */
static json_t *with_distances(json_t *object, const struct products *sums)
{
	set_json(must(object), "rel_l2", number_json(sums ? relative_l2(sums) : NAN));
	set_json(object, "cosine", number_json(sums ? cosine(sums) : NAN));
	return object;
}

static void print_json(const struct diff *d)
{
	json_t *tensors = must(json_array()), *unreadable = failures_json(&d->sides[0].model);
	json_t *more = failures_json(&d->sides[1].model);
	struct products sums;
	size_t count = sum_overall(&sums, d);

	for (const struct pair *p = d->pairs; p < d->pairs + d->count; p++) {
		const struct difference *found = &p->difference;
		struct lt_str name = lt_tensor_name(any_tensor(p));
		json_t *entry;

		if (p->status == UNREADABLE)
			continue;
		entry = json_pack("{s:s%,s:s,s:o,s:o,s:o}", "name", name.data, name.len, "status",
				  statuses[p->status].name, "changed",
				  p->compared ? json_integer((json_int_t)found->changed) :
						json_null(),
				  "max_abs", number_json(p->compared ? found->max_abs : NAN),
				  "max_rel", number_json(p->compared ? found->max_rel : NAN));
		append_json(tensors, with_distances(entry, has_numbers(p) ? &found->sums : NULL));
	}
	json_array_extend(unreadable, more);
	json_decref(more);
	put_json_line(json_pack("{s:o,s:o,s:o}", "tensors", tensors, "unreadable", unreadable,
				"overall",
				with_distances(json_pack("{s:I}", "tensors", (json_int_t)count),
					       count ? &sums : NULL)));
}

static char *type_text(const struct lt_tensor *t)
{
	char *shape = shape_text(t),
	     *text = format("%s %s", lt_dtype_name(lt_tensor_dtype(t)), shape);

	free(shape);
	return text;
}

static char *status_text(const struct pair *p)
{
	enum lt_dtype dtype = lt_tensor_dtype(any_tensor(p));
	char *sides[2], *text;

	if (p->status != SHAPE && p->status != DTYPE)
		return format("%s", statuses[p->status].name);
	for (int i = 0; i < 2; i++) {
		const struct lt_tensor *t = p->tensors[i];

		if (p->status == SHAPE)
			sides[i] = dtype == lt_tensor_dtype(p->tensors[1]) ? shape_text(t) :
									     type_text(t);
		else if (lt_tensor_dtype(t) == LT_BYTES)
			sides[i] = format("BYTES(%" PRIu64 ")", lt_tensor_itemsize(t));
		else
			sides[i] = format("%s", lt_dtype_name(lt_tensor_dtype(t)));
	}
	text = format("%s -> %s", sides[0], sides[1]);
	free(sides[0]);
	free(sides[1]);
	return text;
}

/* Fine-tuning leaves a cosine close to 1, so it needs many digits. */
static const char *cosine_text(char text[16], const struct products *sums)
{
	double value = cosine(sums);

	snprintf(text, 16, "%.6f", value);
	return isnan(value) ? "-" : text;
}

static void fill_row(struct cell *cells, size_t row, void *arg)
{
	struct report *r = arg;
	const struct pair *p = r->rows[row];
	const struct difference *d = &p->difference;
	enum lt_dtype dtype = lt_tensor_dtype(any_tensor(p));
	uint64_t block = is_opaque(dtype) ? lt_dtype_block(dtype) : 1;

	free(r->status);
	free(r->type);
	cells[NAME].text = p->name;
	cells[TYPE].text = r->type = type_text(any_tensor(p));
	cells[STATUS].text = r->status = status_text(p);
	cells[STATUS].style = statuses[p->status].style;
	if (!p->compared || p->status == UNREADABLE)
		return;
	set_cell(&cells[COUNT], "%" PRIu64 "%s%s", d->changed, block > 1 ? " block" : "",
		 block > 1 ? plural(d->changed) : "");
	set_cell(&cells[SHARE], "%s", PERCENT(d->changed, lt_tensor_numel(any_tensor(p)) / block));
	if (isnan(d->max_abs))
		return;
	set_cell(&cells[MAX_ABS], "%.3g", d->max_abs);
	set_cell(&cells[MAX_REL], "%.3g", d->max_rel);
	set_cell(&cells[REL_L2], "%.3g", relative_l2(&d->sums));
	set_cell(&cells[COSINE], "%s", cosine_text((char[16]){ 0 }, &d->sums));
	cells[MAX_ABS].style = isinf(d->max_abs) ? ALERT : PLAIN;
}

static void print_counts(const struct diff *d)
{
	size_t counts[ARRAY_SIZE(statuses)] = { [UNREADABLE] = d->unpaired };
	size_t total = d->count + d->unpaired;
	int column = printf("%zu tensor%s", total, plural(total));

	for (const struct pair *p = d->pairs; p < d->pairs + d->count; p++)
		counts[p->status]++;
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		char text[64];
		int width =
			sprintf(text, "%zu %s%s", counts[i],
				i == SHAPE || i == DTYPE ? "of another " : "", statuses[i].name);
		bool wraps = output_columns() && column + width + 3 > output_columns();

		if (!counts[i])
			continue;
		printf(",%c%s", wraps ? '\n' : ' ', text);
		column = wraps ? width : column + 2 + width;
	}
	putchar('\n');
}

static void print_text(const struct diff *d)
{
	struct column columns[COLUMNS] = {
		[NAME] = { .title = "name" },
		[STATUS] = { .title = "status" },
		[TYPE] = { .title = "type", .drop_order = 1 },
		[COUNT] = { .title = "differ", .right = true, .drop_order = 2 },
		[SHARE] = { .title = "share", .right = true },
		[MAX_ABS] = { .title = "max abs", .right = true },
		[MAX_REL] = { .title = "max rel", .right = true, .drop_order = 3 },
		[REL_L2] = { .title = "rel L2", .right = true, .drop_order = 5 },
		[COSINE] = { .title = "cosine", .right = true, .drop_order = 4 },
	};
	struct report r = { .rows = new_array(d->count, sizeof(struct pair *)) };
	const struct pair *worst = NULL;
	struct products sums;
	size_t count = 0, compared = sum_overall(&sums, d);
	bool overall = compared > 1 && sums.dd > 0;

	for (const struct pair *p = d->pairs; p < d->pairs + d->count; p++) {
		if (p->status == SAME)
			continue;
		r.rows[count++] = p;
		if (p->status != UNREADABLE &&
		    p->difference.max_abs > (worst ? worst->difference.max_abs : 0))
			worst = p;
	}
	print_counts(d);
	if (count)
		putchar('\n');
	print_table(&(struct table){ columns, COLUMNS, NAME, count, fill_row, &r });
	if (count > SCREEN_ROWS || (worst && count > 1) || (overall && count))
		putchar('\n');
	if (count > SCREEN_ROWS)
		print_counts(d);
	if (worst && count > 1) {
		char *text = format("The largest difference is %.3g, in %s",
				    worst->difference.max_abs, worst->name);

		print_wrapped(text, 0);
		free(text);
	}
	if (overall) {
		char *text = format(
			"Over the %zu compared, the relative L2 distance is %.3g and the cosine %s",
			compared, relative_l2(&sums), cosine_text((char[16]){ 0 }, &sums));

		print_wrapped(text, 0);
		free(text);
	}
	free(r.status);
	free(r.type);
	free(r.rows);
}

void print_diff(const struct diff *d, bool json)
{
	(json ? print_json : print_text)(d);
}
