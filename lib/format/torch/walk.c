// SPDX-License-Identifier: MIT
/*
 * From a checkpoint's nested containers to tensors and metadata with dotted names.
 *
 * What is saved in several places gets a name in each. But objects often link to each other in all
 * directions, and the paths among them are then countless. So within an object, whatever leads into
 * a cycle is walked only once, and so is everything when the walk has grown long.
 */
#include "format/torch/walk.h"

#include <stdio.h>
#include <stdlib.h>

#include "io/cache.h"

#define DEPTH_MAX 500
/* The memo lets a short pickle list one container countless times, so each visit is charged. */
#define BUDGET (256 * MiB)
/* Past this, objects give only their tensors, so that the rest of the file is still reached. */
#define OBJECTS_BUDGET (64 * MiB)

static struct lt_str name_of(const struct lt_py_walk *w)
{
	return w->keys ? (struct lt_str){ w->name, w->len } : lt_cstr("data");
}

int lt_py_walk_charge(struct lt_py_walk *w, uint64_t bytes)
{
	w->charged += bytes;
	if (w->charged > BUDGET)
		return lt_fail(
			w->err, -E2BIG,
			"the pickle unfolds to names and values that are over the limit of %" PRIu64
			" bytes",
			BUDGET);
	return 0;
}

static bool is_sparing(const struct lt_py_walk *w)
{
	return w->objects && w->charged > OBJECTS_BUDGET;
}

static bool wants_values(struct lt_py_walk *w)
{
	w->omits_values |= !w->tensors_only && is_sparing(w);
	return !w->tensors_only && !is_sparing(w);
}

/* Copies text to the table. */
static int copy_text(struct lt_py_walk *w, struct lt_str *text)
{
	int ret = lt_py_walk_charge(w, text->len + 1);

	if (!ret && !(*text = lt_table_text(w->torch->table, *text)).data)
		return lt_fail_nomem(w->err);
	return ret;
}

int lt_py_walk_start_entry(struct lt_py_walk *w, struct lt_entry *entry)
{
	*entry = (struct lt_entry){ .name = name_of(w) };
	return copy_text(w, &entry->name);
}

int lt_py_walk_add_entry(struct lt_py_walk *w, struct lt_entry *entry, const struct lt_error *why)
{
	struct lt_torch *torch = w->torch;
	uint64_t cost = 2 * sizeof(*entry) + 2 * sizeof(int64_t) * entry->rank;
	int ret = 0;

	if (why && why->code == -ENOMEM)
		return lt_fail_nomem(w->err);
	if (why)
		ret = lt_table_mark_unreadable(torch->table, entry, torch->file->name, why, w->err);
	if (ret)
		return ret;
	if (why)
		cost += strlen(entry->fault->message);
	cost += torch->source_bytes;
	torch->source_bytes = 0;
	ret = lt_py_walk_charge(w, cost);
	return ret ? ret : lt_table_add_entry(torch->table, entry, w->err);
}

int lt_py_walk_add_tensor(struct lt_py_walk *w, struct lt_str function, const struct lt_py *args)
{
	struct lt_entry entry;
	struct lt_error why;
	int ret = lt_py_walk_start_entry(w, &entry);

	if (ret)
		return ret;
	ret = lt_torch_describe(w->torch, &entry, function, args, &why);
	return lt_py_walk_add_entry(w, &entry, ret ? &why : NULL);
}

int lt_py_walk_add_value(struct lt_py_walk *w, struct lt_meta value)
{
	struct lt_str key = name_of(w);
	int ret;

	if (!wants_values(w))
		return 0;
	ret = lt_py_walk_charge(w, 2 * sizeof(struct lt_keyed));
	if (!ret)
		ret = copy_text(w, &key);
	if (!ret && value.type == LT_META_TEXT)
		ret = copy_text(w, &value.text);
	return ret ? ret : lt_table_add_meta(w->torch->table, key, value, w->err);
}

/* Whatever has been searched once has been reported, if it holds a tensor. */
static bool may_hold_tensor(struct lt_py *o, unsigned int depth)
{
	bool found = false;

	if (!o || o->searched || o->walking)
		return false;
	o->searched = true;
	if (lt_torch_is_storage(o) || depth > DEPTH_MAX)
		return true;
	for (uint32_t i = 0; i < o->count; i++)
		found |= may_hold_tensor(o->items[i], depth + 1);
	return found;
}

/* For what lies past a limit. Within an object, that costs only the tensors that lie there. */
static __attribute__((noinline)) int stop_at(struct lt_py_walk *w, struct lt_py *o, bool too_deep)
{
	struct lt_error why, *err = w->objects ? &why : w->err;
	struct lt_entry entry;
	int ret;

	if (too_deep)
		lt_error_set(err, -E2BIG,
			     "the pickle's objects are nested over the limit of %d deep",
			     DEPTH_MAX);
	else
		lt_error_set(err, -E2BIG, "a name is over the limit of %d bytes",
			     LT_PY_WALK_NAME_MAX - 2);
	if (!w->objects)
		return -E2BIG;
	if (!may_hold_tensor(o, 0))
		return 0;
	ret = lt_py_walk_start_entry(w, &entry);
	return ret ? ret : lt_py_walk_add_entry(w, &entry, &why);
}

int lt_py_walk_key(struct lt_py_walk *w, struct lt_py *key, struct lt_py *child, lt_py_walk_fn *fn)
{
	size_t len = w->len, at = len + !!w->keys, room = sizeof(w->name) - at;
	size_t added = (size_t)lt_max(lt_py_key(w->name + at, room, key) + 1, 1) - 1;
	int ret = lt_py_walk_charge(w, LT_PY_WALK_VISIT_COST + lt_min(added, room));

	if (ret || !child)
		return ret;
	if (added + 1 >= room)
		return stop_at(w, child, false);
	if (w->keys++)
		w->name[len] = '.';
	w->len = at + added;
	ret = fn(w, child);
	w->keys--;
	w->len = len;
	return ret;
}

int lt_py_walk_named(struct lt_py_walk *w, const char *key, struct lt_py *child, lt_py_walk_fn *fn)
{
	return lt_py_walk_key(w, &(struct lt_py){ .kind = LT_PY_TEXT, .text = lt_cstr(key) }, child,
			      fn);
}

/* A key with no printed form, such as a parameter in an optimiser, is named by its position. */
int lt_py_walk_pair(struct lt_py_walk *w, struct lt_py *dict, uint32_t i)
{
	struct lt_py *key = dict->items[i];
	char name[sizeof("key#4294967295")];
	int ret;

	if (key->kind == LT_PY_TEXT || lt_py_key(name, 0, key) >= 0)
		return lt_py_walk_key(w, key, dict->items[i + 1], lt_py_walk);
	snprintf(name, sizeof(name), "key#%" PRIu32, i / 2);
	w->objects++;
	ret = lt_py_walk_named(w, name, key, lt_py_walk_tensors);
	w->objects--;
	return ret ? ret :
		     lt_py_walk_named(w, name + strlen("key"), dict->items[i + 1], lt_py_walk);
}

/* A class or a dtype is its name. */
static bool plain_value(struct lt_meta *out, struct lt_py *o)
{
	if (o->kind != LT_PY_GLOBAL)
		return lt_py_value(out, o);
	*out = lt_meta_text(o->text);
	return lt_utf8_valid(o->text);
}

/* Outside any object, an enum or the like is walked by itself, since the nesting lists it. */
static bool plain_item(struct lt_py_walk *w, struct lt_meta *out, struct lt_py *o)
{
	return plain_value(out, w->objects ? lt_py_unwrap(o) : o);
}

static int add_array(struct lt_py_walk *w, const struct lt_py *list)
{
	struct lt_meta *items;
	int ret;

	if (!wants_values(w))
		return lt_py_walk_charge(w, list->count);
	if (w->objects && list->count * sizeof(*items) > OBJECTS_BUDGET) {
		w->omits_values = true;
		return lt_py_walk_charge(w, list->count);
	}
	ret = lt_py_walk_charge(w, list->count * sizeof(*items));
	if (ret)
		return ret;
	items = lt_table_alloc(w->torch->table, list->count * sizeof(*items));
	if (!items)
		return lt_fail_nomem(w->err);
	for (uint32_t i = 0; !ret && i < list->count; i++)
		if (plain_item(w, &items[i], list->items[i]) && items[i].type == LT_META_TEXT)
			ret = copy_text(w, &items[i].text);
	if (ret)
		return ret;
	return lt_py_walk_add_value(
		w, (struct lt_meta){ LT_META_ARRAY, .array = { list->count, items } });
}

/* A list of plain values is one value. */
static int walk_list(struct lt_py_walk *w, struct lt_py *list)
{
	struct lt_meta unused;
	uint32_t plain = 0;
	int ret = 0;

	while (plain < list->count && plain_item(w, &unused, list->items[plain]))
		plain++;
	if (plain == list->count)
		return add_array(w, list);
	for (uint32_t i = 0; !ret && i < list->count; i++)
		ret = lt_py_walk_key(w, &(struct lt_py){ .kind = LT_PY_INT, .integer = i },
				     list->items[i], lt_py_walk);
	return ret;
}

static int walk_items(struct lt_py_walk *w, struct lt_py *o)
{
	int ret = 0;

	if (o->kind == LT_PY_OBJECT)
		return lt_py_walk_object(w, o);
	if (o->kind != LT_PY_DICT)
		return walk_list(w, o);
	for (uint32_t i = 0; !ret && i < o->count; i += 2)
		ret = lt_py_walk_pair(w, o, i);
	return ret;
}

/* Modules and tensors are named wherever they are, as they lead only to their own parts. */
static bool has_had_its_turn(const struct lt_py_walk *w, const struct lt_py *o)
{
	return w->objects && o->walked && (o->in_cycle || is_sparing(w)) &&
	       !lt_torch_makes_tensor(lt_py_maker(o)) && !lt_torch_is_module(o);
}

int lt_py_walk(struct lt_py_walk *w, struct lt_py *o)
{
	uint64_t links_back = w->links_back;
	struct lt_meta value;
	int ret = lt_py_walk_charge(w, LT_PY_WALK_VISIT_COST);

	if (ret || !o)
		return ret;
	if (o->walking || has_had_its_turn(w, o)) {
		w->links_back++;
		return 0;
	}
	if (plain_value(&value, o))
		return lt_py_walk_add_value(w, value);
	if (lt_torch_is_storage(o))
		return lt_py_walk_add_tensor(w, lt_cstr(""), o);
	if (o->kind < LT_PY_TUPLE || o->kind == LT_PY_PERSISTENT)
		return 0;
	if (w->depth == DEPTH_MAX)
		return stop_at(w, o, true);

	w->depth++;
	o->walking = true;
	ret = walk_items(w, o);
	o->walking = false;
	o->walked = true;
	o->in_cycle |= w->links_back != links_back;
	w->depth--;
	return ret;
}

int lt_py_walk_tensors(struct lt_py_walk *w, struct lt_py *o)
{
	bool before = w->tensors_only;
	int ret;

	w->tensors_only = true;
	ret = lt_py_walk(w, o);
	w->tensors_only = before;
	return ret;
}

static int remark(struct lt_py_walk *w)
{
	struct lt_torch *torch = w->torch;
	const struct lt_py *arrays = &torch->pickle.arrays;
	int ret = 0;

	for (uint32_t i = 0; i < arrays->count; i++)
		torch->table->omits_arrays |=
			!arrays->items[i]->listed && !arrays->items[i]->unpacked;
	if (torch->table->omits_arrays)
		ret = lt_table_remark(torch->table, torch->file, w->err,
				      "its pickle holds numpy arrays that are passed over");
	if (!ret && w->omits_values)
		ret = lt_table_remark(
			torch->table, torch->file, w->err,
			"its pickled objects have too many values, and some are passed over");
	return ret;
}

/* Keys such as 1 and "1", or "a.b" and "b" within "a", come to one name. */
static int seal(struct lt_py_walk *w)
{
	static const struct lt_error ambiguous = {
		-ENOTSUP, "the keys of several tensors come to this name; rename all but one"
	};
	struct lt_table *table = w->torch->table;
	int ret = lt_table_seal(table, LT_DUPLICATES_MARK, w->err);

	for (size_t i = 0; !ret && i < table->count; i++) {
		struct lt_entry *e = &table->entries[i];

		if (e->ambiguous && !(ret = lt_table_mark_unreadable(table, e, w->torch->file->name,
								     &ambiguous, w->err)))
			ret = lt_py_walk_charge(w, strlen(e->fault->message));
		e->ambiguous = false;
	}
	return ret;
}

int lt_torch_walk(struct lt_torch *torch, struct lt_py *root, struct lt_error *err)
{
	struct lt_py_walk w = { .torch = torch, .err = err };
	struct lt_py name = { .kind = LT_PY_TEXT, .text = torch->table->root_name };
	struct lt_table *table = torch->table;
	/* To parse a remote file again would repeat its requests, in a call that nothing can stop.
	 */
	bool keeps_nesting = !table->nesting && !table->depth && lt_cache_serves(torch->file);
	int ret;

	if (keeps_nesting)
		table->nesting = &table->kept_nesting;
	/* A bare tensor's attributes are named under it, as any other's are. */
	if (!name.text.data && lt_torch_makes_tensor(lt_py_maker(root)))
		name.text = name_of(&w);
	ret = name.text.data ? lt_py_walk_key(&w, &name, root, lt_py_walk) : lt_py_walk(&w, root);
	if (!ret)
		ret = remark(&w);
	if (!ret && table->nesting) {
		ret = lt_torch_nesting(table->nesting, root, table, w.outermost, w.outermost_count,
				       keeps_nesting ? NULL : err);
		/* The failure then comes to whoever asks for the nesting. */
		if (ret && keeps_nesting) {
			free(table->kept_nesting);
			table->kept_nesting = NULL;
			ret = 0;
		}
	}
	if (keeps_nesting)
		table->nesting = NULL;
	free(w.outermost);
	return ret ? ret : seal(&w);
}
