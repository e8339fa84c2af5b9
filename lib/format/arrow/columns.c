// SPDX-License-Identifier: MIT
/* Listing the columns of Arrow files as tensors, each of which runs through all of the files. */
#include "format/arrow/arrow.h"
#include "io/concat.h"
#include "tensor/dtype.h"

#define OFFSETS_ENDING ".offsets"
/* Of the text that names the skipped columns. */
#define SKIPPED_BYTES 400

struct dataset {
	struct lt_table *table;
	struct lt_source *list;
	const struct lt_arrow_file *files;
	size_t count;
};

static bool same_column(const struct lt_arrow_column *a, const struct lt_arrow_column *b)
{
	if (!lt_str_equal(a->name, b->name) || a->skipped || b->skipped)
		return lt_str_equal(a->name, b->name) && a->skipped && b->skipped;
	return a->dtype == b->dtype && !a->offset_bytes == !b->offset_bytes && a->rank == b->rank &&
	       !memcmp(a->dims, b->dims, sizeof(a->dims));
}

static int check_schemas(const struct dataset *d, struct lt_error *err)
{
	for (const struct lt_arrow_file *f = d->files + 1; f < d->files + d->count; f++) {
		bool same = f->count == d->files->count;

		for (size_t i = 0; same && i < f->count; i++)
			same = same_column(&f->columns[i], &d->files->columns[i]);
		if (!same)
			return lt_fail(err, -EBADMSG, "%s has other columns than %s",
				       f->source->name, d->files->source->name);
	}
	return 0;
}

/* Takes over the reference to @part, of which all but the first @skip bytes are used. */
static int add_decoded(struct lt_concat_plan *plan, struct lt_source *part, uint64_t skip,
		       struct lt_error *err)
{
	int ret = lt_concat_add_input(plan, part, err);

	if (!ret)
		ret = lt_concat_add(plan, plan->input_count - 1, skip, part->size - skip, err);
	lt_source_unref(part);
	return ret;
}

static int add_values(struct lt_concat_plan *plan, const struct lt_arrow_file *f, size_t column,
		      struct lt_error *err)
{
	const struct lt_arrow_column *c = &f->columns[column];
	uint64_t item_bytes = c->item_elements * lt_dtype_bytes(c->dtype, 1);
	struct lt_source *bools;
	int ret;

	if (c->dtype == LT_BOOL) {
		ret = lt_arrow_bools(&bools, f, column, err);
		return ret ? ret : add_decoded(plan, bools, 0, err);
	}
	ret = lt_concat_add_input(plan, f->source, err);
	for (size_t i = 0; !ret && i < f->batches; i++)
		ret = lt_concat_add(plan, plan->input_count - 1,
				    c->runs[i].data + c->runs[i].first * item_bytes,
				    c->runs[i].items * item_bytes, err);
	return ret;
}

/* One range of one file needs no concatenation, and so can be mapped. */
static int place(struct lt_entry *entry, const struct dataset *d, struct lt_concat_plan *plan,
		 struct lt_error *err)
{
	struct lt_source *source;
	int ret = 0;

	entry->nbytes = plan->size;
	if (!d->list && plan->input_count == 1 && plan->count <= 1) {
		source = lt_source_ref(plan->inputs[0]);
		entry->offset = plan->count ? plan->segments->offset : 0;
	} else if ((ret = lt_concat_new(&source, plan, err))) {
		return ret;
	}
	entry->storage = lt_table_storage(d->table, source);
	lt_source_unref(source);
	return entry->storage ? 0 : lt_fail_nomem(err);
}

/* The list comes first, so that a tensor's origin is the name that opens it again. */
static int begin_plan(struct lt_concat_plan *plan, const struct dataset *d, struct lt_error *err)
{
	*plan = (struct lt_concat_plan){ 0 };
	return d->list ? lt_concat_add_input(plan, d->list, err) : 0;
}

static bool add_items(uint64_t *items, const struct lt_arrow_file *f, size_t column)
{
	bool fits = true;

	for (size_t i = 0; fits && i < f->batches; i++)
		fits = lt_add_fits(items, *items, f->columns[column].runs[i].items);
	return fits;
}

static int describe_values(struct lt_entry *entry, const struct dataset *d, size_t column,
			   struct lt_error *err)
{
	const struct lt_arrow_column *c = &d->files->columns[column];
	int64_t *shape = lt_table_alloc(d->table, (c->rank + 1) * sizeof(*shape));
	struct lt_concat_plan plan;
	int ret = begin_plan(&plan, d, err);
	uint64_t items = 0, nbytes;
	bool fits = true;

	if (!ret && !shape)
		ret = lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < d->count; i++) {
		fits &= add_items(&items, &d->files[i], column);
		ret = add_values(&plan, &d->files[i], column, err);
	}
	if (!ret) {
		shape[0] = (int64_t)items;
		memcpy(shape + 1, c->dims, c->rank * sizeof(*shape));
		entry->shape = shape;
		entry->rank = (uint16_t)(c->rank + 1);
		entry->dtype = c->dtype;
		ret = fits && lt_shape_nbytes(&nbytes, c->dtype, 0, shape, entry->rank) ?
			      place(entry, d, &plan, err) :
			      lt_fail(err, -EBADMSG, "corrupt: column '%s' has too many values",
				      LT_SHOW(c->name));
	}
	lt_concat_plan_destroy(&plan);
	return ret;
}

static int describe_offsets(struct lt_entry *entry, const struct dataset *d, size_t column,
			    struct lt_error *err)
{
	int64_t *shape = lt_table_alloc(d->table, sizeof(*shape));
	struct lt_concat_plan plan;
	int ret = begin_plan(&plan, d, err);
	struct lt_source *offsets;
	uint64_t base = 0;

	if (!ret && !shape)
		ret = lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < d->count; i++) {
		ret = lt_arrow_offsets(&offsets, &d->files[i], column, base, err);
		if (!ret)
			ret = add_decoded(&plan, offsets, i ? sizeof(int64_t) : 0, err);
		add_items(&base, &d->files[i], column);
	}
	if (!ret) {
		*shape = (int64_t)(plan.size / sizeof(int64_t));
		entry->shape = shape;
		entry->rank = 1;
		entry->dtype = LT_I64;
		ret = place(entry, d, &plan, err);
	}
	lt_concat_plan_destroy(&plan);
	return ret;
}

static int add_offsets(const struct dataset *d, size_t column, const struct lt_entry *values,
		       struct lt_error *err)
{
	size_t len = values->name.len + strlen(OFFSETS_ENDING);
	char *name = lt_table_alloc(d->table, len + 1);
	struct lt_entry entry = { .name = { name, len } };
	int ret;

	if (!name)
		return lt_fail_nomem(err);
	memcpy(mempcpy(name, values->name.data, values->name.len), OFFSETS_ENDING,
	       sizeof(OFFSETS_ENDING));
	ret = describe_offsets(&entry, d, column, err);
	if (!ret)
		ret = lt_entry_tensor(&values->storage->list_offsets, &entry, err);
	return ret ? ret : lt_table_add_entry(d->table, &entry, err);
}

/* Returns 1 if the column has a null, for which the entry is now unreadable; 0; or an error. */
static int mark_null(struct lt_entry *entry, const struct dataset *d, size_t column,
		     struct lt_error *err)
{
	uint64_t before = 0;
	struct lt_error why;

	for (const struct lt_arrow_file *f = d->files; f < d->files + d->count;
	     before += f++->rows) {
		if (!f->columns[column].has_null)
			continue;
		lt_error_set(
			&why, -ENOTSUP,
			"row %" PRIu64
			"%s has a null, which a tensor cannot hold; fill the nulls in or filter them out, and save it again",
			before + f->columns[column].null_row, before ? " of the dataset" : "");
		return lt_table_mark_unreadable(d->table, entry, f->source->name, &why, err) ?
			       -ENOMEM :
			       1;
	}
	return 0;
}

static int add_column(const struct dataset *d, size_t column, struct lt_error *err)
{
	const struct lt_arrow_column *c = &d->files->columns[column];
	struct lt_entry entry = { .name = lt_table_text(d->table, c->name) };
	int ret = entry.name.data ? mark_null(&entry, d, column, err) : lt_fail_nomem(err);

	if (!ret)
		ret = describe_values(&entry, d, column, err);
	if (ret >= 0)
		ret = lt_table_add_entry(d->table, &entry, err);
	return !ret && entry.dtype && c->offset_bytes ? add_offsets(d, column, &entry, err) : ret;
}

/* For the message about a name that is not found. */
static int name_skipped(const struct dataset *d, struct lt_error *err)
{
	char text[2 * SKIPPED_BYTES];
	size_t len = 0;

	for (const struct lt_arrow_column *c = d->files->columns;
	     c < d->files->columns + d->files->count && len < SKIPPED_BYTES; c++)
		if (c->skipped)
			len += (size_t)snprintf(text + len, sizeof(text) - len, "%s%s (%s)",
						len ? ", " : "", LT_SHOW(c->name), c->skipped);
	if (!len)
		return 0;
	d->table->skipped = lt_table_text(d->table, lt_cstr(text)).data;
	return d->table->skipped ?
		       lt_table_add_meta(d->table, lt_cstr("skipped"),
					 lt_meta_text(lt_cstr(d->table->skipped)), err) :
		       lt_fail_nomem(err);
}

int lt_arrow_add_columns(struct lt_table *table, struct lt_source *list,
			 const struct lt_arrow_file *files, size_t count, struct lt_error *err)
{
	static const struct lt_error ambiguous = { -EBADMSG, "several columns have that name" };
	const struct dataset d = { table, list, files, count };
	int ret = check_schemas(&d, err);

	for (size_t i = 0; !ret && i < files->count; i++)
		if (!files->columns[i].skipped)
			ret = add_column(&d, i, err);
	if (!ret)
		ret = name_skipped(&d, err);
	if (!ret)
		ret = lt_table_seal(table, LT_DUPLICATES_MARK, err);
	for (size_t i = 0; !ret && i < table->count; i++)
		if (table->entries[i].ambiguous)
			ret = lt_table_mark_unreadable(table, &table->entries[i],
						       files->source->name, &ambiguous, err);
	return ret;
}
