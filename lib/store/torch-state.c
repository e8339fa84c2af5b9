// SPDX-License-Identifier: MIT
/*
 * A PyTorch checkpoint's nesting as a state, which is the form that safetensors metadata holds it
 * in. lt_file_nesting(3) and docs/python.md describe the two. They differ so little that the tree
 * of the first is edited into the second.
 */
#include <jansson.h>
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

/* The tree takes up to 40 times the memory of its text. This is some 100,000 tensors. */
#define NESTING_MAX (12 * MiB)

struct converter {
	const struct lt_file *file;
	size_t tensors; /* how many have been met, which is in the order of the file's members */
	int version; /* of the state's format: the first that has all the nodes */
	bool out_of_memory;
	bool misplaced; /* a tensor is within a key or a set */
	unsigned int whole; /* how many keys and sets it is within */
	size_t omissions, objects; /* the second have become dicts */
	char omitted[512]; /* as many of them as fit, for the message */
};

static bool convert_node(struct converter *c, json_t *node, const char *key);

static void set_member(struct converter *c, json_t *object, const char *name, json_t *value)
{
	c->out_of_memory |= json_object_set_new(object, name, value) != 0;
}

static bool is_tensor(const json_t *node)
{
	return json_object_get(node, "tensor");
}

/* Returns whether nothing within @node was left out, as a key or a set needs. */
static bool convert_whole(struct converter *c, json_t *node, const char *key)
{
	size_t before = c->omissions;

	c->whole++;
	convert_node(c, node, key);
	c->whole--;
	return c->omissions == before;
}

/* An item that is left out becomes None, so that the others keep their positions. */
static void convert_items(struct converter *c, json_t *items, const char *key)
{
	for (size_t i = 0; i < json_array_size(items); i++)
		if (!convert_node(c, json_array_get(items, i), key))
			json_array_set_new(items, i, json_null());
}

static void convert_pairs(struct converter *c, json_t *pairs, const char *outer_key)
{
	size_t kept = 0;

	for (size_t i = 0; i < json_array_size(pairs); i++) {
		json_t *pair = json_array_get(pairs, i), *key = json_array_get(pair, 0);

		/* A class or an object that is a key becomes what it is in the tensors' names. */
		if (json_object_get(key, "name"))
			json_array_set(pair, 0, json_object_get(key, "name"));
		else if (json_object_get(key, "global"))
			json_array_set(pair, 0, json_object_get(key, "global"));
		key = json_array_get(pair, 0);
		if (convert_whole(c, key, outer_key) &&
		    convert_node(c, json_array_get(pair, 1),
				 json_is_string(key) ? json_string_value(key) : outer_key))
			json_array_set(pairs, kept++, pair);
	}
	while (json_array_size(pairs) > kept)
		json_array_remove(pairs, json_array_size(pairs) - 1);
}

/* A module's state dict becomes an ordered dict with the version of each submodule. */
static void convert_versions(struct converter *c, json_t *node, json_t *metadata)
{
	json_t *modules = json_object(), *pairs = json_object_get(metadata, "dict");

	convert_pairs(c, pairs, "_metadata");
	for (size_t i = 0; i < json_array_size(pairs); i++) {
		json_t *notes, *entries, *version;
		const char *name, *key;

		if (json_unpack(json_array_get(pairs, i), "[so]", &name, &notes) ||
		    !(entries = json_object_get(notes, "dict")))
			continue;
		if (!json_unpack(entries, "[[so]!]", &key, &version) && !strcmp(key, "version") &&
		    json_is_integer(version))
			notes = version;
		set_member(c, modules, name, json_incref(notes));
	}
	set_member(c, node, "ordered", json_incref(json_object_get(node, "dict")));
	set_member(c, node, "modules", modules);
	json_object_del(node, "dict");
	json_object_del(node, "metadata");
}

static void note(struct converter *c, const json_t *class, const char *key, const char *fate)
{
	size_t used = strlen(c->omitted);

	snprintf(c->omitted + used, sizeof(c->omitted) - used, "%s%s in '%s'%s", used ? ", " : "",
		 LT_SHOW(lt_cstr(json_string_value(class))), LT_SHOW(lt_cstr(key)), fate);
}

/* An object becomes a dict of the tensors and values that were found in it. */
static void convert_members(struct converter *c, json_t *node, const char *key)
{
	json_t *members = json_object_get(node, "members");

	note(c, json_object_get(node, "object"), key, " (now a dict)");
	c->objects++;
	convert_pairs(c, members, key);
	set_member(c, node, "dict", json_incref(members));
	json_object_del(node, "object");
	json_object_del(node, "members");
}

/* Returns false if a state cannot hold @node at all. @key is the nearest name above it. */
static bool convert_node(struct converter *c, json_t *node, const char *key)
{
	void *first = json_object_iter(node);
	const char *tag = first ? json_object_iter_key(first) : "";
	json_t *content = json_object_iter_value(first);

	if (json_is_array(node)) {
		convert_items(c, node, key);
	} else if (is_tensor(node)) {
		struct lt_str name = lt_file_name(c->file, c->tensors++);

		c->misplaced |= c->whole;
		json_object_del(node, "numpy");
		if (name.data)
			set_member(c, node, "tensor", json_stringn_nocheck(name.data, name.len));
	} else if (!strcmp(tag, "tuple")) {
		convert_items(c, content, key);
	} else if (!strcmp(tag, "set")) {
		return convert_whole(c, content, key);
	} else if (!strcmp(tag, "dict") || !strcmp(tag, "counter")) {
		convert_pairs(c, content, key);
		if (json_object_get(node, "metadata"))
			convert_versions(c, node, json_object_get(node, "metadata"));
		if (!json_object_get(node, "dict"))
			c->version = 2;
	} else if (json_object_get(node, "members") && !c->whole) {
		convert_members(c, node, key);
	} else if (!strcmp(tag, "global") || !strcmp(tag, "object")) {
		note(c, content, key, "");
		c->omissions++;
		return false;
	}
	return true;
}

/* Whether it is a tensor, or a dict of only those by name. */
static bool is_flat(const json_t *root)
{
	const json_t *pairs = json_object_get(root, "dict");

	for (size_t i = 0; i < json_array_size(pairs); i++) {
		const json_t *pair = json_array_get(pairs, i);

		if (!json_is_string(json_array_get(pair, 0)) || !is_tensor(json_array_get(pair, 1)))
			return false;
	}
	return pairs || is_tensor(root);
}

static const char *label(const struct lt_file *file)
{
	return lt_file_part(file, 0) ? lt_file_part(file, 0) : "the checkpoint";
}

static int omit_all(const struct lt_file *file, const char *why, struct lt_error *err)
{
	lt_error_set(err, -ENOTSUP, "%s: its nesting is left out, as %s", label(file), why);
	return 1;
}

static int convert_root(char **out, const struct lt_file *file, json_t *root, struct lt_error *err)
{
	struct converter c = { .file = file, .version = 1 };
	bool flat = is_flat(root);
	json_t *state;

	if (flat && !json_object_get(root, "metadata"))
		return 0;
	if (!json_object_get(root, "dict") && !json_object_get(root, "members"))
		return omit_all(file, "the top of a state must be a dict", err);
	convert_node(&c, root, "");
	if (c.tensors != lt_file_count(file) || c.misplaced)
		return omit_all(file, "some tensors are not items of dicts, lists or tuples", err);

	/* Of a module's own state dict, the names say all but the versions of its submodules. */
	if (flat)
		state = json_pack("{s:i,s:{},s:n,s:O}", "version", 1, "ties", "root", "modules",
				  json_object_get(root, "modules"));
	else
		state = json_pack("{s:i,s:{},s:O}", "version", c.version, "ties", "root", root);
	*out = c.out_of_memory ? NULL : json_dumps(state, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(state);
	if (!*out)
		return lt_fail_nomem_in(err, label(file));
	if (c.omissions + c.objects)
		lt_error_set(err, -ENOTSUP,
			     "%s: a state cannot hold %zu of its values, which are left out%s: %s",
			     label(file), c.omissions + c.objects, c.objects ? " or changed" : "",
			     c.omitted);
	return c.omissions + c.objects > 0;
}

/*
 * jansson refuses a whole text for one integer of 2^63 or more, such as a random seed. Each has at
 * least 19 digits, which is room for an object node, so that only that value is left out.
 */
static void replace_large_integers(char *text)
{
	static const char node[] = "{\"object\":\"uint64\"}";
	bool in_string = false;

	for (char *at = text; *at;) {
		size_t digits = in_string ? 0 : strspn(at + (*at == '-'), "0123456789");

		if (digits && *at != '-' && strtoull(at, NULL, 10) > INT64_MAX)
			memcpy(memset(at, ' ', digits), node, sizeof(node) - 1);
		in_string ^= *at == '"';
		at += digits ? digits + (*at == '-') : 1 + (*at == '\\');
	}
}

static int convert_text(char **out, const struct lt_file *file, char *nesting, struct lt_error *err)
{
	json_t *root;
	int ret = 0;

	if (strlen(nesting) > NESTING_MAX)
		return omit_all(file, "it is too large", err);
	replace_large_integers(nesting);
	errno = 0;
	root = json_loads(nesting, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	/* Short of memory, jansson blames the text, or goes on without a character. */
	if (!root || errno == ENOMEM)
		ret = lt_fail_nomem_in(err, label(file));
	else
		ret = convert_root(out, file, root, err);
	json_decref(root);
	return ret;
}

int lt_file_torch_state(char **out, const struct lt_file *file, struct lt_error *err)
{
	char *nesting;
	int ret = lt_file_nesting(&nesting, file, err);

	*out = NULL;
	if (ret == -E2BIG)
		return omit_all(file, "it is too large", err);
	if (ret)
		return ret == -ENODATA ? 0 : ret;
	ret = convert_text(out, file, nesting, err);
	free(nesting);
	return ret;
}
