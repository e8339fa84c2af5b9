// SPDX-License-Identifier: MIT
/* The table that ls and hash print, as text or as JSON. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

/* Longer metadata is cut, and longer names and shapes push their row out of line. */
#define VALUE_MAX 100
#define COLUMN_MAX 72

struct row {
	const struct lt_tensor *tensor;
	char *name, *shape;
	uint64_t digest;
};

static json_t *tensor_json(const struct lt_tensor *t, const uint64_t *digest)
{
	struct lt_str name = lt_tensor_name(t);
	json_t *shape = must(json_array());
	char hex[17];

	for (uint32_t i = 0; i < lt_tensor_rank(t); i++)
		json_array_append_new(shape, must(json_integer(lt_tensor_shape(t)[i])));
	if (digest)
		snprintf(hex, sizeof(hex), "%016" PRIx64, *digest);
	return json_pack("{s:s%,s:s,s:o,s:I,s:s*}", "name", name.data, name.len, "dtype",
			 lt_dtype_name(lt_tensor_dtype(t)), "shape", shape, "nbytes",
			 (json_int_t)lt_tensor_nbytes(t), "xxh3", digest ? hex : NULL);
}

/* Row by row, as a tree of a million tensors would take a gigabyte. */
static void print_json(const struct model *model, const uint64_t *digests)
{
	json_t *metadata = must(json_object());
	const char *separator = "\n";
	struct lt_str key, value;

	for (size_t i = 0; lt_file_metadata(model->file, i, &key, &value); i++)
		json_object_setn_new(metadata, key.data, key.len,
				     must(json_stringn(value.data, value.len)));
	printf("{\"format\": \"%s\", \"metadata\": ", lt_file_format(model->file));
	put_json(metadata);
	printf(", \"tensors\": [");
	for (size_t i = 0; i < model->count; i++) {
		if (!model->tensors[i])
			continue;
		fputs(separator, stdout);
		put_json(tensor_json(model->tensors[i], digests ? &digests[i] : NULL));
		separator = ",\n";
	}
	printf("\n], \"unreadable\": ");
	put_json(failures_json(model));
	printf("}\n");
}

static char *shape_text(const struct lt_tensor *t)
{
	char *text = new_array(lt_tensor_rank(t) + 1, sizeof("9223372036854775807, ")), *end = text;

	*end++ = '[';
	for (uint32_t i = 0; i < lt_tensor_rank(t); i++)
		end += sprintf(end, "%s%" PRId64, i ? ", " : "", lt_tensor_shape(t)[i]);
	*end = ']';
	return text;
}

/* Counts characters, so that names outside ASCII line up too. */
static int width(const char *text)
{
	int n = 0;

	for (; *text && n < COLUMN_MAX; text++)
		n += (*text & 0xc0) != 0x80;
	return n;
}

static void widen(int *column, const char *text)
{
	if (*column < width(text))
		*column = width(text);
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct row *)a)->name, ((const struct row *)b)->name);
}

static void print_metadata(const struct lt_file *file)
{
	struct lt_str key, value;

	for (size_t i = 0; lt_file_metadata(file, i, &key, &value); i++) {
		struct lt_str shown = { value.data, value.len > VALUE_MAX ? VALUE_MAX : value.len };
		char *name = escaped(key), *text;

		while ((value.data[shown.len] & 0xc0) == 0x80)
			shown.len--;
		text = escaped(shown);
		printf("  %s: %s", name, text);
		if (shown.len < value.len)
			printf("... (%zu more bytes)", value.len - shown.len);
		putchar('\n');
		free(text);
		free(name);
	}
}

static void print_rows(const struct row *rows, size_t count, bool digests)
{
	int name = 0, dtype = 0, shape = 0;

	for (const struct row *r = rows; r < rows + count; r++) {
		widen(&name, r->name);
		widen(&dtype, lt_dtype_name(lt_tensor_dtype(r->tensor)));
		widen(&shape, r->shape);
	}
	for (const struct row *r = rows; r < rows + count; r++) {
		if (digests)
			printf("%016" PRIx64 "  ", r->digest);
		printf("%s%*s  %-*s  %-*s  %10s\n", r->name, name - width(r->name), "", dtype,
		       lt_dtype_name(lt_tensor_dtype(r->tensor)), shape, r->shape,
		       HUMAN(lt_tensor_nbytes(r->tensor)));
	}
}

static void print_totals(const struct row *rows, size_t count)
{
	for (enum lt_dtype dtype = LT_BOOL; lt_dtype_name(dtype); dtype++) {
		uint64_t tensors = 0, elements = 0, nbytes = 0;

		for (const struct row *r = rows; r < rows + count; r++) {
			if (lt_tensor_dtype(r->tensor) != dtype)
				continue;
			tensors++;
			elements += lt_tensor_numel(r->tensor);
			nbytes += lt_tensor_nbytes(r->tensor);
		}
		if (tensors)
			printf("%s: %" PRIu64 " tensor%s, %" PRIu64 " element%s, %s\n",
			       lt_dtype_name(dtype), tensors, tensors == 1 ? "" : "s", elements,
			       elements == 1 ? "" : "s", HUMAN(nbytes));
	}
}

static void print_text(const struct model *model, const char *path, const uint64_t *digests)
{
	struct row *rows = new_array(model->count, sizeof(*rows));
	char *shown = escaped((struct lt_str){ path, strlen(path) });
	uint64_t nbytes = 0;
	size_t count = 0;

	for (size_t i = 0; i < model->count; i++) {
		const struct lt_tensor *t = model->tensors[i];

		if (!t)
			continue;
		rows[count++] = (struct row){ t, escaped(lt_tensor_name(t)), shape_text(t),
					      digests ? digests[i] : 0 };
		nbytes += lt_tensor_nbytes(t);
	}
	qsort(rows, count, sizeof(*rows), by_name);

	printf("%s: %s, %zu tensor%s, %s", shown, lt_file_format(model->file), count,
	       count == 1 ? "" : "s", HUMAN(nbytes));
	if (model->failure_count)
		printf(", %zu unreadable", model->failure_count);
	putchar('\n');
	print_metadata(model->file);
	if (count) {
		putchar('\n');
		print_rows(rows, count, digests);
		putchar('\n');
		print_totals(rows, count);
	}

	for (size_t i = 0; i < count; i++) {
		free(rows[i].name);
		free(rows[i].shape);
	}
	free(rows);
	free(shown);
}

void print_listing(const struct model *model, const struct args *args, const uint64_t *digests)
{
	if (args->json)
		print_json(model, digests);
	else
		print_text(model, args->path, digests);
}
