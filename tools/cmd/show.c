// SPDX-License-Identifier: MIT
/* tensor-inspect show */
#include <jansson.h>

#include "commands.h"
#include "model/cast.h"
#include "model/index.h"
#include "render/grid.h"
#include "render/listing.h"
#include "render/picture.h"
#include "term/terminal.h"
#include "util.h"

/* Which member the words name, and the index that follows the name, if any. */
struct choice {
	size_t member;
	const char *index;
};

static int choose_member(struct choice *out, const struct lt_file *file, const struct args *args,
			 struct lt_error *err)
{
	const char *word = args->name ? args->name : "";
	size_t count = stored_count(file), length = strlen(word);

	*out = (struct choice){ .index = args->index };
	if (args->name && !lt_file_find(&out->member, file, str_of(word), NULL))
		return 0;
	if (args->index)
		return lt_file_find(&out->member, file, str_of(word), err);

	/* The longest name wins, so that one with brackets of its own can be indexed too. */
	while (length--) {
		out->index = word + length;
		if (word[length] == '[' &&
		    !lt_file_find(&out->member, file, (struct lt_str){ word, length }, NULL))
			return 0;
	}
	if (args->name && *word != '[') {
		const char *bracket = strrchr(word, '[');

		length = bracket ? (size_t)(bracket - word) : strlen(word);
		return lt_file_find(&out->member, file, (struct lt_str){ word, length }, err);
	}
	if (count == 1)
		return 0;
	if (!count)
		return fail(err, -ENOENT, args->path, NULL, "it has no tensors");
	return fail(err, -EINVAL, args->path, NULL,
		    "it has %zu tensors, so a name is needed; ls lists them", count);
}

/* Rows that start within a byte cannot be cut to their edges, so they are shown as one row. */
static bool needs_flattening(const struct lt_tensor *t, const struct args *args)
{
	return is_elided(t, args) && lt_tensor_dtype(t) != LT_BYTES && !is_quantised(t) &&
	       (uint64_t)lt_tensor_shape(t)[lt_tensor_rank(t) - 1] % 8 *
		       dtype_bits(lt_tensor_dtype(t)) % 8;
}

static char *text_heading(const struct lt_tensor *t, enum lt_dtype stored, const char *index,
			  const struct args *args)
{
	char *name = escaped(lt_tensor_name(t)), *part = escaped(str_of(index ? index : ""));
	bool bare = index && index[strspn(index, " ")] != '[';
	char *heading, *shape = shape_text(t);
	char *line = format("%s%s%s%s: %s%s%s %s%s", name, bare ? "[" : "", part, bare ? "]" : "",
			    lt_dtype_name(stored), args->as ? " as " : "",
			    args->as ? lt_dtype_name(args->as) : "", shape,
			    needs_flattening(t, args) ? ", flattened" : "");
	const char *hint = "(--all prints every value)";
	bool wraps = output_columns() && text_width(line) + 1 + text_width(hint) > output_columns();

	heading = is_elided(t, args) ? format("%s%s%s\n", line, wraps ? "\n" : " ", hint) :
				       format("%s\n", line);
	free(line);
	free(shape);
	free(part);
	free(name);
	return heading;
}

/* The JSON object up to its values, which are printed as they are read. */
static char *json_heading(const struct lt_tensor *t, const struct args *args)
{
	json_t *object = tensor_json(t, args->as ? args->as : lt_tensor_dtype(t));
	char *heading, *members = must(json_dumps(object, JSON_EMBED | JSON_ENSURE_ASCII));

	heading = format("{%s, \"values\":\n", members);
	free(members);
	json_decref(object);
	return heading;
}

static int show_view(struct lt_context *context, struct lt_tensor *t, enum lt_dtype stored,
		     const char *index, const struct args *args, struct lt_error *err)
{
	struct lt_str name = lt_tensor_name(t);
	struct lt_tensor *flat = NULL;
	char *heading;
	int ret;

	if (args->as && !lt_dtype_casts(lt_tensor_dtype(t), LT_F32))
		return fail(err, -ENOTSUP, args->path, &name,
			    "%s cannot be cast to %s: casts are between real numbers",
			    lt_dtype_name(lt_tensor_dtype(t)), lt_dtype_name(args->as));
	ret = needs_flattening(t, args) ? lt_tensor_reshape(&flat, t, &(int64_t){ -1 }, 1, err) : 0;
	if (ret)
		return ret;
	heading = args->json ? json_heading(t, args) : text_heading(t, stored, index, args);
	if (args->heat)
		ret = print_heat(t, args, heading, err);
	else
		ret = print_grid(context, flat ? flat : t, args, heading, err);
	if (!ret && !args->heat)
		puts(args->json ? "}" : "");
	free(heading);
	lt_tensor_unref(flat);
	return ret;
}

static int show(struct lt_context *context, struct lt_tensor *whole, const char *index,
		const struct args *args, struct lt_error *err)
{
	const char *text = index ? index : "...";
	struct args shown = *args;
	struct lt_tensor *view;
	int ret;

	if (is_quantised(whole)) {
		shown.as = args->as ? args->as : LT_F32;
		ret = cast_check(whole, &shown, err);
		if (!ret)
			ret = index_quantised(&view, whole, text, args, err);
	} else {
		ret = lt_tensor_index(&view, whole, text, err);
	}
	if (ret)
		return ret;
	ret = show_view(context, view, lt_tensor_dtype(whole), index, &shown, err);
	lt_tensor_unref(view);
	return ret;
}

int cmd_show(const struct args *args)
{
	struct lt_tensor *whole = NULL;
	struct choice choice;
	struct lt_error err;
	struct model model;
	bool failed;

	model_open_file(&model, args);
	failed = choose_member(&choice, model.file, args, &err) ||
		 lt_file_tensor_at(&whole, model.file, choice.member, &err) ||
		 show(model.context, whole, choice.index, args, &err);
	if (failed)
		warn_about(&err);
	lt_tensor_unref(whole);
	model_close(&model);
	return failed ? EXIT_REFUSED : 0;
}
