// SPDX-License-Identifier: MIT
/* Making a stacked field, which opens its first file and no other. */
#include "dataset/stack.h"

#include "base/error.h"
#include "base/opts.h"
#include "dataset/dataset.h"
#include "dataset/subset.h"

#define FLAGS (LT_FIELD_STACK | LT_FIELD_UNPAIRED | LT_FIELD_ORDERED | LT_FIELD_SATURATE)

static const char *why_not_stacked(const struct lt_field *f)
{
	if (!(f->flags & LT_FIELD_STACK))
		return "paths need LT_FIELD_STACK; for files of many rows, see lt_tensors_open()";
	if (!f->count || !f->paths == !f->shards)
		return "it needs either paths or shards, and at least one";
	if (!f->paths && (f->member || f->file_flags))
		return "a member and file_flags need paths";
	if (lt_is_cropped(f))
		return "a crop takes each file as a volume, and needs no LT_FIELD_STACK (stack=True)";
	if (f->window || f->stride || f->offsets || f->max_length || f->pad_multiple || f->extras ||
	    f->end_token.dtype || f->end_token.tensor || f->row_offset || f->flags & ~FLAGS)
		return "stacked samples are whole tensors, so no option that cuts, packs or marks rows applies; they take a dtype, scale, shift and pad";
	return f->pad.tensor ? "pad must be a number" : NULL;
}

static bool same_paths(const struct lt_stack *earlier, const struct lt_field *field)
{
	if (!earlier || !earlier->given || earlier->given_count != field->count)
		return false;
	for (size_t i = 0; i < field->count; i++)
		if (!field->paths[i] || strcmp(earlier->given[i], field->paths[i]) != 0)
			return false;
	return true;
}

/* Fields that are members of the same files have one list, and so agree even on a growing folder.
 */
static int init_paths(struct lt_dataset *set, struct lt_field_state *f,
		      const struct lt_field *field, struct lt_error *err)
{
	const struct lt_field_state *other = set->fields;
	int ret = lt_flags_check(field->file_flags, LT_FILE_NO_VERIFY | LT_FILE_DECODE, err);

	if (ret)
		return ret;
	if (field->member && !(f->stack->member = strdup(field->member)))
		return lt_fail_nomem(err);
	while (other < f && !same_paths(other->stack, field))
		other++;
	f->stack->file_flags = field->file_flags;
	f->stack->given = field->paths;
	f->stack->given_count = field->count;
	if (other == f)
		return lt_path_list_new(&f->values.paths, field->paths, field->count, set->ctx,
					err);
	f->values.paths = other->values.paths;
	lt_refs_get(&f->values.paths->refs);
	return 0;
}

static int init_tensors(struct lt_column *c, const struct lt_field *field, struct lt_error *err)
{
	c->shards = calloc(field->count, sizeof(*c->shards));
	if (!c->shards)
		return lt_fail_nomem(err);
	for (; c->count < field->count; c->count++)
		if (!(c->shards[c->count].tensor = lt_tensor_ref(field->shards[c->count])))
			return lt_fail(err, -EINVAL, "shard %zu is NULL", c->count);
	return 0;
}

static int find_first(const struct lt_dataset *set, struct lt_field_state *f, struct lt_error *err)
{
	struct lt_file *file = NULL;
	int ret = f->values.paths ? lt_path_list_open(&file, f->values.paths, 0,
						      f->stack->file_flags, NULL, set->ctx, err) :
				    0;

	if (!ret)
		ret = lt_stack_find(&f->stack->first, f, 0, file, err);
	lt_file_unref(file);
	return ret;
}

/* Elements that share bytes cannot be padded one by one, so samples of those are read as F32. */
static int describe_row(struct lt_tensor **out, const struct lt_tensor *first, struct lt_error *err)
{
	struct lt_layout layout = lt_tensor_dense_layout(
		first, lt_dtype_is_packed(first->dtype) ? LT_F32 : first->dtype);
	int64_t shape[LT_RANK_MAX + 1] = { 1 };
	int ret;

	memcpy(shape + 1, first->shape, first->rank * sizeof(*shape));
	layout.shape = shape;
	layout.rank++;
	ret = lt_tensor_describe(out, &layout, lt_tensor_naming(first), err);
	if (!ret)
		(*out)->storage = lt_storage_ref(first->storage);
	return ret;
}

static int copy_factor(struct lt_arg *to, struct lt_arg from, struct lt_context *ctx,
		       struct lt_error *err)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .context = ctx };
	struct lt_tensor *copy = NULL;
	int ret = from.tensor ? lt_tensor_load(&copy, (struct lt_tensor *)from.tensor, &opts, err) :
				0;

	*to = from;
	to->tensor = copy;
	return ret;
}

static int init_conversion(struct lt_field_state *f, const struct lt_field *field,
			   struct lt_context *ctx, struct lt_error *err)
{
	struct lt_field *kept = &f->stack->conversion;
	struct lt_column *c = &f->values;
	int ret = describe_row(&f->stack->row, f->stack->first, err);

	if (ret)
		return ret;
	if (field->dtype && field->dtype < LT_DTYPE_COUNT && lt_dtype_is_packed(field->dtype))
		return lt_fail(err, -ENOTSUP, "stacked samples cannot be delivered as %s",
			       lt_dtype_name(field->dtype));
	c->like = f->stack->row;
	ret = lt_conversion_init(&c->conversion, c->like, field, ctx, err);
	if (ret)
		return ret;
	c->row_bytes = c->like->nbytes;
	c->conversion.row_bytes = lt_conversion_bytes(&c->conversion, c->row_bytes);
	*kept = (struct lt_field){ .dtype = field->dtype, .flags = field->flags };
	ret = copy_factor(&kept->scale, field->scale, ctx, err);
	return ret ? ret : copy_factor(&kept->shift, field->shift, ctx, err);
}

int lt_stack_init(struct lt_dataset *set, const struct lt_field *field, struct lt_error *err)
{
	struct lt_field_state *f = &set->fields[set->count - 1];
	const char *why = why_not_stacked(field);
	int ret;

	if (field->reserved)
		return lt_fail_reserved(err);
	if (why)
		return lt_fail(err, -EINVAL, "%s", why);
	f->stack = calloc(1, sizeof(*f->stack));
	f->values.starts = calloc((field->paths ? 0 : field->count) + 1, sizeof(uint64_t));
	if (!f->stack || !f->values.starts)
		return lt_fail_nomem(err);
	ret = field->paths ? init_paths(set, f, field, err) : init_tensors(&f->values, field, err);
	if (!ret)
		ret = find_first(set, f, err);
	if (ret)
		return ret;
	f->values.flags = field->flags;
	f->samples = lt_column_files(&f->values);
	f->unpaired = true;
	f->stride = 1;
	ret = init_conversion(f, field, set->ctx, err);
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(f->stack->first)) : 0;
}

void lt_stack_free(struct lt_stack *stack)
{
	if (!stack)
		return;
	lt_tensor_unref(stack->first);
	lt_tensor_unref(stack->row);
	lt_tensor_unref((struct lt_tensor *)stack->conversion.scale.tensor);
	lt_tensor_unref((struct lt_tensor *)stack->conversion.shift.tensor);
	free(stack->member);
	free(stack);
}

const char *lt_dataset_path(const struct lt_dataset *dataset, const char *field, size_t index)
{
	const struct lt_dataset *set = lt_dataset_whole((struct lt_dataset *)dataset);

	for (const struct lt_field_state *f = set->fields; f < set->fields + set->count; f++)
		if (!strcmp(f->name, field) && index < lt_column_files(&f->values))
			return lt_column_path(&f->values, index);
	return NULL;
}
