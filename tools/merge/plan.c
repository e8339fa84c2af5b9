// SPDX-License-Identifier: MIT
/* Opening a merge's inputs, and pairing the tensors of its models by name. */
#include "merge/plan.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "model/cast.h"
#include "model/config-text.h"
#include "model/side-files.h"
#include "util.h"

struct lt_tensor *plan_keep(struct plan *plan, struct lt_tensor *t)
{
	plan->kept = grown(plan->kept, plan->kept_count, sizeof(struct lt_tensor *));
	return plan->kept[plan->kept_count++] = t;
}

struct lt_tensor *plan_tensor(struct plan *plan, const struct input *input, size_t index)
{
	struct lt_str name = lt_file_name(input->model.file, index);
	struct lt_tensor *t;
	struct lt_error err;

	check(lt_file_tensor_at(&t, input->model.file, index, &err), &err);
	plan_keep(plan, t);
	if (lt_tensor_flags(t) & LT_TENSOR_NEEDS_SCALES)
		die_at(input->model.path, &name,
		       "it is quantised in a layout that cannot be decoded; merge the unquantised model");
	if (is_quantised(t) && is_opaque(lt_tensor_dtype(t)))
		die_at(input->model.path, &name, "dequantising %s is not supported",
		       lt_dtype_name(lt_tensor_dtype(t)));
	return t;
}

struct member *plan_find(const struct plan *plan, const char *name)
{
	const json_t *number = json_object_get(plan->numbers, name);

	return number ? &plan->members[json_integer_value(number)] : NULL;
}

struct member *plan_add(struct plan *plan, struct lt_str name)
{
	char *copy = new_array(name.len, 1);

	if (json_object_setn_new_nocheck(plan->numbers, name.data, name.len,
					 json_integer((json_int_t)plan->count)))
		die_out_of_memory();
	plan->members = grown(plan->members, plan->count, sizeof(*plan->members));
	plan->members[plan->count] = (struct member){
		.name = { memcpy(copy, name.data, name.len), name.len },
		.tied_to = plan->count,
	};
	return &plan->members[plan->count++];
}

void member_add_term(const struct plan *plan, struct member *m, struct term term)
{
	enum lt_dtype as = plan->args->as;

	if (!m->dtype)
		m->dtype = lt_tensor_dtype_as(term.tensor,
					      !as && is_quantised(term.tensor) ? LT_F32 : as);
	m->terms = grown(m->terms, m->term_count, sizeof(term));
	m->terms[m->term_count++] = term;
}

bool is_weight(const struct lt_tensor *t)
{
	return is_quantised(t) || lt_dtype_kind(lt_tensor_dtype(t)) == LT_KIND_FLOAT;
}

bool shapes_agree(const struct lt_tensor *a, const struct lt_tensor *b, uint32_t first)
{
	if (lt_tensor_rank(a) != lt_tensor_rank(b))
		return false;
	for (uint32_t d = first; d < lt_tensor_rank(a); d++)
		if (lt_tensor_shape(a)[d] != lt_tensor_shape(b)[d])
			return false;
	return true;
}

static struct lt_tensor *first_row(const struct lt_tensor *t)
{
	struct lt_tensor *row;
	struct lt_error err;

	check(lt_tensor_select(&row, t, 0, 0, &err), &err);
	return row;
}

/* Of two tensors with one layout. */
static bool start_together(const struct lt_tensor *a, const struct lt_tensor *b)
{
	struct lt_tensor *x, *y;
	bool together = lt_tensor_overlaps(a, b);

	if (!together || lt_tensor_rank(a) == !lt_tensor_itemsize(a))
		return together;
	x = first_row(a);
	y = first_row(b);
	together = start_together(x, y);
	lt_tensor_unref(x);
	lt_tensor_unref(y);
	return together;
}

bool is_same_view(const struct lt_tensor *a, const struct lt_tensor *b)
{
	return a == b || (lt_tensor_dtype(a) == lt_tensor_dtype(b) && shapes_agree(a, b, 0) &&
			  !memcmp(lt_tensor_strides(a), lt_tensor_strides(b),
				  lt_tensor_rank(a) * sizeof(int64_t)) &&
			  start_together(a, b));
}

bool members_alike(const struct member *a, const struct member *b)
{
	if (a->term_count != b->term_count || a->update_count || b->update_count)
		return false;
	for (size_t i = 0; i < a->term_count; i++)
		if (a->terms[i].weight != b->terms[i].weight ||
		    (lt_tensor_numel(a->terms[i].tensor) &&
		     !is_same_view(a->terms[i].tensor, b->terms[i].tensor)))
			return false;
	return true;
}

const char *type_text(char buf[120], const struct lt_tensor *t)
{
	int used = sprintf(buf, "%s [", lt_dtype_name(lt_tensor_dtype(t)));
	uint32_t d = 0;

	for (; d < lt_tensor_rank(t) && used < 90; d++)
		used += sprintf(buf + used, "%s%" PRId64, d ? ", " : "", lt_tensor_shape(t)[d]);
	sprintf(buf + used, "%s]", d < lt_tensor_rank(t) ? ", ..." : "");
	return buf;
}

const char *shown_text(char buf[200], const char *text)
{
	lt_str_escape(buf, 200, str_of(text));
	return buf;
}

static bool has_lora_names(const struct lt_file *file)
{
	for (size_t i = 0; i < lt_file_count(file); i++)
		if (strstr(lt_file_name(file, i).data, ".lora_"))
			return true;
	return false;
}

static void open_input(struct input *input, const char *path, const struct args *args)
{
	struct model *model = &input->model;

	model_open_file(model, path, args);
	if (lt_file_omits_arrays(model->file))
		die_at(path, NULL, "not merged, as those arrays would be lost");
	if (has_lora_names(model->file) || !strcmp(weights_name(model), ADAPTER_WEIGHTS))
		input->config = read_side_file(model, ADAPTER_CONFIG);
	input->is_adapter = input->config;
	if (!input->is_adapter)
		input->config = read_side_file(model, "config.json");
}

/* By default, the models share equally, and each adapter applies in full. */
static void open_inputs(struct plan *plan)
{
	const struct args *args = plan->args;
	size_t models = 0;

	plan->input_count = args->path_count;
	plan->inputs = new_array(plan->input_count, sizeof(*plan->inputs));
	for (size_t i = 0; i < plan->input_count; i++) {
		open_input(&plan->inputs[i], args->paths[i], args);
		models += !plan->inputs[i].is_adapter;
	}
	if (plan->inputs->is_adapter)
		die_at(args->path, NULL, "it is an adapter, and its base model has to come first");
	for (size_t i = 0; i < plan->input_count; i++)
		plan->inputs[i].weight = args->weights.count	    ? args->weights.items[i] :
					 plan->inputs[i].is_adapter ? 1 :
								      1 / (double)models;
}

static bool lists(size_t *index, const struct input *input, struct lt_str name)
{
	return !lt_file_find(index, input->model.file, name, NULL);
}

/*
 * Finds in @other the tensor that member @index of @own is. If they are tied, one file may have
 * names for it that the other leaves out.
 */
static bool find_counterpart(size_t *found, const struct input *own, size_t index,
			     const struct input *other)
{
	const struct lt_file *file = own->model.file;
	struct lt_tensor *t = NULL;
	bool any = lists(found, other, lt_file_name(file, index)) ||
		   lists(found, other, lt_file_name(file, lt_file_tied_to(file, index)));

	if (any || lt_file_tensor_at(&t, file, index, NULL))
		return any;
	for (size_t i = 0; !any && i < lt_file_count(file); i++) {
		struct lt_tensor *candidate = NULL;

		any = !lt_file_tensor_at(&candidate, file, i, NULL) && is_same_view(t, candidate) &&
		      lists(found, other, lt_file_name(file, i));
		lt_tensor_unref(candidate);
	}
	lt_tensor_unref(t);
	return any;
}

static bool is_copied(const struct plan *plan, const struct input *input, size_t index)
{
	for (size_t i = 0; i < plan->args->copy.count; i++)
		if (lt_file_matches(input->model.file, index, plan->args->copy.items[i], NULL) > 0)
			return true;
	return false;
}

static _Noreturn void die_unpaired(const struct input *has, size_t index, const struct input *lacks)
{
	struct lt_str name = lt_file_name(has->model.file, index);

	die_at(has->model.path, &name, "%s has none of that name; %s", SHOWN(lacks->model.path),
	       has_lora_names(has->model.file) != has_lora_names(lacks->model.file) ?
		       "an adapter needs its " ADAPTER_CONFIG " beside it" :
		       "see --strip-prefix, --exclude and --copy");
}

/* Tensors that are no weights are compared, and for that integers can be of any size. */
static bool kinds_agree(const struct lt_tensor *a, const struct lt_tensor *b)
{
	enum lt_dtype x = lt_tensor_dtype(a), y = lt_tensor_dtype(b);

	if (is_weight(a) || is_weight(b))
		return is_weight(a) && is_weight(b);
	return x == y || (is_real(x) && is_real(y) && x != LT_BOOL);
}

static void add_term_from(struct plan *plan, size_t index, const struct input *input)
{
	struct member *m = &plan->members[index];
	struct lt_tensor *t;
	size_t found;

	if (!find_counterpart(&found, plan->inputs, index, input))
		die_unpaired(plan->inputs, index, input);
	t = plan_tensor(plan, input, found);
	if (!shapes_agree(t, member_like(m), 0) || !kinds_agree(member_like(m), t))
		die_at(input->model.path, &m->name, "it is %s here, and %s in %s", TYPE_OF(t),
		       TYPE_OF(member_like(m)), SHOWN(plan->args->path));
	/* One integer is a counter, such as a step, which is the first input's. */
	if (is_weight(t) || lt_tensor_numel(t) != 1 || !is_real(lt_tensor_dtype(t)))
		member_add_term(plan, m, (struct term){ t, input->weight, input });
}

static void plan_member(struct plan *plan, size_t index)
{
	const struct input *first = plan->inputs;
	struct member *m = plan_add(plan, lt_file_name(first->model.file, index));
	bool copied = is_copied(plan, first, index);
	struct lt_tensor *t;

	m->tied_to = lt_file_tied_to(first->model.file, index);
	m->omitted = !model_picks(&first->model, index);
	if (!m->omitted)
		t = plan_tensor(plan, first, index);
	else if (!lt_file_tensor_at(&t, first->model.file, index, NULL))
		plan_keep(plan, t);
	else
		return;
	member_add_term(plan, m, (struct term){ t, copied ? 1 : first->weight, first });
	for (size_t i = 1; !m->omitted && !copied && i < plan->input_count; i++)
		if (!plan->inputs[i].is_adapter)
			add_term_from(plan, index, &plan->inputs[i]);
}

static void check_nothing_more(const struct plan *plan, const struct input *input)
{
	for (size_t found, i = 0; i < lt_file_count(input->model.file); i++)
		if (model_picks(&input->model, i) && !is_copied(plan, input, i) &&
		    !find_counterpart(&found, input, i, plan->inputs))
			die_unpaired(input, i, plan->inputs);
}

static void check_patterns(const struct plan *plan, const struct patterns *patterns)
{
	const struct lt_file *file = plan->inputs->model.file;

	for (size_t i = 0; i < patterns->count; i++) {
		size_t at = 0;

		while (at < lt_file_count(file) &&
		       lt_file_matches(file, at, patterns->items[i], NULL) <= 0)
			at++;
		if (at == lt_file_count(file))
			die_at(plan->args->path, NULL, "no tensor matches '%s'",
			       SHOWN(patterns->items[i]));
	}
}

void plan_sums(struct plan *plan, const struct args *args)
{
	*plan = (struct plan){ .args = args, .numbers = must(json_object()) };
	open_inputs(plan);
	check_patterns(plan, &args->only);
	check_patterns(plan, &args->copy);
	for (size_t i = 0; i < lt_file_count(plan->inputs->model.file); i++)
		plan_member(plan, i);
	for (const struct input *in = plan->inputs + 1; in < plan->inputs + plan->input_count;
	     in++) {
		if (in->is_adapter)
			continue;
		check_nothing_more(plan, in);
		plan->untied |= !config_ties_head(in->config, true) &&
				config_ties_head(plan->inputs->config, false);
	}
}

void plan_destroy(struct plan *plan)
{
	for (struct member *m = plan->members; m < plan->members + plan->count; m++) {
		free((char *)m->name.data);
		free(m->terms);
		free(m->updates);
	}
	for (size_t i = 0; i < plan->input_count; i++) {
		model_close(&plan->inputs[i].model);
		free(plan->inputs[i].config);
	}
	free_tensors(plan->kept, plan->kept_count);
	json_decref(plan->numbers);
	free(plan->members);
	free(plan->inputs);
}
