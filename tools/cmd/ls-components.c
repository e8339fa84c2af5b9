// SPDX-License-Identifier: MIT
/* tensor-inspect ls, for a folder whose models are its subfolders, as a diffusers pipeline's are.
 */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/cast.h"
#include "render/listing.h"
#include "term/output.h"
#include "term/table.h"
#include "util.h"

struct component {
	char *name; /* as it is */
	char *shown, *dtypes, *format;
	char *refusal; /* if it does not open */
	size_t tensors;
	uint64_t nbytes;
};

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && entry->d_type != DT_REG;
}

/* Whether the library's refusal of the folder is one that points to its subfolders. */
static bool holds_no_model(const struct args *args)
{
	struct lt_file_opts opts = file_opts(args);
	char *index = format("%s/model_index.json", args->path);
	struct lt_file *file = NULL;
	int ret = lt_file_open(&file, args->path, &opts, NULL);
	bool parent = ret == -ENOEXEC || (ret == -EINVAL && !access(index, F_OK));

	lt_file_unref(file);
	free(index);
	return parent;
}

static void add_up(struct component *c, const struct lt_file *file, enum lt_dtype as)
{
	bool seen[UINT8_MAX + 1] = { false };

	c->format = format("%s", lt_file_format(file));
	c->tensors = lt_file_count(file);
	for (size_t i = 0; i < c->tensors; i++) {
		struct lt_tensor *t;
		enum lt_dtype dtype;
		char *before = c->dtypes;

		if (lt_file_tensor_at(&t, file, i, NULL))
			continue;
		dtype = lt_tensor_dtype_as(t, as);
		c->nbytes += cast_nbytes(t, as);
		lt_tensor_unref(t);
		if (seen[dtype])
			continue;
		seen[dtype] = true;
		c->dtypes = format("%s%s%s", before ? before : "", before ? " " : "",
				   lt_dtype_name(dtype));
		free(before);
	}
}

/* False for what holds no weights, such as a tokenizer's folder. */
static bool open_component(struct component *c, const struct args *args, const char *name)
{
	char *path = format("%s/%s", args->path, name);
	struct lt_file_opts opts = file_opts(args);
	struct lt_file *file = NULL;
	struct lt_error err;
	struct stat st;
	int ret = -ENOEXEC;

	if (!stat(path, &st) && S_ISDIR(st.st_mode))
		ret = lt_file_open(&file, path, &opts, &err);
	free(path);
	if (ret == -ENOEXEC)
		return false;
	*c = (struct component){ .name = format("%s", name), .shown = escaped(str_of(name)) };
	if (ret) {
		warn_about(&err);
		c->refusal = format("%s", err.message);
	} else {
		add_up(c, file, args->as);
	}
	lt_file_unref(file);
	return true;
}

enum { NAME, FORMAT, TENSORS, DTYPES, SIZE, COLUMNS };

static void fill_row(struct cell *cells, size_t row, void *arg)
{
	const struct component *c = (const struct component *)arg + row;

	cells[NAME].text = c->shown;
	cells[FORMAT].text = c->refusal ? "unreadable" : c->format;
	if (c->refusal)
		return;
	set_cell(&cells[TENSORS], "%zu tensor%s", c->tensors, plural(c->tensors));
	cells[DTYPES].text = c->dtypes;
	set_cell(&cells[SIZE], "%s", HUMAN(c->nbytes));
}

static void print_text(const char *path, struct component *components, size_t count)
{
	struct column columns[COLUMNS] = {
		[FORMAT] = { .drop_order = 2 },
		[TENSORS] = { .right = true },
		[DTYPES] = { .drop_order = 1 },
		[SIZE] = { .right = true },
	};
	char *shown = escaped(str_of(path));
	uint64_t nbytes = 0;

	for (size_t i = 0; i < count; i++)
		nbytes += components[i].nbytes;
	printf("%s: %zu component%s, %s; open one by its subfolder\n\n", shown, count,
	       plural(count), HUMAN(nbytes));
	print_table(&(struct table){ columns, COLUMNS, NAME, count, fill_row, components });
	free(shown);
}

static void print_json(const struct component *components, size_t count)
{
	json_t *root = must(json_object()), *list = must(json_array());

	for (const struct component *c = components; c < components + count; c++) {
		json_t *item = must(json_object());

		set_json(item, "name", path_json(c->name));
		if (c->refusal) {
			set_json(item, "error", json_string(c->refusal));
		} else {
			set_json(item, "format", json_string(c->format));
			set_json(item, "count", json_integer((json_int_t)c->tensors));
			set_json(item, "nbytes", json_integer((json_int_t)c->nbytes));
		}
		append_json(list, item);
	}
	set_json(root, "components", list);
	put_json_line(root);
}

int list_components(const struct args *args)
{
	struct component *components;
	struct dirent **entries;
	size_t count = 0, opened = 0;
	bool parent;
	int found;

	/* Those options ask for tensors. */
	if (args->names || args->only.count || args->raw.layout.dtype)
		return -1;
	found = scandir(args->path, &entries, is_visible, versionsort);
	if (found < 0)
		return -1;
	parent = found && holds_no_model(args);
	components = new_array((size_t)found, sizeof(*components));
	for (int i = 0; i < found; i++) {
		count += parent && open_component(&components[count], args, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	if (count && args->json)
		print_json(components, count);
	else if (count)
		print_text(args->path, components, count);
	for (struct component *c = components; c < components + count; c++) {
		opened += !c->refusal;
		free(c->name);
		free(c->shown);
		free(c->dtypes);
		free(c->format);
		free(c->refusal);
	}
	free(components);
	if (!count)
		return -1;
	return opened ? 0 : EXIT_REFUSED;
}
