// SPDX-License-Identifier: MIT
/* Walking what a pickle makes by a call: tensors, numpy arrays, and objects of any class. */
#include <limits.h>

#include "format/torch/walk.h"

#define NOINLINE __attribute__((noinline)) /* its buffer stays out of the recursion */

static bool is_tensor(const struct lt_py *o)
{
	return lt_torch_is_storage(o) || lt_torch_makes_tensor(lt_py_maker(o)) || lt_py_is_array(o);
}

/*
 * Leaves out the versions of a state dict, and the attributes of a dict that only repeat its items,
 * which are its @entries.
 */
static int walk_attributes(struct lt_py_walk *w, struct lt_py *dict, const struct lt_py *entries)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < dict->count; i += 2) {
		struct lt_str key = lt_py_text(dict->items[i], LT_PY_TEXT);
		struct lt_py *value = dict->items[i + 1];

		if (entries && (value == lt_py_item(entries, i + 1) ||
				(key.len && lt_py_get(entries, key.data))))
			ret = lt_py_walk_charge(w, LT_PY_WALK_VISIT_COST +
							   lt_min(entries->count, KiB));
		else if (lt_str_is(key, "_metadata") && lt_py_part(value, LT_PY_ENTRIES))
			ret = lt_py_walk_key(w, dict->items[i], value, lt_py_walk_tensors);
		else
			ret = lt_py_walk_pair(w, dict, i);
	}
	return ret;
}

/* A state is a dict of attributes, that and another for the slots, or whatever its class likes. */
static int walk_state(struct lt_py_walk *w, struct lt_py *state, const struct lt_py *entries)
{
	struct lt_py *first = lt_py_item(state, 0), *slots = lt_py_item(state, 1);
	int ret = 0;

	if (lt_py_is(state, LT_PY_DICT))
		return walk_attributes(w, state, entries);
	if (is_tensor(state))
		return lt_py_walk_named(w, "state", state, lt_py_walk);
	if (!lt_py_is(state, LT_PY_TUPLE) || state->count != 2 || !lt_py_is(slots, LT_PY_DICT) ||
	    !(lt_py_is(first, LT_PY_DICT) || lt_py_is(first, LT_PY_NONE)))
		return lt_py_is(state, LT_PY_NONE) ? 0 : lt_py_walk(w, state);
	if (first->kind == LT_PY_DICT)
		ret = walk_attributes(w, first, entries);
	return ret ? ret : walk_attributes(w, slots, entries);
}

/* Whether the tensor that it makes has the values of its first argument. */
static bool wraps_tensor(struct lt_str function)
{
	return lt_str_starts(function, "torch._utils._rebuild_parameter") ||
	       lt_str_is(function, "torch.nn.parameter.Parameter") ||
	       lt_str_is(function, "torch._utils._rebuild_device_tensor_from_cpu_tensor");
}

/* A sparse tensor that is too large to be dense can still be put together by its user. */
static int walk_sparse_parts(struct lt_py_walk *w, struct lt_py *args)
{
	static const char *const names[] = { "compressed_indices", "indices", "values", "shape" };
	struct lt_py *data = lt_py_item(args, 1);
	uint32_t first = !is_tensor(lt_py_item(data, 2));
	int ret = lt_py_walk_named(w, "layout", lt_py_item(args, 0), lt_py_walk);

	for (uint32_t i = first; !ret && i < ARRAY_SIZE(names); i++)
		ret = lt_py_walk_named(w, names[i], lt_py_item(data, i - first), lt_py_walk);
	return ret;
}

static int walk_tensor(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_py *args = o->items[LT_PY_ARGS], *state = o->items[LT_PY_STATE];
	const struct lt_table *table = w->torch->table;
	struct lt_str function = lt_py_maker(o);
	const struct lt_entry *added;
	size_t index = table->count;
	int ret;

	if (lt_str_starts(function, "torch._tensor._rebuild_from_type") &&
	    lt_py_is(lt_py_arg(o, 0), LT_PY_GLOBAL)) {
		function = lt_py_arg(o, 0)->text;
		args = lt_py_arg(o, 2);
		state = lt_py_arg(o, 3);
	} else if (lt_str_is(function, "torch._utils._rebuild_parameter_with_state")) {
		state = lt_py_arg(o, 3);
	}
	if (wraps_tensor(function) && lt_torch_makes_tensor(lt_py_maker(lt_py_item(args, 0))))
		ret = lt_py_walk(w, lt_py_item(args, 0));
	else
		ret = lt_py_walk_add_tensor(w, function, args);
	if (ret || index == table->count)
		return ret;
	added = &table->entries[index];
	if (added->dtype && w->in_module)
		return 0;
	w->objects++;
	if (!added->dtype && added->fault->code == -E2BIG &&
	    lt_str_is(function, "torch._utils._rebuild_sparse_tensor"))
		ret = walk_sparse_parts(w, args);
	if (!ret && state)
		ret = walk_state(w, state, NULL);
	w->objects--;
	return ret;
}

static NOINLINE int add_array(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_entry entry;
	struct lt_error why;
	int ret = lt_py_walk_start_entry(w, &entry);

	if (ret)
		return ret;
	ret = lt_torch_describe_array(w->torch, &entry, o, &why);
	if (ret == -ENOTSUP || ret == -E2BIG)
		return lt_py_walk_charge(w, 2 * sizeof(int64_t) * entry.rank);
	o->listed = true;
	return lt_py_walk_add_entry(w, &entry, ret ? &why : NULL);
}

/* An array of objects has a list in place of its bytes. NULL for any other. */
static struct lt_py *objects_of(const struct lt_py *array)
{
	struct lt_py *data = lt_py_item(array->items[LT_PY_STATE], 4);

	return lt_py_is(data, LT_PY_LIST) ? data : NULL;
}

/* Its parts are the arguments, of which the first can be "/". */
static NOINLINE int add_path(struct lt_py_walk *w, const struct lt_py *parts)
{
	char path[PATH_MAX];
	size_t len = 0;

	for (uint32_t i = 0; i < parts->count; i++) {
		struct lt_str part = lt_py_text(parts->items[i], LT_PY_TEXT);

		if (!part.len || part.len + 1 >= sizeof(path) - len)
			return lt_py_walk_charge(w, len);
		if (len && path[len - 1] != '/' && path[len - 1] != '\\')
			path[len++] = '/';
		memcpy(path + len, part.data, part.len);
		len += part.len;
	}
	return lt_py_walk_add_value(
		w, lt_meta_text(len ? (struct lt_str){ path, len } : lt_cstr(".")));
}

/* Python 2 gives an OrderedDict its items as a list of pairs. */
static int walk_pairs(struct lt_py_walk *w, struct lt_py *list)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < list->count; i++) {
		struct lt_py *pair = list->items[i];

		if (pair->count == 2 && pair->kind != LT_PY_SET)
			ret = lt_py_walk_pair(w, pair, 0);
		else
			ret = lt_py_walk_key(w, &(struct lt_py){ .kind = LT_PY_INT, .integer = i },
					     pair, lt_py_walk_tensors);
	}
	return ret;
}

/* They are all there is of a named tuple. Of an object with more, they are how it was started. */
static int walk_arguments(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_py *args = o->items[LT_PY_ARGS], *first = lt_py_arg(o, 0);
	struct lt_str maker = lt_py_maker(o);

	if (!first)
		return 0;
	/* Protocol 1 saves a subclass of dict, list or tuple as (class, base, items). */
	if (lt_str_ends(maker, "._reconstructor") && !is_tensor(lt_py_arg(o, 2)))
		return lt_py_is(lt_py_arg(o, 2), LT_PY_NONE) ? 0 : lt_py_walk(w, lt_py_arg(o, 2));
	if (lt_str_is(maker, "collections.OrderedDict") && args->count == 1 && !is_tensor(first))
		return first->kind == LT_PY_LIST ? walk_pairs(w, first) : lt_py_walk(w, first);
	if (lt_torch_is_container(o) || o->items[LT_PY_STATE] || o->items[LT_PY_APPENDED])
		return lt_py_walk_named(w, "args", args, lt_py_walk_tensors);
	return lt_py_walk(w, args);
}

/* Bytes and numpy's dtypes are made of values that mean nothing by themselves. */
static bool is_opaque(const struct lt_py *o)
{
	struct lt_str maker = lt_py_maker(o);

	return lt_str_is(maker, "_codecs.encode") || lt_py_is_builtin(maker, "bytearray") ||
	       lt_py_made_by_numpy(o, "dtype") || lt_py_made_by_numpy(o, "scalar");
}

static int walk_parts(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_py *inner = lt_py_unwrap(o), *entries = o->items[LT_PY_ENTRIES];
	struct lt_str maker = lt_py_maker(o);
	int ret;

	if (is_opaque(o))
		return 0;
	if (lt_py_is_array(o)) {
		o->unpacked = true;
		return lt_py_walk(w, objects_of(o));
	}
	if (lt_str_starts(maker, "pathlib.") && !o->items[LT_PY_STATE])
		return add_path(w, o->items[LT_PY_ARGS]);
	if (inner != o && !lt_str_is(maker, "collections.OrderedDict") && !is_tensor(inner))
		return lt_py_walk(w, inner);

	ret = walk_arguments(w, o);
	if (!ret)
		ret = lt_py_walk(w, o->items[LT_PY_APPENDED]);
	for (uint32_t i = 0; !ret && entries && i < entries->count; i += 2)
		ret = lt_py_walk_pair(w, entries, i);
	/* Protocol 1 has a dict's items among the arguments. */
	if (!entries && lt_str_ends(maker, "._reconstructor"))
		entries = lt_py_entries(lt_py_arg(o, 2));
	w->objects++;
	if (!ret && o->items[LT_PY_STATE])
		ret = walk_state(w, o->items[LT_PY_STATE], entries);
	if (!ret && o->items[LT_PY_CALLED]->kind == LT_PY_OBJECT)
		ret = lt_py_walk_named(w, "class", o->items[LT_PY_CALLED], lt_py_walk_tensors);
	w->objects--;
	return ret;
}

/* Walks what is more than a container, and tells the nesting what it has given. */
static int walk_within(struct lt_py_walk *w, struct lt_py *o, lt_py_walk_fn *fn)
{
	const struct lt_table *table = w->torch->table;
	struct lt_torch_object *all, made = {
		.object = o,
		.name_len = w->len + !!w->keys,
		.entry = table->count,
		.meta = table->meta_count,
		.is_state_dict = fn == lt_py_walk_module,
	};
	int ret;

	w->objects++;
	ret = fn(w, o);
	if (--w->objects || ret || !table->nesting ||
	    (fn == lt_py_walk_dtensor && lt_torch_is_whole(o)))
		return ret;
	made.entry_end = table->count;
	made.meta_end = table->meta_count;
	all = lt_grow(w->outermost, w->outermost_count, sizeof(*all));
	if (!all)
		return lt_fail_nomem(w->err);
	w->outermost = all;
	all[w->outermost_count++] = made;
	return 0;
}

int lt_py_walk_object(struct lt_py_walk *w, struct lt_py *o)
{
	int ret;

	if (w->torch->table->places_dtensors && lt_torch_makes_tensor(lt_py_maker(o)) &&
	    lt_torch_is_dtensor(o))
		return lt_py_walk_placed(w, o);
	if (lt_torch_makes_tensor(lt_py_maker(o)))
		return lt_torch_is_dtensor(o) ? walk_within(w, o, lt_py_walk_dtensor) :
						walk_tensor(w, o);
	if (lt_py_is_array(o) && !objects_of(o))
		return add_array(w, o);
	/* For the searches among its attributes. */
	ret = lt_py_walk_charge(
		w, o->items[LT_PY_STATE] ? lt_min(o->items[LT_PY_STATE]->count, KiB) : 0);
	if (ret)
		return ret;
	if (lt_torch_is_module(o))
		return walk_within(w, o, lt_py_walk_module);
	return lt_torch_is_container(o) ? walk_parts(w, o) : walk_within(w, o, walk_parts);
}
