// SPDX-License-Identifier: MIT
/*
 * One rank's part of a DTensor. It is named NAME._local_tensor, so that it cannot pass for the
 * whole, and the metadata under NAME say where in the whole it lies. Where the files of all ranks
 * are to be joined, it is named NAME, and its place is worked out.
 */
#include "format/torch/dtensor.h"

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

/* One dimension of the mesh. */
struct axis {
	uint64_t size, index;
	int64_t dim; /* of the tensor, which it cuts; or -1 */
	uint64_t split_factor; /* 0 unless it is a strided shard */
};

static int read_axis(struct axis *a, const struct lt_py *o, uint32_t i, uint32_t rank,
		     struct lt_error *why)
{
	struct lt_py *placement = placements_of(o)->items[i];
	const struct lt_py *index =
		lt_py_item(lt_py_attribute(spec(o, "mesh"), "_coordinate_on_dim"), i);
	const struct lt_py *dim = lt_py_attribute(placement, "dim");
	struct lt_str class = lt_py_class(placement);
	bool strided = lt_str_ends(class, "._StridedShard");
	char text[PLACEMENT_MAX];

	*a = (struct axis){ .size = mesh_size(o, i), .dim = -1 };
	if (!lt_py_is(index, LT_PY_INT) || a->size > INT32_MAX ||
	    (a->index = (uint64_t)index->integer) >= a->size)
		return lt_fail(why, -ENOTSUP, "it does not say where in its mesh the rank is");
	if (lt_str_ends(class, ".Replicate"))
		return 0;
	if (strided)
		a->split_factor = size_of(lt_py_attribute(placement, "split_factor"));
	if (lt_py_is(dim, LT_PY_INT))
		a->dim = dim->integer < 0 ? dim->integer + rank : dim->integer;
	if (a->dim >= 0 && a->dim < rank && (a->split_factor || lt_str_ends(class, ".Shard")))
		return 0;
	return lt_fail(why, -ENOTSUP, "its placement, %s, is not supported; save it with dcp.save",
		       LT_SHOW(format_placement(text, placement)));
}

/* As torch.chunk does, which leaves the last ranks less or nothing. */
static void cut(int64_t *corner, int64_t *shape, const struct axis *a)
{
	uint64_t size = (uint64_t)shape[a->dim], most = lt_div_up(size, a->size);
	uint64_t start = lt_min(most * a->index, size);

	corner[a->dim] += (int64_t)start;
	shape[a->dim] = (int64_t)lt_min(most, size - start);
}

/*
 * FSDP2 cuts what tensor parallelism has cut already, though its axis comes first, and says so by a
 * strided shard. Any other stride leaves a rank several boxes, and gives false.
 */
static bool cut_all(int64_t *corner, int64_t *shape, const struct axis *axes, uint32_t count)
{
	for (const struct axis *a = axes; a < axes + count; a++)
		if (a->dim >= 0 && !a->split_factor)
			cut(corner, shape, a);
	for (const struct axis *a = axes + count; a-- > axes;) {
		uint64_t later = 1;

		if (!a->split_factor)
			continue;
		for (const struct axis *b = axes; b < axes + count; b++) {
			if (b->dim != a->dim || b == a)
				continue;
			if (b < a ? !b->split_factor : !lt_mul_fits(&later, later, b->size))
				return false;
		}
		if (later != a->split_factor)
			return false;
		cut(corner, shape, a);
	}
	return true;
}

/* Whether the spec itself has the axes cut some dimension in another order than their own. */
static bool is_reordered(const struct lt_py *o)
{
	const struct lt_py *order = spec(o, "shard_order");

	for (uint32_t i = 0; order && i < lt_min(order->count, MESH_RANK_MAX); i++) {
		const struct lt_py *axes = lt_py_arg(order->items[i], 1);

		for (uint32_t k = 1;
		     axes && axes->kind != LT_PY_OBJECT && k < lt_min(axes->count, MESH_RANK_MAX);
		     k++)
			if (axes->items[k]->integer < axes->items[k - 1]->integer)
				return true;
	}
	return false;
}

static bool is_empty(const int64_t *shape, uint32_t rank)
{
	while (rank && shape[rank - 1])
		rank--;
	return rank;
}

/* @dims gets the whole's shape, the part's corner and the part's shape. */
static int locate(struct lt_dtensor *d, int64_t *dims, const struct lt_entry *e,
		  const struct lt_py *o, struct lt_error *why)
{
	const struct lt_py *placements = placements_of(o);
	int64_t whole[LT_RANK_MAX], *corner = dims + e->rank, *shape = corner + e->rank;
	struct axis axes[MESH_RANK_MAX];
	bool strided = false;
	uint32_t rank;
	int ret = lt_torch_read_shape(whole, &rank,
				      lt_py_item(lt_py_arg(o, ARG_ARGS), WRAPPER_SHAPE), why);

	if (!ret && (!placements || rank != e->rank))
		ret = lt_fail(why, -EBADMSG, "corrupt pickle: its DTensorSpec is not valid");
	for (uint32_t i = 0; !ret && i < placements->count; i++) {
		ret = read_axis(&axes[i], o, i, rank, why);
		d->place = d->place * axes[i].size + axes[i].index;
		strided |= axes[i].split_factor != 0;
	}
	if (ret)
		return ret;
	d->shape = memcpy(dims, whole, rank * sizeof(*dims));
	d->corner = memset(corner, 0, rank * sizeof(*dims));
	memcpy(shape, whole, rank * sizeof(*dims));
	if (!cut_all(corner, shape, axes, placements->count) || (!strided && is_reordered(o)))
		return lt_fail(
			why, -ENOTSUP,
			"its shards are strided or reordered otherwise than by FSDP2; save it with dcp.save");
	for (uint32_t i = 0; i < rank; i++)
		if (e->shape[i] / (e->dtype == LT_F4 && i + 1 == rank ? 2 : 1) != shape[i] &&
		    (e->nbytes || !is_empty(shape, rank)))
			return lt_fail(why, -ENOTSUP,
				       "its part is %s, where its placements give %s",
				       LT_SHAPE(e->shape, rank), LT_SHAPE(shape, rank));
	return 0;
}

static __attribute__((noinline)) int place_entry(struct lt_py_walk *w, struct lt_entry *e,
						 const struct lt_py *o)
{
	struct lt_table *table = w->torch->table;
	size_t size = sizeof(struct lt_dtensor) + 3 * sizeof(int64_t) * e->rank;
	struct lt_dtensor *d = lt_table_alloc(table, size);
	struct lt_error why;

	if (!d)
		return lt_fail_nomem(w->err);
	*d = (struct lt_dtensor){ .next = table->dtensors, .name = e->name };
	table->dtensors = d;
	if (!locate(d, (int64_t *)(d + 1), e, o, &why))
		return lt_py_walk_charge(w, size);
	if (lt_py_walk_charge(w, size + strlen(why.message)))
		return -E2BIG;
	return lt_table_mark_unreadable(table, e, w->torch->file->name, &why, w->err);
}

int lt_py_walk_placed(struct lt_py_walk *w, struct lt_py *o)
{
	struct lt_table *table = w->torch->table;
	struct lt_entry entry;
	struct lt_error why;
	int ret = lt_py_walk_charge(w, KiB);

	if (ret || (ret = lt_py_walk_start_entry(w, &entry)))
		return ret;
	ret = lt_torch_describe_view(w->torch, &entry, attribute(o, "_local_tensor"), &why);
	ret = lt_py_walk_add_entry(w, &entry, ret ? &why : NULL);
	return ret || !entry.dtype ? ret : place_entry(w, &table->entries[table->count - 1], o);
}
