// SPDX-License-Identifier: MIT
/* tensor-inspect show prints one tensor or a slice of it, as values or as a picture. */
#include <jansson.h>

#include "commands.h"
#include "model/cast.h"
#include "model/values.h"
#include "render/grid.h"
#include "render/listing.h"
#include "render/picture.h"
#include "term/terminal.h"
#include "util.h"

static size_t find_member(const struct lt_file *file, struct lt_str name)
{
	struct lt_error err;
	size_t member;

	check(lt_file_find(&member, file, name, &err), &err);
	return member;
}

/* Returns the member that the words name, and sets *@index to the index that follows, or NULL. */
static size_t choose_member(const struct lt_file *file, const struct args *args, const char **index)
{
	const char *word = args->name ? args->name : "";
	size_t member, count = stored_count(file), length = strlen(word);

	*index = args->index;
	if (args->index || (args->name && !lt_file_find(&member, file, str_of(word), NULL)))
		return find_member(file, str_of(word));

	/* The longest name wins, so that one with brackets of its own can be indexed too. */
	while (length--) {
		*index = word + length;
		if (word[length] == '[' &&
		    !lt_file_find(&member, file, (struct lt_str){ word, length }, NULL))
			return member;
	}
	if (args->name && *word != '[') {
		const char *bracket = strrchr(word, '[');

		length = bracket ? (size_t)(bracket - word) : strlen(word);
		return find_member(file, (struct lt_str){ word, length });
	}
	if (!count)
		die_at(args->path, NULL, "it has no tensors");
	if (count > 1)
		die_at(args->path, NULL, "it has %zu tensors, so a name is needed; ls lists them",
		       count);
	return 0;
}

/* Whether the words may name a stored part of a scaled weight, which decoding would hide. */
static bool names_hidden_member(const struct lt_file *file, const char *word)
{
	size_t member;

	return word && lt_file_has_scales(file) && *word != '[' &&
	       lt_file_find(&member, file, (struct lt_str){ word, strcspn(word, "[") }, NULL) &&
	       lt_file_find(&member, file, str_of(word), NULL);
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

static void show_view(struct lt_tensor *t, enum lt_dtype stored, const char *index,
		      const struct args *args)
{
	struct lt_str name = lt_tensor_name(t);
	struct lt_tensor *flat = NULL;
	struct lt_error err;
	char *heading;

	if (args->as && !lt_dtype_casts(lt_tensor_dtype(t), LT_F32))
		die_at(args->path, &name, "%s cannot be cast to %s: casts are between real numbers",
		       lt_dtype_name(lt_tensor_dtype(t)), lt_dtype_name(args->as));
	if (needs_flattening(t, args))
		check(lt_tensor_reshape(&flat, t, &(int64_t){ -1 }, 1, &err), &err);
	heading = args->json ? json_heading(t, args) : text_heading(t, stored, index, args);
	if (args->heat) {
		print_heat(t, args, heading);
	} else {
		print_grid(flat ? flat : t, args, heading);
		puts(args->json ? "}" : "");
	}
	free(heading);
	lt_tensor_unref(flat);
}

int cmd_show(const struct args *args)
{
	struct lt_tensor *whole, *view;
	struct args shown = *args;
	struct lt_error err;
	struct model model;
	const char *index;
	size_t member;

	model_open_file(&model, args->path, args);
	if (names_hidden_member(model.file, args->name)) {
		model_close(&model);
		shown.decode = false;
		model_open_file(&model, args->path, &shown);
	}
	member = choose_member(model.file, args, &index);
	check(lt_file_tensor_at(&whole, model.file, member, &err), &err);
	if (is_quantised(whole)) {
		shown.as = args->as ? args->as : LT_F32;
		check(cast_check(whole, &shown, &err), &err);
	}
	view = apply_index(whole, index ? index : "...", args);
	show_view(view, lt_tensor_dtype(whole), index, &shown);
	lt_tensor_unref(view);
	lt_tensor_unref(whole);
	return model_close(&model);
}
