// SPDX-License-Identifier: MIT
/* What the commands' tables have in common: their summary line, row order and columns. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

/* Longer names and shapes push their row out of line. */
#define COLUMN_MAX 72

char *shape_text(const struct lt_tensor *t)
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

void widen(int *column, const char *text)
{
	if (*column < width(text))
		*column = width(text);
}

void print_padded(const char *text, int column)
{
	printf("%s%*s", text, column - width(text), "");
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct row *)a)->name, ((const struct row *)b)->name);
}

struct row *rows_new(const struct model *model, size_t *count)
{
	struct row *rows = new_array(model->count, sizeof(*rows));

	*count = 0;
	for (size_t i = 0; i < model->count; i++) {
		const struct lt_tensor *t = model->tensors[i];

		if (t)
			rows[(*count)++] =
				(struct row){ t, i, escaped(lt_tensor_name(t)), shape_text(t) };
	}
	qsort(rows, *count, sizeof(*rows), by_name);
	return rows;
}

void rows_free(struct row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(rows[i].name);
		free(rows[i].shape);
	}
	free(rows);
}

void print_summary(const struct model *model, const struct args *args)
{
	char *path = escaped(str_of(args->path));
	uint64_t nbytes = 0;
	size_t count = 0;

	for (size_t i = 0; i < model->count; i++) {
		count += !!model->tensors[i];
		nbytes += model->tensors[i] ? cast_nbytes(model->tensors[i], args->as) : 0;
	}
	printf("%s: %s, %zu tensor%s, %s", path, lt_file_format(model->file), count,
	       count == 1 ? "" : "s", HUMAN(nbytes));
	if (args->as)
		printf(" as %s", lt_dtype_name(args->as));
	if (model->failure_count)
		printf(", %zu unreadable", model->failure_count);
	free(path);
}

json_t *tensor_json(const struct lt_tensor *t, enum lt_dtype dtype)
{
	struct lt_str name = lt_tensor_name(t);
	json_t *shape = must(json_array());

	for (uint32_t i = 0; i < lt_tensor_rank(t); i++)
		json_array_append_new(shape, must(json_integer(lt_tensor_shape(t)[i])));
	return must(json_pack("{s:s%,s:s,s:o}", "name", name.data, name.len, "dtype",
			      lt_dtype_name(dtype), "shape", shape));
}
