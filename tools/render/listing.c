// SPDX-License-Identifier: MIT
/* The listing that ls and hash print, as text or as JSON. */
#include "render/listing.h"

#include <inttypes.h>

#include "model/cast.h"
#include "model/scaling.h"
#include "term/output.h"
#include "term/table.h"
#include "util.h"

/* Longer metadata is cut. */
#define VALUE_MAX 100
#define VALUE_LEAST 12
#define KEYS_MAX 50

static json_t *entry_json(const struct model *model, size_t index, const uint64_t *digest)
{
	const struct scaling *scaling = model->scalings ? &model->scalings[index] : NULL;
	const struct lt_tensor *t = model->tensors[index];
	enum lt_dtype as = model->args->as;
	json_t *entry = tensor_json(t, lt_tensor_dtype_as(t, as));

	set_json(entry, "nbytes", json_integer((json_int_t)cast_nbytes(t, as)));
	if (scaling && *scaling->scheme)
		set_json(entry, "scheme", json_string(scaling->scheme));
	if (scaling && scaling->count)
		set_json(entry, "bits", json_real(bits_per_weight(scaling)));
	if (digest)
		set_json(entry, "xxh3", json_sprintf("%016" PRIx64, *digest));
	return entry;
}

static char *meta_json(const struct lt_meta *value)
{
	size_t size = lt_meta_json(NULL, 0, value) + 1;
	char *text = must(malloc(size));

	lt_meta_json(text, size, value);
	return text;
}

/* Row by row, as a tree of a million tensors would take a gigabyte. */
static void print_json(const struct model *model, const uint64_t *digests)
{
	const char *separator = "\n";
	struct lt_meta key = { .type = LT_META_TEXT }, value;

	printf("{\"format\": \"%s\", \"metadata\": {", lt_file_format(model->file));
	for (size_t i = 0; lt_file_metadata(model->file, i, &key.text, &value); i++) {
		char *name = meta_json(&key), *text = meta_json(&value);

		printf("%s%s: %s", i ? ", " : "", name, text);
		free(text);
		free(name);
	}
	printf("}, \"tensors\": [");
	for (size_t i = 0; i < model->count; i++) {
		if (!model->tensors[i])
			continue;
		fputs(separator, stdout);
		put_json(entry_json(model, i, digests ? &digests[i] : NULL));
		separator = ",\n";
	}
	printf("\n], \"unreadable\": ");
	put_json(failures_json(model));
	printf("}\n");
}

/* The first @limit bytes, and how many follow. From malloc(). */
static char *cut_text(struct lt_str value, size_t limit)
{
	struct lt_str shown = { value.data, limit };
	char *text, *start;

	if (value.len <= limit)
		return escaped(value);
	/* Not within a character, of at most four bytes. GGUF's text may be no UTF-8 at all. */
	while (shown.len > limit - 3 && (value.data[shown.len] & 0xc0) == 0x80)
		shown.len--;
	start = escaped(shown);
	text = format("%s... (%zu more bytes)", start, value.len - shown.len);
	free(start);
	return text;
}

static char *cut_value(const struct lt_meta *value, size_t limit)
{
	struct lt_meta front = *value;
	char *text, *json;

	if (value->type == LT_META_TEXT)
		return cut_text(value->text, limit);
	/* Enough of a vocabulary to fill the line. */
	if (value->type == LT_META_ARRAY && value->array.count > limit)
		front.array.count = limit;
	json = meta_json(&front);
	if (value->type != LT_META_ARRAY || strlen(json) <= limit)
		return json;
	text = format("%.*s... (%zu items)", (int)limit, json, value->array.count);
	free(json);
	return text;
}

static void print_metadata(const struct lt_file *file, bool all)
{
	struct lt_meta value;
	struct lt_str key;
	size_t i;

	for (i = 0; (all || i < KEYS_MAX) && lt_file_metadata(file, i, &key, &value); i++) {
		size_t limit = all ? SIZE_MAX : VALUE_MAX;
		char *name = escaped(key), *text = cut_value(&value, limit);
		int room = output_columns() - text_width(name) - (int)strlen("  : ");

		/* Escapes make text wider than its bytes, so the limit is lowered until it fits. */
		while (!all && output_columns() && text_width(text) > room && limit > VALUE_LEAST) {
			free(text);
			text = cut_value(&value, --limit);
		}
		printf("  %s: %s\n", name, text);
		free(text);
		free(name);
	}
	while (lt_file_metadata(file, i, &key, &value))
		i++;
	if (!all && i > KEYS_MAX)
		printf("  ... (%zu more key%s; --all prints them)\n", i - KEYS_MAX,
		       plural(i - KEYS_MAX));
}

struct flat {
	const struct row *rows;
	enum lt_dtype as;
	const uint64_t *digests;
};

enum { DIGEST, NAME, DTYPE, SHAPE, SIZE, SCHEME, COLUMNS };

static void fill_row(struct cell *cells, size_t row, void *arg)
{
	const struct flat *f = arg;
	const struct row *r = &f->rows[row];

	if (f->digests)
		set_cell(&cells[DIGEST], "%016" PRIx64, f->digests[r->index]);
	cells[NAME].text = r->name;
	cells[DTYPE].text = lt_dtype_name(lt_tensor_dtype_as(r->tensor, f->as));
	cells[SHAPE].text = r->shape;
	cells[SCHEME].text = r->scheme;
	set_cell(&cells[SIZE], "%s", HUMAN(cast_nbytes(r->tensor, f->as)));
}

static void print_rows(const struct row *rows, size_t count, const struct args *args,
		       const uint64_t *digests)
{
	struct column columns[COLUMNS] = {
		[SHAPE] = { .drop_order = digests ? 2 : 0 },
		[SIZE] = { .right = true, .drop_order = 1 },
		[SCHEME] = { .drop_order = digests ? 0 : 2 },
	};

	if (digests || args->flat)
		print_table(&(struct table){ columns, COLUMNS, NAME, count, fill_row,
					     &(struct flat){ rows, args->as, digests } });
	else
		print_tree(rows, count, args);
}

/* With commas between the thousands, as a model has billions. */
static void print_count(uint64_t count)
{
	if (count >= 1000)
		print_count(count / 1000);
	printf(count >= 1000 ? ",%03u" : "%u", (unsigned int)(count % 1000));
}

static void print_totals(const struct row *rows, size_t count, enum lt_dtype as)
{
	for (enum lt_dtype dtype = LT_BOOL; lt_dtype_name(dtype); dtype++) {
		uint64_t tensors = 0, elements = 0, nbytes = 0;

		for (const struct row *r = rows; r < rows + count; r++) {
			if (lt_tensor_dtype_as(r->tensor, as) != dtype)
				continue;
			tensors++;
			elements += lt_tensor_numel(r->tensor);
			nbytes += cast_nbytes(r->tensor, as);
		}
		if (!tensors)
			continue;
		printf("%s: %" PRIu64 " tensor%s, ", lt_dtype_name(dtype), tensors,
		       plural(tensors));
		print_count(elements);
		printf(" element%s, %s\n", plural(elements), HUMAN(nbytes));
	}
}

static int by_scheme(const void *a, const void *b)
{
	return strverscmp(((const struct scaling *)a)->scheme, ((const struct scaling *)b)->scheme);
}

static void print_schemes(const struct model *model)
{
	struct scaling *all = new_array(model->count, sizeof(*all));

	memcpy(all, model->scalings, model->count * sizeof(*all));
	qsort(all, model->count, sizeof(*all), by_scheme);
	for (size_t end, first = 0; first < model->count; first = end) {
		struct scaling *total = &all[first];

		for (end = first + 1; end < model->count && !by_scheme(total, &all[end]); end++) {
			total->count += all[end].count;
			total->stored_bytes += all[end].stored_bytes;
		}
		if (!total->count)
			continue;
		printf("%s: %zu weight%s, ", total->scheme, end - first, plural(end - first));
		print_count(total->count);
		printf(" values, %.2f bits each\n", bits_per_weight(total));
	}
	free(all);
}

static void print_text(const struct model *model, const struct row *rows, size_t count,
		       const uint64_t *digests)
{
	print_summary(model, "");
	print_metadata(model->file, model->args->all);
	if (!count)
		return;
	putchar('\n');
	print_rows(rows, count, model->args, digests);
	putchar('\n');
	print_totals(rows, count, model->args->as);
	if (model->scalings)
		print_schemes(model);
}

void print_listing(const struct model *model, const uint64_t *digests)
{
	struct row *rows;
	size_t count;

	if (model->args->json) {
		print_json(model, digests);
		return;
	}
	rows = rows_new(model, &count);
	if (model->args->names)
		for (size_t i = 0; i < count; i++)
			puts(rows[i].name);
	else
		print_text(model, rows, count, digests);
	rows_free(rows, count);
}
