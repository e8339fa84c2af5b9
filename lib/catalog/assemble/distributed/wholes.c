// SPDX-License-Identifier: MIT
/* From the chunks of a tensor to an entry on a joined source. */
#include "catalog/assemble/distributed/wholes.h"

#include <jansson.h>

void lt_wholes_destroy(struct lt_wholes *wholes)
{
	for (struct lt_whole *w = wholes->all; w && w < wholes->all + wholes->count; w++) {
		for (size_t i = 0; i < w->count; i++)
			lt_tensor_unref(w->parts[i].tensor);
		free(w->parts);
		free(w->fault);
	}
	free(wholes->all);
	json_decref(wholes->numbers);
	lt_table_destroy(&wholes->memory);
}

int lt_wholes_get(struct lt_whole **out, struct lt_wholes *wholes, struct lt_str name,
		  struct lt_error *err)
{
	json_t *number = json_object_getn(wholes->numbers, name.data, name.len);
	struct lt_whole *all;

	if (number) {
		*out = &wholes->all[json_integer_value(number)];
		return 0;
	}
	if (lt_members_check(wholes->count + 1, err))
		return -E2BIG;
	if (!wholes->numbers)
		wholes->numbers = json_object();
	all = lt_grow(wholes->all, wholes->count, sizeof(*all));
	if (all)
		wholes->all = all;
	if (!all || json_object_setn_new_nocheck(wholes->numbers, name.data, name.len,
						 json_integer((json_int_t)wholes->count)))
		return lt_fail_nomem(err);
	*out = &all[wholes->count++];
	**out = (struct lt_whole){ .name = name };
	return 0;
}

int lt_whole_fail(struct lt_whole *w, const struct lt_error *why, struct lt_error *err)
{
	if (w->fault)
		return 0;
	if (why->code == -ENOMEM || !(w->fault = malloc(sizeof(*why))))
		return lt_fail_nomem(err);
	*w->fault = *why;
	return 0;
}

int lt_whole_describe(struct lt_wholes *wholes, struct lt_whole *w, enum lt_dtype dtype,
		      const int64_t *shape, uint32_t rank, struct lt_error *err)
{
	size_t size = rank * sizeof(*shape);
	struct lt_error why;

	if (rank > LT_JOINED_RANK_MAX) {
		lt_error_set(&why, -E2BIG, "%" PRIu32 " dimensions are over the limit of %d", rank,
			     LT_JOINED_RANK_MAX);
	} else if (lt_dtypes[lt_part_dtype(dtype)].block_elems != 1 || dtype == LT_BYTES ||
		   (dtype == LT_F4 && !rank)) {
		lt_error_set(&why, -ENOTSUP, "chunks of %s cannot be joined", lt_dtype_name(dtype));
	} else if (!w->dtype) {
		w->shape = lt_table_alloc(&wholes->memory, size);
		if (!w->shape)
			return lt_fail_nomem(err);
		memcpy(w->shape, shape, size);
		w->dtype = dtype;
		w->rank = rank;
		return 0;
	} else if (w->dtype != dtype || w->rank != rank || memcmp(w->shape, shape, size) != 0) {
		lt_error_set(&why, -EBADMSG, "one rank has it as %s %s, and another as %s %s",
			     lt_dtype_name(w->dtype), LT_SHAPE(w->shape, w->rank),
			     lt_dtype_name(dtype), LT_SHAPE(shape, rank));
	} else {
		return 0;
	}
	return lt_whole_fail(w, &why, err);
}

int lt_whole_add_part(struct lt_whole *w, const struct lt_joined_part *part, struct lt_error *err)
{
	struct lt_joined_part *parts = lt_grow(w->parts, w->count, sizeof(*parts));

	if (!parts)
		return lt_fail_nomem(err);
	w->parts = parts;
	memcpy(&parts[w->count++], part, sizeof(*part));
	return 0;
}

int lt_entry_part(struct lt_tensor **out, const struct lt_entry *entry, struct lt_error *err)
{
	int64_t dims[2 * LT_JOINED_RANK_MAX];
	struct lt_entry bytes = *entry;
	uint32_t rank = entry->rank;

	if (entry->dtype != LT_F4)
		return lt_entry_tensor(out, entry, err);
	if (!rank || rank > LT_JOINED_RANK_MAX || entry->shape[rank - 1] % 2)
		return lt_fail(err, -ENOTSUP, "its rows of F4 are not whole bytes");
	for (uint32_t d = 0; d < rank; d++) {
		dims[d] = entry->shape[d] / (d + 1 < rank ? 1 : 2);
		dims[rank + d] = entry->strided && d + 1 < rank ? entry->shape[rank + d] / 2 : 1;
	}
	bytes.shape = dims;
	bytes.dtype = LT_U8;
	return lt_entry_tensor(out, &bytes, err);
}

int lt_whole_add_entry(struct lt_wholes *wholes, struct lt_whole *w, const struct lt_entry *entry,
		       const int64_t *corner, uint32_t file, struct lt_error *err)
{
	struct lt_source *source = entry->storage->source;
	struct lt_error why;
	struct lt_tensor *t;
	int64_t *box;
	int ret;

	if (w->fault || !entry->nbytes)
		return 0;
	if (source->serial || lt_source_is_sequential(source))
		ret = lt_fail(&why, -ENOTSUP, "%s has it compressed; unpack that first",
			      source->name);
	else
		ret = lt_entry_part(&t, entry, &why);
	if (ret)
		return lt_whole_fail(w, &why, err);
	box = lt_table_alloc(&wholes->memory, 2 * sizeof(*box) * t->rank);
	for (uint32_t d = 0; box && d < t->rank; d++) {
		box[d] = corner ? corner[d] : 0;
		box[t->rank + d] = t->shape[d];
	}
	ret = box ? lt_whole_add_part(w, &(struct lt_joined_part){ box, t, .file = file }, err) :
		    lt_fail_nomem(err);
	if (ret)
		lt_tensor_unref(t);
	return ret;
}

bool lt_parts_differ(const struct lt_tensor *a, const struct lt_tensor *b)
{
	const struct lt_crc_range *x = &a->storage->crc, *y = &b->storage->crc;

	return x->length && x->length == y->length && x->expected != y->expected &&
	       x->length == a->span && y->length == b->span;
}

static int by_box_and_file(const void *left, const void *right, void *rank)
{
	const struct lt_joined_part *a = left, *b = right;
	int order = lt_part_compare(a, b, rank);

	return order ? order : (a->file > b->file) - (a->file < b->file);
}

static int check_bounds(const struct lt_whole *w, struct lt_error *why)
{
	for (const struct lt_joined_part *p = w->parts; p && p < w->parts + w->count; p++)
		for (uint32_t d = 0; d < w->rank; d++)
			if (!lt_within((uint64_t)p->box[d], (uint64_t)p->box[w->rank + d],
				       (uint64_t)w->shape[d]))
				return lt_fail(
					why, -EBADMSG, "its chunk of %s at %s reaches out of %s",
					LT_SHAPE(p->box + w->rank, w->rank),
					LT_SHAPE(p->box, w->rank), LT_SHAPE(w->shape, w->rank));
	return 0;
}

/* For a tensor in one part, of which the other parts are copies. */
static int compare_copies(const struct lt_joined *j, struct lt_whole *w, struct lt_error *why)
{
	struct lt_tensor *first, *copy;
	int ret = lt_part_open(&first, j, j->parts, why);

	for (size_t i = 1; !ret && i < w->count; i++)
		if (!(ret = lt_part_open(&copy, j, &w->parts[i], why)) &&
		    lt_parts_differ(first, copy))
			return lt_fail(
				why, -EINVAL,
				"%s and %s have different values for it; open one rank's file for its own",
				first->storage->source->name, copy->storage->source->name);
	return ret;
}

/* @parts and @inputs have room for all. */
static int join(struct lt_source **out, struct lt_joined_opts *opts, struct lt_joined_part *parts,
		struct lt_source **inputs, const struct lt_wholes *wholes, struct lt_whole *w,
		struct lt_error *why)
{
	struct lt_part_store *store = wholes->store;

	if (wholes->index)
		inputs[opts->input_count++] = wholes->index;
	for (const struct lt_joined_part *p = w->parts; p && p < w->parts + w->count; p++) {
		const struct lt_tensor *t = p->tensor;
		struct lt_source *file = store ? store->file(store, p) : t->storage->source;

		if (p > w->parts && !lt_part_compare(p, p - 1, &w->rank))
			continue;
		memcpy(&parts[opts->count++], p, sizeof(*p));
		if (file && (!opts->input_count || file != inputs[opts->input_count - 1]))
			inputs[opts->input_count++] = file;
	}
	opts->parts = parts;
	opts->inputs = inputs;
	return lt_joined_new(out, opts, why);
}

static int make_source(struct lt_source **out, const struct lt_wholes *wholes, struct lt_whole *w,
		       struct lt_tensor *described, struct lt_error *why)
{
	struct lt_joined_opts opts = { .whole = described,
				       .pairs = w->dtype == LT_F4,
				       .store = wholes->store };
	struct lt_source **inputs = calloc(w->count + 1, sizeof(struct lt_source *));
	struct lt_joined_part *parts = calloc(w->count + 1, sizeof(*parts));
	int ret = inputs && parts ? check_bounds(w, why) : lt_fail_nomem(why);

	if (!ret && w->count)
		qsort_r(w->parts, w->count, sizeof(*w->parts), by_box_and_file, &w->rank);
	if (!ret)
		ret = join(out, &opts, parts, inputs, wholes, w, why);
	free(inputs);
	free(parts);
	if (ret || !wholes->compares_copies || opts.count > 1 || w->count < 2)
		return ret;
	ret = compare_copies(lt_source_joined(*out), w, why);
	if (ret)
		lt_source_unref(*out);
	return ret;
}

static int place(struct lt_entry *entry, struct lt_table *table, const struct lt_wholes *wholes,
		 struct lt_whole *w, struct lt_error *why)
{
	struct lt_layout layout = { .dtype = lt_part_dtype(w->dtype),
				    .rank = w->rank,
				    .shape = w->shape };
	int64_t *shape = lt_table_alloc(table, w->rank * sizeof(*shape));
	struct lt_tensor *described;
	struct lt_source *source;
	int ret =
		lt_tensor_describe(&described, &layout, (struct lt_naming){ .name = w->name }, why);

	if (ret)
		return ret == -EINVAL ? lt_fail_in(why, -EBADMSG, "corrupt") : ret;
	entry->nbytes = described->nbytes;
	if (!entry->nbytes && !w->count)
		source = lt_source_ref(table->files[0]);
	else
		ret = make_source(&source, wholes, w, described, why);
	lt_tensor_unref(described);
	if (ret)
		return ret;
	entry->storage = lt_table_storage(table, source);
	lt_source_unref(source);
	if (!shape || !entry->storage)
		return lt_fail_nomem(why);
	entry->shape = memcpy(shape, w->shape, w->rank * sizeof(*shape));
	entry->rank = (uint16_t)w->rank;
	entry->dtype = w->dtype;
	if (w->dtype == LT_F4 &&
	    !lt_mul_fits((uint64_t *)&shape[w->rank - 1], (uint64_t)shape[w->rank - 1], 2))
		return lt_fail(why, -EBADMSG, "corrupt: its shape overflows");
	return 0;
}

int lt_whole_list(struct lt_table *table, struct lt_wholes *wholes, struct lt_whole *w,
		  struct lt_error *err)
{
	struct lt_entry entry = { .name = lt_table_text(table, w->name) };
	struct lt_error why;
	int ret = 0;

	if (!entry.name.data)
		return lt_fail_nomem(err);
	if (!w->fault && place(&entry, table, wholes, w, &why)) {
		if (lt_is_transient(why.code))
			return lt_fail(err, why.code, "%s", why.message);
		ret = lt_whole_fail(w, &why, err);
	}
	if (!ret && w->fault)
		ret = lt_table_mark_unreadable(table, &entry, wholes->label, w->fault, err);
	return ret ? ret : lt_table_add_entry(table, &entry, err);
}
