// SPDX-License-Identifier: MIT
/*
 * A pickled nn.Module gives the names that its state_dict() would: its parameters, its persistent
 * buffers, and then the same of each submodule. It is known by its attributes, whatever its class.
 */
#include "format/torch/walk.h"

/* A quantised convolution has a tuple for its state. */
enum { CONV_WEIGHT = 10, CONV_BIAS, CONV_SCALE, CONV_ZERO_POINT, CONV_TRAINING, CONV_ITEMS };

/* A torch.fx.GraphModule has them as an argument. */
static struct lt_py *attributes_of(const struct lt_py *o)
{
	struct lt_py *state = lt_py_part(o, LT_PY_STATE);

	if (lt_str_starts(lt_py_maker(o), "torch.fx.graph_module.reduce_"))
		return lt_py_arg(o, 0);
	/* With slots too. */
	return lt_py_is(state, LT_PY_TUPLE) && state->count == 2 ? state->items[0] : state;
}

static bool is_quantised(const struct lt_py *o)
{
	struct lt_str class = lt_py_class(o);

	return lt_str_starts(class, "torch.") && strstr(class.data, ".quantized.");
}

static bool is_quantised_conv(const struct lt_py *o)
{
	const struct lt_py *state = lt_py_part(o, LT_PY_STATE);

	return lt_py_is(state, LT_PY_TUPLE) && state->count == CONV_ITEMS && is_quantised(o);
}

/* What torch.compile() returns has the module that it wraps as an argument. */
static bool is_compiled(const struct lt_py *o)
{
	return lt_str_is(lt_py_maker(o), "torch._dynamo.eval_frame.OptimizedModule");
}

bool lt_torch_is_module(const struct lt_py *o)
{
	const struct lt_py *attributes = attributes_of(o);

	return (lt_py_get(attributes, "_parameters") && lt_py_get(attributes, "_buffers") &&
		lt_py_get(attributes, "_modules")) ||
	       is_quantised_conv(o) || is_compiled(o);
}

/* A state dict makes tensors of a quantised module's scale and zero point. */
static int add_number(struct lt_py_walk *w, struct lt_py *o)
{
	bool real = o->kind == LT_PY_FLOAT;
	static const int64_t no_shape[1];
	struct lt_entry entry;
	struct lt_error why;
	void *held;
	int ret;

	if (!real && o->kind != LT_PY_INT)
		return lt_py_walk(w, o);
	ret = lt_py_walk_start_entry(w, &entry);
	if (ret)
		return ret;
	entry.shape = no_shape;
	entry.dtype = real ? LT_F32 : LT_I64;
	entry.nbytes = lt_dtype_bytes(entry.dtype, 1);
	if (lt_torch_hold(&held, w->torch, &entry, &why))
		return lt_py_walk_add_entry(w, &entry, &why);
	if (real)
		*(float *)held = (float)o->real;
	else
		*(int64_t *)held = o->integer;
	return lt_py_walk_add_entry(w, &entry, NULL);
}

static int walk_quantised_conv(struct lt_py_walk *w, struct lt_py *state)
{
	static const char *const names[] = { "weight", "bias", "scale", "zero_point" };
	int ret = 0;

	for (int i = CONV_WEIGHT; !ret && i < CONV_TRAINING; i++)
		ret = lt_py_walk_named(w, names[i - CONV_WEIGHT], state->items[i],
				       i < CONV_SCALE ? lt_py_walk : add_number);
	return ret;
}

/* Packed weights are objects of C++ classes, which are saved as (state, class). */
static int walk_quantised(struct lt_py_walk *w, struct lt_py *attributes)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < attributes->count; i += 2) {
		struct lt_py *key = attributes->items[i], *value = attributes->items[i + 1];
		struct lt_str name = lt_py_text(key, LT_PY_TEXT);

		if (lt_str_is(lt_py_class(value), "torch.ScriptObject"))
			ret = lt_py_walk_key(w, key, lt_py_item(value->items[LT_PY_STATE], 0),
					     lt_py_walk);
		else if (lt_str_is(name, "scale") || lt_str_is(name, "zero_point"))
			ret = lt_py_walk_key(w, key, value, add_number);
		else
			ret = lt_py_walk_charge(w, LT_PY_WALK_VISIT_COST);
	}
	return ret;
}

static bool is_among(const struct lt_py *key, const struct lt_py *names)
{
	for (uint32_t i = 0; names && i < names->count; i++)
		if (lt_py_is(key, LT_PY_TEXT) &&
		    lt_str_equal(key->text, lt_py_text(names->items[i], LT_PY_TEXT)))
			return true;
	return false;
}

static int walk_member(struct lt_py_walk *w, struct lt_py *key, struct lt_py *value,
		       const struct lt_py *left_out)
{
	uint64_t compared = left_out ? left_out->count : 0;
	int ret = lt_py_walk_charge(w, 1 + compared * (1 + lt_py_text(key, LT_PY_TEXT).len / 64));

	if (ret || !key || lt_py_is(value, LT_PY_NONE) || is_among(key, left_out))
		return ret;
	return lt_py_walk_key(w, key, value, lt_py_walk);
}

/* Python 2 gives an OrderedDict its items as a list of pairs. */
static int walk_members(struct lt_py_walk *w, struct lt_py *members, const struct lt_py *left_out)
{
	struct lt_py *dict = lt_py_entries(members), *pairs = lt_py_unwrap(members);
	int ret = 0;

	for (uint32_t i = 0; !ret && dict && i < dict->count; i += 2)
		ret = walk_member(w, dict->items[i], dict->items[i + 1], left_out);
	for (uint32_t i = 0; !ret && lt_py_is(pairs, LT_PY_LIST) && i < pairs->count; i++)
		ret = walk_member(w, lt_py_item(pairs->items[i], 0), lt_py_item(pairs->items[i], 1),
				  left_out);
	return ret;
}

static int walk_state_dict(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_py *attributes = attributes_of(o);
	int ret;

	if (is_compiled(o))
		return lt_py_walk_named(w, "_orig_mod", lt_py_arg(o, 0), lt_py_walk);
	if (is_quantised_conv(o))
		return walk_quantised_conv(w, o->items[LT_PY_STATE]);
	ret = walk_members(w, lt_py_get(attributes, "_parameters"), NULL);
	if (!ret)
		ret = walk_members(
			w, lt_py_get(attributes, "_buffers"),
			lt_py_unwrap(lt_py_get(attributes, "_non_persistent_buffers_set")));
	if (!ret && is_quantised(o))
		ret = walk_quantised(w, attributes);
	return ret ? ret : walk_members(w, lt_py_get(attributes, "_modules"), NULL);
}

int lt_py_walk_module(struct lt_py_walk *w, struct lt_py *o)
{
	bool before = w->in_module;
	int ret;

	w->in_module = true;
	ret = walk_state_dict(w, o);
	w->in_module = before;
	return ret;
}
