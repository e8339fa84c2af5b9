// SPDX-License-Identifier: MIT
/*
 * Tied embeddings under an adapter. A file that stores them once says nothing of the tie, so it is
 * told from the names and the configuration. The result computes what the model with the adapter
 * does, which takes two tensors if the adapter has changed the two uses differently.
 */
#include <fnmatch.h>

#include "merge/adapter.h"
#include "merge/reader.h"
#include "model/config-text.h"
#include "util.h"

#define INPUT_NAMES \
	"?(*.)@(embed_tokens|wte|word_embeddings|embed_in|tok_embeddings|shared|embeddings).weight"
#define HEAD_NAMES "?(*.)@(lm_head|embed_out|output_layer|proj_out|output_projection).weight"
/* Models with these embeddings call their head this. */
#define USUAL_INPUT_NAMES \
	"@(?(language_model.)model.?(language_model.)embed_tokens|?(transformer.)wte).weight"
#define USUAL_HEAD "lm_head.weight"

static bool is_named(const char *name, const char *pattern)
{
	return !fnmatch(pattern, name, FNM_EXTMATCH);
}

static int64_t rows_of(const struct member *m)
{
	return lt_tensor_shape(member_like(m))[0];
}

/* The matrix of such a name that has the most rows. */
static size_t find_matrix(const struct plan *plan, const char *names)
{
	size_t best = SIZE_MAX;

	for (size_t i = 0; i < plan->count; i++) {
		const struct member *m = &plan->members[i];

		if (m->term_count && lt_tensor_rank(member_like(m)) == 2 &&
		    is_named(m->name.data, names) &&
		    (best == SIZE_MAX || rows_of(m) > rows_of(&plan->members[best])))
			best = i;
	}
	return best;
}

/* What the adapters call the head's weight, for free(); or NULL if they leave it alone. */
static char *head_in_adapters(const struct adapter *adapters, size_t count)
{
	for (const struct adapter *a = adapters; a < adapters + count; a++) {
		for (size_t i = 0; i < a->whole_count + a->lora_count; i++) {
			char *name =
				i < a->whole_count ?
					format("%s", a->wholes[i].name) :
					format("%s.weight", a->loras[i - a->whole_count].module);

			if (is_named(name, HEAD_NAMES))
				return name;
			free(name);
		}
	}
	return NULL;
}

static bool is_architecture(const char *config, const char *endings)
{
	const char *list = config_value(config, "architectures");
	char *name = format("%.*s", list ? (int)strcspn(list, "],") : 0, list ? list : "");
	char *pattern = format("*@(%s)\"*", endings);
	bool is = is_named(name, pattern);

	free(pattern);
	free(name);
	return is;
}

static bool uses_head(const char *config, const struct adapter *adapters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (lora_config_has_other_head(&adapters[i].config))
			return false;
	return is_architecture(config, "CausalLM|LMHeadModel|ConditionalGeneration|MaskedLM");
}

/* Makes @to the same sum as @from. */
static void copy_terms(const struct plan *plan, struct member *to, const struct member *from)
{
	to->term_count = 0;
	for (size_t i = 0; i < from->term_count; i++)
		member_add_term(plan, to, from->terms[i]);
}

void embeddings_find(struct embeddings *e, struct plan *plan, const struct adapter *adapters,
		     size_t count)
{
	const char *config = plan->inputs->config;
	const struct member *input;
	char *head_name;

	*e = (struct embeddings){ .input = find_matrix(plan, INPUT_NAMES),
				  .head = find_matrix(plan, HEAD_NAMES),
				  .rows = -1 };
	if (e->input == SIZE_MAX)
		return;
	input = &plan->members[e->input];
	e->rows = rows_of(input);
	/* Those have more that hangs on the option than the head. */
	e->can_untie = !config_is_true(config, "is_encoder_decoder") &&
		       !is_architecture(config, "MaskedLM");
	if (e->head != SIZE_MAX && rows_of(&plan->members[e->head]) == e->rows) {
		e->tied = config_ties_head(config, false) ||
			  is_same_view(member_like(input), member_like(&plan->members[e->head]));
		return;
	}
	e->head = SIZE_MAX;
	head_name = head_in_adapters(adapters, count);
	e->tied = config_ties_head(config, true) &&
		  (head_name ? !plan_find(plan, head_name) :
			       !plan_find(plan, USUAL_HEAD) && uses_head(config, adapters, count));
	if (e->tied) {
		e->can_untie &= head_name || is_named(input->name.data, USUAL_INPUT_NAMES);
		e->head_implied = true;
		e->head = plan->count;
		plan_add(plan, str_of(head_name ? head_name : USUAL_HEAD));
		copy_terms(plan, &plan->members[e->head], &plan->members[e->input]);
	}
	free(head_name);
}

void require_untie(const struct plan *plan, const struct member *a, const struct member *b)
{
	if (!plan->args->untie)
		die_at(plan->args->path, &a->name,
		       "'%s' is tied to it, and a LoRA changes one apart from the other. With --untie, both are stored and the model computes what it was trained to; PEFT's merge_and_unload would change both at once, which gives another model",
		       SHOWN(b->name.data));
}

/* Returns whether they stay tied. */
static bool settle_tie(struct plan *plan, struct member *input, struct member *head)
{
	bool shared = !input->own_copy && !head->own_copy;

	/* PEFT loads the values of either into the tensor that they share. */
	if (shared && input->replaced != head->replaced)
		copy_terms(plan, input->replaced ? head : input, input->replaced ? input : head);
	if (input->update_count || head->update_count)
		return false;
	if (input->replaced != head->replaced)
		return shared;
	if (input->replaced && !same_values(member_like(input), member_like(head), plan->args))
		return false;
	if (input->replaced)
		copy_terms(plan, head, input);
	return true;
}

/* A saved module that is new, and has the shape of the embeddings, is a head by another name. */
static void check_unknown_heads(const struct embeddings *e, const struct plan *plan)
{
	const struct member *input = &plan->members[e->input];

	for (size_t i = lt_file_count(plan->inputs->model.file); i < plan->count; i++)
		if (i != e->head && config_ties_head(plan->inputs->config, true) &&
		    shapes_agree(member_like(&plan->members[i]), member_like(input), 0))
			die_at(plan->args->path, &input->name,
			       "the adapter has its own '%s', which may be tied to it; merge it with PEFT",
			       SHOWN(plan->members[i].name.data));
}

static void settle_head(const struct embeddings *e, struct plan *plan)
{
	struct member *input = &plan->members[e->input], *head = &plan->members[e->head];

	if (e->tied && settle_tie(plan, input, head)) {
		head->omitted |= e->head_implied;
	} else if (e->tied) {
		if (!e->can_untie)
			die_at(plan->args->path, &input->name,
			       "the adapter changes it apart from the head that is tied to it, and this kind of model cannot be untied here; merge it with PEFT");
		if ((input->update_count || head->update_count) && !input->own_copy &&
		    !head->own_copy)
			require_untie(plan, input, head);
		plan->untied = true;
	}
	if (rows_of(head) != rows_of(input))
		die_at(plan->args->path, &input->name,
		       "with the adapter it is %s, and the head is %s", TYPE_OF(member_like(input)),
		       TYPE_OF(member_like(head)));
}

void embeddings_settle(const struct embeddings *e, struct plan *plan)
{
	if (e->input == SIZE_MAX)
		return;
	check_unknown_heads(e, plan);
	if (e->head != SIZE_MAX)
		settle_head(e, plan);
	if (rows_of(&plan->members[e->input]) != e->rows)
		plan->vocabulary = rows_of(&plan->members[e->input]);
}
