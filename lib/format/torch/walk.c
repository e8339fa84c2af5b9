// SPDX-License-Identifier: MIT
/* From a checkpoint's nested containers to tensors and metadata with dotted names. */
#include "format/torch/torch.h"

#define DEPTH_MAX 500
#define NAME_MAX_BYTES 8192
/* The memo lets a short pickle list one container countless times, so each visit is charged. */
#define BUDGET (256 * MiB)
#define VISIT_COST 32

struct walk {
	struct lt_torch *torch;
	struct lt_error *err;
	uint64_t charged;
	unsigned int depth, keys;
	size_t len;
	char name[NAME_MAX_BYTES];
};

static int walk(struct walk *w, struct lt_py *o);

static struct lt_str name_of(const struct walk *w)
{
	return w->keys ? (struct lt_str){ w->name, w->len } : lt_cstr("data");
}

static int charge(struct walk *w, uint64_t bytes)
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

static int too_deep(struct walk *w)
{
	return lt_fail(w->err, -E2BIG, "the pickle's objects are nested over the limit of %d deep",
		       DEPTH_MAX);
}

/* Copies text to the table. */
static int copy_text(struct walk *w, struct lt_str *text)
{
	int ret = charge(w, text->len + 1);

	if (!ret && !(*text = lt_table_text(w->torch->table, *text)).data)
		return lt_fail_nomem(w->err);
	return ret;
}

/*
 * Returns 1 if a tensor can be reached from @o. That ends the walk, so whatever has been searched
 * once holds none. A link back to what is being walked loses nothing.
 */
static int find_tensor(struct walk *w, struct lt_py *o, unsigned int depth)
{
	int ret = 0;

	if (!o || o->searched || o->walking)
		return 0;
	o->searched = true;
	if (lt_torch_is_storage(o) || lt_torch_makes_tensor(lt_py_text(o, LT_PY_GLOBAL)))
		return 1;
	if (depth > DEPTH_MAX)
		return too_deep(w);
	w->torch->table->omits_arrays |= lt_py_is_array(o);
	for (uint32_t i = 0; !ret && i < o->count; i++)
		ret = find_tensor(w, o->items[i], depth + 1);
	return ret;
}

/* Leaves out @part, which belongs to @owner, unless that would lose a tensor. */
static int skip(struct walk *w, struct lt_py *part, const struct lt_py *owner)
{
	int ret = find_tensor(w, part, w->depth);

	if (ret <= 0)
		return ret;
	return lt_fail(
		w->err, -ENOTSUP,
		"%s%s%s a pickled %s with tensors inside, which only its own code can name; save a module's state_dict(), or plain dicts and lists of tensors",
		w->keys ? "'" : "", w->keys ? LT_SHOW(name_of(w)) : "the checkpoint",
		w->keys ? "' is" : " is", LT_SHOW(lt_py_class(owner)));
}

static int add_tensor(struct walk *w, struct lt_str function, const struct lt_py *args)
{
	struct lt_table *table = w->torch->table;
	struct lt_entry entry = { .name = name_of(w) };
	struct lt_error why;
	int ret = copy_text(w, &entry.name);

	if (!ret && lt_torch_describe(w->torch, &entry, function, args, &why))
		ret = why.code == -ENOMEM ?
			      lt_fail_nomem(w->err) :
			      lt_table_mark_unreadable(table, &entry, w->torch->file->name, &why,
						       w->err);
	if (!ret)
		ret = charge(w, 2 * sizeof(entry) + 2 * sizeof(int64_t) * entry.rank +
					(entry.dtype ? 0 : strlen(entry.fault->message)));
	return ret ? ret : lt_table_add_entry(table, &entry, w->err);
}

static int add_value(struct walk *w, struct lt_meta value)
{
	struct lt_str key = name_of(w);
	int ret = charge(w, 2 * sizeof(struct lt_keyed));

	if (!ret)
		ret = copy_text(w, &key);
	if (!ret && value.type == LT_META_TEXT)
		ret = copy_text(w, &value.text);
	return ret ? ret : lt_table_add_meta(w->torch->table, key, value, w->err);
}

static int add_array(struct walk *w, const struct lt_py *list)
{
	struct lt_meta *items;
	int ret = charge(w, list->count * sizeof(*items));

	if (ret)
		return ret;
	items = lt_table_alloc(w->torch->table, list->count * sizeof(*items));
	if (!items)
		return lt_fail_nomem(w->err);
	for (uint32_t i = 0; !ret && i < list->count; i++)
		if (lt_py_value(&items[i], list->items[i]) && items[i].type == LT_META_TEXT)
			ret = copy_text(w, &items[i].text);
	return ret ? ret :
		     add_value(w,
			       (struct lt_meta){ LT_META_ARRAY, .array = { list->count, items } });
}

static int walk_child(struct walk *w, struct lt_py *key, struct lt_py *child,
		      const struct lt_py *owner)
{
	size_t len = w->len, at = len + !!w->keys, room = sizeof(w->name) - at;
	ssize_t added = lt_py_key(w->name + at, room, key);
	int ret;

	if (added < 0)
		return (ret = skip(w, key, owner)) ? ret : skip(w, child, owner);
	if ((size_t)added + 1 >= room)
		return lt_fail(w->err, -E2BIG, "a name is over the limit of %d bytes",
			       NAME_MAX_BYTES - 2);
	if (w->keys++)
		w->name[len] = '.';
	w->len = at + (size_t)added;
	ret = charge(w, (size_t)added);
	if (!ret)
		ret = walk(w, child);
	w->keys--;
	w->len = len;
	return ret;
}

/* A list of plain values is one value. */
static int walk_list(struct walk *w, struct lt_py *list)
{
	struct lt_meta unused;
	uint32_t plain = 0;
	int ret = 0;

	while (plain < list->count && lt_py_value(&unused, list->items[plain]))
		plain++;
	if (plain == list->count)
		return add_array(w, list);
	for (uint32_t i = 0; !ret && i < list->count; i++)
		ret = walk_child(w, &(struct lt_py){ .kind = LT_PY_INT, .integer = i },
				 list->items[i], list);
	return ret;
}

static int walk_dict(struct walk *w, struct lt_py *dict)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < dict->count; i += 2)
		if (!(ret = charge(w, VISIT_COST)))
			ret = walk_child(w, dict->items[i], dict->items[i + 1], dict);
	return ret;
}

/* Python 2 gives an OrderedDict its items as a list of pairs. */
static int walk_pairs(struct walk *w, struct lt_py *list)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < list->count; i++) {
		struct lt_py *pair = list->items[i];

		if (pair->count == 2 && pair->kind != LT_PY_SET)
			ret = walk_dict(w, pair);
		else if (!(ret = charge(w, VISIT_COST)))
			ret = skip(w, pair, list);
	}
	return ret;
}

/* A tensor's attributes are a dict, or that and another for its slots. */
static int walk_attributes(struct walk *w, struct lt_py *state)
{
	int ret = 0;

	if (!state || state->kind != LT_PY_TUPLE || state->count != 2)
		return lt_py_is(state, LT_PY_DICT) ? walk(w, state) : skip(w, state, state);
	for (uint32_t i = 0; !ret && i < 2; i++)
		ret = lt_py_is(state->items[i], LT_PY_DICT) ? walk(w, state->items[i]) :
							      skip(w, state->items[i], state);
	return ret;
}

/* Whether the tensor that it makes has the values of its first argument. */
static bool wraps_tensor(struct lt_str function)
{
	return lt_str_starts(function, "torch._utils._rebuild_parameter") ||
	       lt_str_is(function, "torch.nn.parameter.Parameter") ||
	       lt_str_is(function, "torch._utils._rebuild_device_tensor_from_cpu_tensor");
}

static int walk_tensor(struct walk *w, struct lt_py *o, struct lt_str function)
{
	struct lt_py *args = o->items[LT_PY_ARGS], *state = NULL;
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
		ret = walk(w, lt_py_item(args, 0));
	else
		ret = add_tensor(w, function, args);
	if (!ret)
		ret = walk_attributes(w, state);
	for (int part = LT_PY_STATE; !ret && part < LT_PY_PARTS; part++)
		ret = skip(w, o->items[part], o);
	return ret;
}

/* A dict whose keys are also its attributes has each item twice, and loses nothing with those. */
static int skip_state(struct walk *w, struct lt_py *o)
{
	struct lt_py *state = o->items[LT_PY_STATE], *entries = o->items[LT_PY_ENTRIES];
	int ret = 0;

	if (!entries || !lt_py_is(state, LT_PY_DICT))
		return skip(w, state, o);
	for (uint32_t i = 0; !ret && i < state->count; i++)
		if (!(ret = charge(w, VISIT_COST)) && state->items[i] != lt_py_item(entries, i))
			ret = skip(w, state->items[i], o);
	return ret;
}

/* Whatever its class, the items that an object is given are its own, as a dict's or list's are. */
static int walk_object(struct walk *w, struct lt_py *o)
{
	struct lt_str maker = lt_py_maker(o);
	struct lt_py *first = lt_py_arg(o, 0), *args = o->items[LT_PY_ARGS];
	bool is_dict = lt_str_is(maker, "collections.OrderedDict") ||
		       lt_str_is(maker, "collections.Counter");
	int ret;

	if (lt_torch_makes_tensor(maker))
		return walk_tensor(w, o, maker);
	w->torch->table->omits_arrays |= lt_py_is_array(o);
	if (is_dict && args->count == 1)
		ret = first->kind == LT_PY_LIST ? walk_pairs(w, first) : walk(w, first);
	else if (lt_str_is(maker, "torch.Size") && args->count == 1)
		ret = walk(w, first);
	else
		ret = skip(w, args, o);
	if (!ret)
		ret = skip(w, o->items[LT_PY_CALLED], o);
	if (!ret)
		ret = skip_state(w, o);
	if (!ret)
		ret = walk(w, o->items[LT_PY_APPENDED]);
	return ret ? ret : walk(w, o->items[LT_PY_ENTRIES]);
}

static int walk(struct walk *w, struct lt_py *o)
{
	struct lt_meta value;
	int ret = charge(w, VISIT_COST);

	/* What holds itself has nothing more to give. */
	if (ret || !o || o->walking)
		return ret;
	if (lt_py_value(&value, o))
		return add_value(w, value);
	if (lt_torch_is_storage(o))
		return add_tensor(w, lt_cstr(""), o);
	if (o->kind != LT_PY_DICT && o->kind != LT_PY_LIST && o->kind != LT_PY_TUPLE &&
	    o->kind != LT_PY_OBJECT)
		return skip(w, o, o);
	if (w->depth == DEPTH_MAX)
		return too_deep(w);

	w->depth++;
	o->walking = true;
	if (o->kind == LT_PY_DICT)
		ret = walk_dict(w, o);
	else
		ret = o->kind == LT_PY_OBJECT ? walk_object(w, o) : walk_list(w, o);
	o->walking = false;
	w->depth--;
	return ret;
}

/* Keys such as 1 and "1", or "a.b" and "b" within "a", come to one name. */
static int seal(struct walk *w)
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
			ret = charge(w, strlen(e->fault->message));
		e->ambiguous = false;
	}
	return ret;
}

int lt_torch_walk(struct lt_torch *torch, struct lt_py *root, struct lt_error *err)
{
	struct walk w = { .torch = torch, .err = err };
	struct lt_py name = { .kind = LT_PY_TEXT, .text = name_of(&w) };
	/* A bare tensor's attributes are named under it, as any other's are. */
	int ret = lt_torch_makes_tensor(lt_py_maker(root)) ? walk_child(&w, &name, root, root) :
							     walk(&w, root);

	if (!ret && torch->table->omits_arrays)
		ret = lt_table_remark(torch->table, torch->file, err,
				      "its pickle holds numpy arrays, which are passed over");
	if (!ret && torch->table->nesting)
		ret = lt_torch_nesting(torch->table->nesting, root, err);
	return ret ? ret : seal(&w);
}
