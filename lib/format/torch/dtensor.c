// SPDX-License-Identifier: MIT
/*
 * One rank's part of a DTensor. It is named NAME._local_tensor, so that it cannot pass for the
 * whole, and the metadata under NAME say where in the whole it lies.
 */
#include <stdio.h>

#include "format/torch/walk.h"

#define MESH_RANK_MAX 16
#define PLACEMENT_MAX 64

enum { ARG_FUNCTION, ARG_CLASS, ARG_ARGS, ARG_STATE };
enum { WRAPPER_SHAPE = 2, VIEW_SHAPE = 2 };

/* Its attributes are slots. */
static struct lt_py *attribute(const struct lt_py *o, const char *name)
{
	const struct lt_py *state = lt_py_arg(o, ARG_STATE);

	return lt_py_get(lt_py_is(state, LT_PY_TUPLE) ? lt_py_item(state, 1) : state, name);
}

static struct lt_py *spec(const struct lt_py *o, const char *name)
{
	return lt_py_attribute(attribute(o, "_spec"), name);
}

bool lt_torch_is_dtensor(const struct lt_py *o)
{
	struct lt_str class = lt_py_text(lt_py_arg(o, ARG_CLASS), LT_PY_GLOBAL);

	return lt_str_starts(class, "torch.distributed.") && lt_str_ends(class, ".DTensor") &&
	       attribute(o, "_local_tensor");
}

/* The product of a number, or of a tuple of them; 0 for anything else. */
static uint64_t size_of(const struct lt_py *o)
{
	uint64_t size = lt_py_is(o, LT_PY_TUPLE) && o->count <= MESH_RANK_MAX;

	if (lt_py_is(o, LT_PY_INT))
		return (uint64_t)o->integer;
	for (uint32_t i = 0; size && i < o->count; i++)
		if (!lt_py_is(o->items[i], LT_PY_INT) ||
		    !lt_mul_fits(&size, size, (uint64_t)o->items[i]->integer))
			return 0;
	return size;
}

/* 0 if it is not known. Versions of PyTorch keep a tensor of ranks, a layout, or one per axis. */
static uint64_t mesh_size(const struct lt_py *o, uint32_t axis)
{
	const struct lt_py *mesh = spec(o, "mesh"), *layout = lt_py_attribute(mesh, "_layout");
	const struct lt_py *axes = lt_py_attribute(layout, "axes");
	const struct lt_py *ranks = lt_py_attribute(mesh, "mesh");

	if (axes)
		return size_of(lt_py_attribute(lt_py_item(axes, axis), "shape"));
	if (lt_py_is(ranks, LT_PY_OBJECT))
		return size_of(lt_py_item(lt_py_arg(ranks, VIEW_SHAPE), axis));
	return size_of(lt_py_item(lt_py_attribute(layout, "shape"), axis));
}

static const struct lt_py *placements_of(const struct lt_py *o)
{
	const struct lt_py *placements = spec(o, "placements");

	return placements && placements->count <= MESH_RANK_MAX &&
			       (placements->kind == LT_PY_TUPLE || placements->kind == LT_PY_LIST) ?
		       placements :
		       NULL;
}

bool lt_torch_is_whole(const struct lt_py *o)
{
	const struct lt_py *placements = placements_of(o);

	for (uint32_t i = 0; placements && i < placements->count; i++) {
		struct lt_str class = lt_py_class(placements->items[i]);

		if (!lt_str_ends(class, ".Replicate") &&
		    !(lt_str_ends(class, "Shard") && mesh_size(o, i) == 1))
			return false;
	}
	return placements;
}

/* Such as "Shard(dim=0)". */
static struct lt_str format_placement(char text[PLACEMENT_MAX], struct lt_py *placement)
{
	struct lt_py *state = lt_py_part(placement, LT_PY_STATE);
	const char *class = lt_py_class(placement).data, *dot = strrchr(class, '.');
	int len = snprintf(text, PLACEMENT_MAX, "%s(", dot ? dot + 1 : class);

	for (uint32_t i = 0; lt_py_is(state, LT_PY_DICT) && i < state->count && len < PLACEMENT_MAX;
	     i += 2) {
		char value[PLACEMENT_MAX] = "?";
		ssize_t n = lt_py_key(value, sizeof(value) - 1, state->items[i + 1]);

		len += snprintf(text + len, PLACEMENT_MAX - (size_t)len, "%s%.64s=%.*s",
				i ? ", " : "", lt_py_text(state->items[i], LT_PY_TEXT).data,
				n < 0 ? 1 : (int)n, n < 0 ? "?" : value);
	}
	if (len >= PLACEMENT_MAX - 1)
		return lt_cstr("?");
	text[len++] = ')';
	return lt_utf8_valid((struct lt_str){ text, (size_t)len }) ?
		       (struct lt_str){ text, (size_t)len } :
		       lt_cstr("?");
}

static __attribute__((noinline)) int add_placements(struct lt_py_walk *w, const struct lt_py *o)
{
	const struct lt_py *placements = placements_of(o);
	struct lt_py values[2][MESH_RANK_MAX], *items[2][MESH_RANK_MAX];
	struct lt_py names = { .kind = LT_PY_LIST, .items = items[0] };
	struct lt_py sizes = { .kind = LT_PY_LIST, .items = items[1] };
	char texts[MESH_RANK_MAX][PLACEMENT_MAX];
	int ret;

	if (!placements)
		return 0;
	for (uint32_t i = 0; i < placements->count; i++) {
		uint64_t size = mesh_size(o, i);

		values[0][i] = (struct lt_py){ .kind = LT_PY_TEXT };
		values[0][i].text = format_placement(texts[i], placements->items[i]);
		values[1][i] = (struct lt_py){ .kind = size ? LT_PY_INT : LT_PY_NONE };
		values[1][i].integer = (int64_t)size;
		names.items[names.count++] = &values[0][i];
		sizes.items[sizes.count++] = &values[1][i];
	}
	ret = lt_py_walk_named(w, "placements", &names, lt_py_walk);
	return ret ? ret : lt_py_walk_named(w, "mesh_shape", &sizes, lt_py_walk);
}

int lt_py_walk_dtensor(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_py *local = attribute(o, "_local_tensor"), *mesh = spec(o, "mesh");
	struct lt_py *names = lt_py_attribute(mesh, "_mesh_dim_names");
	/* For the searches among attributes, which a pickle can make long. */
	int ret = lt_py_walk_charge(w, KiB);

	if (ret)
		return ret;
	if (lt_torch_is_whole(o))
		return lt_py_walk(w, local);
	ret = lt_py_walk_named(w, "_local_tensor", local, lt_py_walk);
	if (!ret)
		ret = lt_py_walk_named(
			w, "shape", lt_py_item(lt_py_arg(o, ARG_ARGS), WRAPPER_SHAPE), lt_py_walk);
	if (!ret)
		ret = add_placements(w, o);
	if (!ret)
		ret = lt_py_walk_named(w, "mesh_dim_names",
				       names ? names : lt_py_attribute(mesh, "mesh_dim_names"),
				       lt_py_walk);
	if (!ret)
		ret = lt_py_walk_named(w, "coordinate", lt_py_attribute(mesh, "_coordinate_on_dim"),
				       lt_py_walk);
	return ret;
}
