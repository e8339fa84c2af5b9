// SPDX-License-Identifier: MIT
/* The tied names of a state that Python has saved. docs/python.md has the format. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

/* Only the ties are parsed, as the rest can hold numbers and strings that jansson refuses. */
#define BEFORE_TIES(version) "{\"version\":" #version ",\"ties\":"
#define NOT_NESTED ",\"root\":null"

static json_t *parse_ties(struct lt_str text, bool *flat)
{
	size_t skip = strlen(BEFORE_TIES(1));
	json_error_t end;
	json_t *ties;

	if (strncmp(text.data, BEFORE_TIES(1), skip) != 0 &&
	    strncmp(text.data, BEFORE_TIES(2), skip) != 0)
		return NULL;
	ties = json_loadb(text.data + skip, text.len - skip, JSON_DISABLE_EOF_CHECK, &end);
	*flat = ties && !strncmp(text.data + skip + end.position, NOT_NESTED, strlen(NOT_NESTED));
	return ties;
}

int state_untie(struct untied *out, const struct model *model, const struct args *args,
		struct lt_error *err)
{
	struct lt_meta value;
	const char *name;
	json_t *ties, *stored;
	bool flat = false;
	size_t index;
	int ret = 0;

	*out = (struct untied){ 0 };
	if (lt_file_metadata_find(&value, model->file, STATE_KEY, NULL))
		return 0;
	ties = value.type == LT_META_TEXT ? parse_ties(value.text, &flat) : NULL;
	out->loses_more = !flat;
	out->items = new_array(json_object_size(ties), sizeof(*out->items));
	json_object_foreach(ties, name, stored) {
		struct lt_str target = { json_string_value(stored), json_string_length(stored) };
		struct lt_tensor *t;

		/* A shard that is opened alone has the ties of the others too. */
		if (!target.data || !is_picked(str_of(name), args) ||
		    !lt_file_find(&index, model->file, str_of(name), NULL) ||
		    lt_file_find(&index, model->file, target, NULL))
			continue;
		if ((ret = lt_file_tensor_at(&t, model->file, index, err)))
			break;
		out->items[out->count++] =
			(struct lt_save_item){ .tensor = t, .name = must(strdup(name)) };
	}
	json_decref(ties);
	return ret;
}

void untied_destroy(struct untied *untied)
{
	for (size_t i = 0; i < untied->count; i++) {
		lt_tensor_unref((struct lt_tensor *)untied->items[i].tensor);
		free((char *)untied->items[i].name);
	}
	free(untied->items);
}
