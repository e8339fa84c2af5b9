// SPDX-License-Identifier: MIT
/* The table that ls and hash print, as text or as JSON. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "tool.h"

/* Longer metadata is cut. */
#define VALUE_MAX 100

static json_t *entry_json(const struct lt_tensor *t, enum lt_dtype as, const uint64_t *digest)
{
	json_t *entry = tensor_json(t, cast_dtype(t, as));

	set_json(entry, "nbytes", json_integer((json_int_t)cast_nbytes(t, as)));
	if (digest)
		set_json(entry, "xxh3", json_sprintf("%016" PRIx64, *digest));
	return entry;
}

char *meta_json(const struct lt_meta *value)
{
	size_t size = lt_meta_json(NULL, 0, value) + 1;
	char *text = must(malloc(size));

	lt_meta_json(text, size, value);
	return text;
}

/* Row by row, as a tree of a million tensors would take a gigabyte. */
static void print_json(const struct model *model, enum lt_dtype as, const uint64_t *digests)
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
		put_json(entry_json(model->tensors[i], as, digests ? &digests[i] : NULL));
		separator = ",\n";
	}
	printf("\n], \"unreadable\": ");
	put_json(failures_json(model));
	printf("}\n");
}

static void print_text_value(struct lt_str value)
{
	struct lt_str shown = { value.data, value.len > VALUE_MAX ? VALUE_MAX : value.len };
	char *text;

	/* Not within a character, of at most four bytes. GGUF's text may be no UTF-8 at all. */
	while (shown.len > VALUE_MAX - 3 && (value.data[shown.len] & 0xc0) == 0x80)
		shown.len--;
	text = escaped(shown);
	fputs(text, stdout);
	if (shown.len < value.len)
		printf("... (%zu more bytes)", value.len - shown.len);
	free(text);
}

static void print_metadata(const struct lt_file *file)
{
	struct lt_meta value;
	struct lt_str key;

	for (size_t i = 0; lt_file_metadata(file, i, &key, &value); i++) {
		char *name = escaped(key), text[VALUE_MAX + 1];
		struct lt_meta front = value;

		/* Enough of a vocabulary to fill the line. */
		if (value.type == LT_META_ARRAY && value.array.count > VALUE_MAX)
			front.array.count = VALUE_MAX;
		printf("  %s: ", name);
		if (value.type == LT_META_TEXT)
			print_text_value(value.text);
		else if (lt_meta_json(text, sizeof(text), &front) > VALUE_MAX)
			printf("%s... (%zu items)", text, value.array.count);
		else
			fputs(text, stdout);
		putchar('\n');
		free(name);
	}
}

static void print_rows(const struct row *rows, size_t count, enum lt_dtype as,
		       const uint64_t *digests)
{
	int name = 0, dtype = 0, shape = 0;

	for (const struct row *r = rows; r < rows + count; r++) {
		widen(&name, r->name);
		widen(&dtype, lt_dtype_name(cast_dtype(r->tensor, as)));
		widen(&shape, r->shape);
	}
	for (const struct row *r = rows; r < rows + count; r++) {
		if (digests)
			printf("%016" PRIx64 "  ", digests[r->index]);
		print_padded(r->name, name);
		printf("  %-*s  %-*s  %10s\n", dtype, lt_dtype_name(cast_dtype(r->tensor, as)),
		       shape, r->shape, HUMAN(cast_nbytes(r->tensor, as)));
	}
}

static void print_totals(const struct row *rows, size_t count, enum lt_dtype as)
{
	for (enum lt_dtype dtype = LT_BOOL; lt_dtype_name(dtype); dtype++) {
		uint64_t tensors = 0, elements = 0, nbytes = 0;

		for (const struct row *r = rows; r < rows + count; r++) {
			if (cast_dtype(r->tensor, as) != dtype)
				continue;
			tensors++;
			elements += lt_tensor_numel(r->tensor);
			nbytes += cast_nbytes(r->tensor, as);
		}
		if (tensors)
			printf("%s: %" PRIu64 " tensor%s, %" PRIu64 " element%s, %s\n",
			       lt_dtype_name(dtype), tensors, tensors == 1 ? "" : "s", elements,
			       elements == 1 ? "" : "s", HUMAN(nbytes));
	}
}

static void print_text(const struct model *model, const struct args *args, const uint64_t *digests)
{
	size_t count;
	struct row *rows = rows_new(model, &count);

	print_summary(model, args);
	putchar('\n');
	print_metadata(model->file);
	if (count) {
		putchar('\n');
		print_rows(rows, count, args->as, digests);
		putchar('\n');
		print_totals(rows, count, args->as);
	}
	rows_free(rows, count);
}

void print_listing(const struct model *model, const struct args *args, const uint64_t *digests)
{
	if (args->json)
		print_json(model, args->as, digests);
	else
		print_text(model, args, digests);
}
