// SPDX-License-Identifier: MIT
/* What the listings of a model have in common: their summary line, and their rows. */
#include <inttypes.h>

#include "model/scaling.h"
#include "render/listing.h"
#include "term/output.h"
#include "term/terminal.h"
#include "util.h"

char *shape_text(const struct lt_tensor *t)
{
	char *text = new_array(lt_tensor_rank(t) + 1, sizeof("9223372036854775807, ")), *end = text;

	*end++ = '[';
	for (uint32_t i = 0; i < lt_tensor_rank(t); i++)
		end += sprintf(end, "%s%" PRId64, i ? ", " : "", lt_tensor_shape(t)[i]);
	*end = ']';
	return text;
}

static char *scheme_text(const struct model *model, size_t index)
{
	const struct scaling *s = model->scalings ? &model->scalings[index] : NULL;

	if (!s || !*s->scheme)
		return NULL;
	return s->count ? format("%s, %.2f bits", s->scheme, bits_per_weight(s)) :
			  format("%s", s->scheme);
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
			rows[(*count)++] = (struct row){ t, i, escaped(lt_tensor_name(t)),
							 shape_text(t), scheme_text(model, i) };
	}
	qsort(rows, *count, sizeof(*rows), by_name);
	return rows;
}

void rows_free(struct row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(rows[i].name);
		free(rows[i].shape);
		free(rows[i].scheme);
	}
	free(rows);
}

void print_summary(const struct model *model, const char *alert)
{
	enum lt_dtype as = model->args->as;
	size_t count = model_readable(model);
	char *failures = format(", %zu unreadable", model->failure_count);
	char *text = format(": %s, %zu tensor%s, %s%s%s%s", lt_file_format(model->file), count,
			    plural(count), HUMAN(model_nbytes(model, as)), as ? " as " : "",
			    as ? lt_dtype_name(as) : "", model->failure_count ? failures : "");
	int width = text_width(text), columns = output_columns();

	print_path(model->path, width);
	fputs(text, stdout);
	if (*alert) {
		char *shown = shown_path(model->path);

		width += text_width(shown) + (int)strlen(", ") + text_width(alert);
		fputs(columns && width > columns ? "\n" : ", ", stdout);
		print_styled(ALERT, alert);
		free(shown);
	}
	putchar('\n');
	free(failures);
	free(text);
}

json_t *tensor_json(const struct lt_tensor *t, enum lt_dtype dtype)
{
	struct lt_str name = lt_tensor_name(t);
	json_t *shape = must(json_array());

	for (uint32_t i = 0; i < lt_tensor_rank(t); i++)
		append_json(shape, json_integer(lt_tensor_shape(t)[i]));
	return must(json_pack("{s:s%,s:s,s:o}", "name", name.data, name.len, "dtype",
			      lt_dtype_name(dtype), "shape", shape));
}

json_t *failures_json(const struct model *model)
{
	json_t *array = must(json_array());

	for (const struct failure *f = model->failures; f < model->failures + model->failure_count;
	     f++)
		append_json(array, json_pack("{s:s%,s:s}", "name", f->name.data, f->name.len,
					     "error", f->message));
	return array;
}
