// SPDX-License-Identifier: MIT
/* Pairs the caller's arrays with a file's tensors, and fills them in one load. */
#include <lazytensor/arrays.h>
#include <lazytensor/view.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "catalog/call.h"
#include "format/table.h"

/* The items of the load, each of which holds references. */
struct pairing {
	const struct lt_file *file;
	struct lt_device device;
	struct lt_load_item *items;
	size_t count;
};

static bool is_prefixed(struct lt_str whole, struct lt_str end)
{
	return whole.len > end.len && whole.data[whole.len - end.len - 1] == '.' &&
	       !memcmp(whole.data + whole.len - end.len, end.data, end.len);
}

/* The usual cause of a missing name is a prefix, such as "transformer.", on one side only. */
static void name_near_miss(const struct lt_file *file, struct lt_str wanted, struct lt_error *err)
{
	for (size_t i = 0; i < lt_file_count(file); i++) {
		struct lt_str name = lt_file_name(file, i);

		if (is_prefixed(name, wanted) || is_prefixed(wanted, name)) {
			lt_fail(err, err->code, "%s, but one is named '%s'%s", err->message,
				LT_SHOW(name), name.len > wanted.len ? "; see strip_prefix" : "");
			return;
		}
	}
}

static int check_pair(const struct lt_tensor *source, const struct lt_tensor *dest, bool transposed,
		      struct lt_error *err)
{
	if (!lt_tensor_has_shape(dest, source->shape, source->rank))
		return lt_fail(err, -EINVAL, "%s has the shape %s, and its array%s needs %s",
			       LT_LABEL(source), LT_SHAPE(source->shape, source->rank),
			       transposed ? ", being transposed," : "",
			       LT_SHAPE(dest->shape, dest->rank));
	if (source->dtype != dest->dtype && !lt_dtype_casts_in_kind(source->dtype, dest->dtype))
		return lt_fail(
			err, -EINVAL,
			"%s is %s, and its array is %s; only floats are cast to floats, and integers to integers",
			LT_LABEL(source), lt_dtype_name(source->dtype), lt_dtype_name(dest->dtype));
	return 0;
}

/* @dest has the tensor's shape as the file should have it. */
static int add_item(struct pairing *p, const char *name, struct lt_tensor *dest, bool transposed,
		    struct lt_error *err)
{
	struct lt_load_item *item = lt_grow(p->items, p->count, sizeof(*item));
	int ret;

	if (!item)
		return lt_fail_nomem(err);
	p->items = item;
	item += p->count++;
	*item = (struct lt_load_item){ .dest = lt_tensor_ref(dest), .dtype = dest->dtype };
	ret = lt_file_tensor(&item->source, p->file, name, err);
	if (ret == -ENOENT && err)
		name_near_miss(p->file, lt_cstr(name), err);
	return ret ? ret : check_pair(item->source, dest, transposed, err);
}

static int add_stack(struct pairing *p, const char *pattern, const struct lt_tensor *stack,
		     bool transposed, struct lt_error *err)
{
	const char *star = strchr(pattern, '*');
	size_t size = strlen(pattern) + sizeof("9223372036854775807");
	char *name = malloc(size);
	int ret = name ? 0 : lt_fail_nomem(err);

	for (int64_t i = 0; !ret && i < stack->shape[0]; i++) {
		struct lt_tensor *dest;

		snprintf(name, size, "%.*s%" PRId64 "%s", (int)(star - pattern), pattern, i,
			 star + 1);
		ret = lt_tensor_select(&dest, stack, 0, i, err);
		if (ret)
			break;
		ret = add_item(p, name, dest, transposed, err);
		lt_tensor_unref(dest);
	}
	free(name);
	return ret;
}

static int check_array(const struct lt_array *array, struct lt_error *err)
{
	bool stacked = array->flags & LT_ARRAY_STACKED;
	uint32_t least = stacked + (array->flags & LT_ARRAY_TRANSPOSED ? 2 : 0);

	if (array->rank < least || array->rank > ARRAY_SIZE(array->shape))
		return lt_fail(err, -EINVAL, "its rank is %u, and must be from %u to %zu",
			       array->rank, least, ARRAY_SIZE(array->shape));
	for (size_t i = array->rank; i < ARRAY_SIZE(array->shape); i++)
		if (array->shape[i])
			return lt_fail(err, -EINVAL, "its shape has more sizes than its rank of %u",
				       array->rank);
	if (stacked && !strchr(array->name, '*'))
		return lt_fail(err, -EINVAL, "it is stacked, and its name has no '*'");
	return lt_flags_check(array->flags, LT_ARRAY_TRANSPOSED | LT_ARRAY_STACKED, err);
}

/* A view of the array, with its dimensions in the file's order. */
static int wrap(struct lt_tensor **out, const struct lt_array *array, struct lt_device device,
		struct lt_error *err)
{
	struct lt_wrap_opts opts = { .size = sizeof(opts), .device = device };
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = array->dtype,
				    .rank = array->rank,
				    .shape = array->shape };
	struct lt_tensor *t;
	uint64_t nbytes;
	int ret = check_array(array, err);

	if (ret || (ret = lt_tensor_describe_user(&t, &layout, err)))
		return ret;
	nbytes = t->nbytes;
	lt_tensor_unref(t);
	if (nbytes && !array->data)
		return lt_fail(err, -EINVAL, "its data is NULL");
	if (!(array->flags & LT_ARRAY_TRANSPOSED))
		return lt_tensor_wrap(out, array->data, nbytes, &layout, &opts, err);
	ret = lt_tensor_wrap(&t, array->data, nbytes, &layout, &opts, err);
	if (ret)
		return ret;
	ret = lt_tensor_transpose(out, t, -2, -1, err);
	lt_tensor_unref(t);
	return ret;
}

static int add_array(struct pairing *p, const struct lt_array *array, size_t index,
		     struct lt_error *err)
{
	bool transposed = array->flags & LT_ARRAY_TRANSPOSED;
	struct lt_tensor *dest;
	int ret;

	if (!array->name)
		return lt_fail(err, -EINVAL, "array %zu has no name", index);
	ret = wrap(&dest, array, p->device, err);
	if (ret)
		return lt_fail_in(err, ret, "the array for '%s'", LT_SHOW(lt_cstr(array->name)));
	if (array->flags & LT_ARRAY_STACKED)
		ret = add_stack(p, array->name, dest, transposed, err);
	else
		ret = add_item(p, array->name, dest, transposed, err);
	lt_tensor_unref(dest);
	return ret;
}

static int by_place(const void *left, const void *right)
{
	const struct lt_tensor *a = ((const struct lt_load_item *)left)->source;
	const struct lt_tensor *b = ((const struct lt_load_item *)right)->source;

	if (a->storage->source != b->storage->source)
		return (uintptr_t)a->storage->source < (uintptr_t)b->storage->source ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static int load(struct pairing *p, const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_load *started;
	int ret;

	/* Neighbours in a file then share a read, in whatever order the caller has them. */
	qsort(p->items, p->count, sizeof(*p->items), by_place);
	ret = lt_load_start(&started, p->items, p->count, opts, err);
	if (ret)
		return ret;
	ret = lt_load_wait(started, LT_FOREVER, err);
	lt_load_free(started);
	return ret;
}

int lt_file_load_into(const struct lt_file *file, const struct lt_array *arrays, size_t count,
		      const struct lt_load_opts *user, struct lt_error *err)
{
	struct pairing p = { .file = file };
	struct lt_load_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret)
		return ret;
	opts.size = sizeof(opts);
	opts.max_pending = 0;
	p.device = opts.device;
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_array(&p, &arrays[i], i, err);
	if (!ret && p.count)
		ret = load(&p, &opts, err);
	for (size_t i = 0; i < p.count; i++) {
		lt_tensor_unref(p.items[i].source);
		lt_tensor_unref(p.items[i].dest);
	}
	free(p.items);
	return ret;
}
