// SPDX-License-Identifier: MIT
/* Applying adapters to a plan: first the tensors that they have whole, and then their LoRAs. */
#include "merge/adapter.h"

#include <fnmatch.h>

#include "merge/reader.h"
#include "util.h"

static bool any_matches(const struct patterns *patterns, const char *name)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (!fnmatch(patterns->items[i], name, 0))
			return true;
	return false;
}

/* Tokens may have been added, and a saved module may be a classifier with other classes. */
static bool can_replace(const struct lt_tensor *old, const struct lt_tensor *t, bool own_copy,
			const struct embeddings *e)
{
	bool may_resize = own_copy || (lt_tensor_rank(old) && lt_tensor_shape(old)[0] == e->rows);

	return shapes_agree(old, t, may_resize) && is_weight(old) == is_weight(t);
}

static void replace(struct plan *plan, const struct adapter *a, const struct whole *whole,
		    const struct embeddings *e)
{
	struct member *m = adapter_find(a, plan, whole->name, "");
	bool own_copy = lora_config_saves(&a->config, whole->name);
	struct lt_str key = lt_tensor_name(whole->tensor);

	if (!m && !own_copy)
		die_at(a->config.path, &key, "%s has none of that name", SHOWN(plan->args->path));
	if (!m)
		m = plan_add(plan, str_of(whole->name));
	else if (m->replaced && !same_values(member_like(m), whole->tensor, plan->args))
		die_at(a->config.path, &key, "%s has other values for it, and only one can apply",
		       SHOWN(m->terms->input->model.path));
	else if (m->term_count && !can_replace(member_like(m), whole->tensor, own_copy, e))
		die_at(a->config.path, &key, "it is %s here, and %s in %s", TYPE_OF(whole->tensor),
		       TYPE_OF(member_like(m)), SHOWN(plan->args->path));
	m->term_count = 0;
	member_add_term(plan, m, (struct term){ whole->tensor, 1, a->input });
	m->replaced = true;
	m->own_copy |= own_copy;
}

/* As with the embeddings, PEFT would add a LoRA to all the names of a tied tensor. */
static void check_ties(const struct plan *plan)
{
	for (const struct member *m = plan->members; m < plan->members + plan->count; m++) {
		const struct member *stored = &plan->members[m->tied_to];

		if (m != stored && (m->update_count || stored->update_count) && !m->own_copy &&
		    !stored->own_copy)
			require_untie(plan, stored, m);
	}
}

static void pick_new_members(struct plan *plan)
{
	const struct args *args = plan->args;

	for (size_t i = lt_file_count(plan->inputs->model.file); i < plan->count; i++) {
		struct member *m = &plan->members[i];

		m->omitted |= any_matches(&args->exclude, m->name.data) ||
			      (args->only.count && !any_matches(&args->only, m->name.data));
	}
}

void plan_adapters(struct plan *plan)
{
	struct adapter *adapters = new_array(plan->input_count, sizeof(*adapters));
	json_t *prefixes = first_words(plan);
	struct embeddings embeddings;
	size_t count = 0;

	for (size_t i = 0; i < plan->input_count; i++) {
		adapters[count].prefixes = prefixes;
		if (plan->inputs[i].is_adapter)
			adapter_read(&adapters[count++], plan, &plan->inputs[i]);
	}
	if (count) {
		embeddings_find(&embeddings, plan, adapters, count);
		for (const struct adapter *a = adapters; a < adapters + count; a++)
			for (size_t i = 0; i < a->whole_count; i++)
				replace(plan, a, &a->wholes[i], &embeddings);
		for (size_t i = 0; i < count; i++)
			plan_loras(plan, &adapters[i]);
		embeddings_settle(&embeddings, plan);
		check_ties(plan);
		pick_new_members(plan);
	}
	for (size_t i = 0; i < count; i++)
		adapter_destroy(&adapters[i]);
	json_decref(prefixes);
	free(adapters);
}
