// SPDX-License-Identifier: MIT
/* Turning each module's LoRA into an update of the base's weight. */
#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>

#include "merge/adapter.h"
#include "model/config-text.h"
#include "util.h"

/* One tile of the right factor then has 8 MiB. */
#define RANK_MAX 65536

/* The names that GPT-2 and its kin give their Conv1D layers, whose weights are [in, out]. */
#define CONV1D_NAMES "?(*.)@(c_attn|c_proj|c_fc|q_attn)"

/* A LoRA, and the weight that it is for. Its factors are [rank, in] and [out, rank]. */
struct target {
	const struct lora *lora;
	struct member *member;
	struct lt_tensor *a, *b;
	bool fits_as_is, fits_transposed;
};

/* What shows which way round the square weights are. */
struct evidence {
	enum { UNKNOWN, LINEAR, CONV1D } c_attn; /* by the shape of the base's */
	bool any_as_is, any_transposed; /* among the weights that are not square, but for a head */
};

static int64_t size_of(const struct lt_tensor *t, uint32_t dim)
{
	return lt_tensor_shape(t)[dim];
}

static bool is_embedding(const struct lora *lora)
{
	return lora->parts[LORA_EMBEDDING_A];
}

static _Noreturn __attribute__((format(printf, 3, 4))) void
refuse(const struct adapter *a, const struct lora *lora, const char *text, ...)
{
	char why[600];
	va_list list;

	va_start(list, text);
	vsnprintf(why, sizeof(why), text, list);
	va_end(list);
	die_at(a->config.path, NULL, "the LoRA of '%s': %s", SHOWN(lora->module), why);
}

static void check_parts(const struct adapter *a, const struct lora *lora)
{
	struct lt_tensor *const *parts = lora->parts;
	bool linear = parts[LORA_A] && parts[LORA_B] && !parts[LORA_EMBEDDING_A] &&
		      !parts[LORA_EMBEDDING_B];
	bool embedding = parts[LORA_EMBEDDING_A] && parts[LORA_EMBEDDING_B] && !parts[LORA_A] &&
			 !parts[LORA_B];

	if (!linear && !embedding)
		refuse(a, lora, "it does not have one A and one B");
	if (!parts[LORA_MAGNITUDES] == lora_config_is_set(&a->config, "use_dora"))
		refuse(a, lora, "its lora_magnitude_vector disagrees with use_dora");
	if (!parts[LORA_BIAS] == lora_config_is_set(&a->config, "lora_bias"))
		refuse(a, lora, "its lora_B.bias disagrees with lora_bias");
}

/* A convolution's A has the kernel's sizes, and its B has a kernel of one element. */
static void match_shapes(struct target *t, const struct lt_tensor *weight)
{
	uint32_t rank = lt_tensor_rank(weight);

	if (rank < 2 || lt_tensor_rank(t->a) != rank || lt_tensor_rank(t->b) != rank ||
	    !is_weight(weight) || !lt_tensor_numel(weight) || size_of(t->a, 0) != size_of(t->b, 1))
		return;
	for (uint32_t d = 2; d < rank; d++)
		if (size_of(t->b, d) != 1)
			return;
	t->fits_as_is = !is_embedding(t->lora) && size_of(t->b, 0) == size_of(weight, 0) &&
			shapes_agree(t->a, weight, 1);
	t->fits_transposed = rank == 2 && size_of(t->a, 1) == size_of(weight, 0) &&
			     size_of(t->b, 0) == size_of(weight, 1);
}

static struct target find_target(const struct plan *plan, const struct adapter *a,
				 const struct lora *lora)
{
	struct target t = {
		.lora = lora,
		.member = adapter_find(a, plan, lora->module, ".weight"),
		.a = lora->parts[is_embedding(lora) ? LORA_EMBEDDING_A : LORA_A],
		.b = lora->parts[is_embedding(lora) ? LORA_EMBEDDING_B : LORA_B],
	};
	double rank = lora_config_rank(&a->config, lora->module);

	check_parts(a, lora);
	if (!t.member) /* as in torch.nn.MultiheadAttention */
		t.member = adapter_find(a, plan, lora->module, ".in_proj_weight");
	if (!t.member || !t.member->term_count)
		refuse(a, lora, "%s has no weight of that name", SHOWN(plan->args->path));
	match_shapes(&t, member_like(t.member));
	if (!t.fits_as_is && !t.fits_transposed)
		refuse(a, lora, "its A is %s and its B is %s, which do not fit the base's %s",
		       TYPE_OF(t.a), TYPE_OF(t.b), TYPE_OF(member_like(t.member)));
	if ((double)size_of(t.a, 0) != rank)
		refuse(a, lora, "its A is %s, and the configuration gives it the rank %g",
		       TYPE_OF(t.a), rank);
	if (rank < 1 || rank > RANK_MAX)
		refuse(a, lora, "its rank is not from 1 to %d", RANK_MAX);
	return t;
}

static struct evidence gather_evidence(const struct plan *plan, const struct target *targets,
				       size_t count)
{
	struct evidence e = { 0 };

	/* It has more outputs than inputs. */
	for (const struct member *m = plan->members; m < plan->members + plan->count; m++)
		if (m->term_count && lt_tensor_rank(member_like(m)) == 2 &&
		    !fnmatch("?(*.)c_attn.weight", m->name.data, FNM_EXTMATCH) &&
		    size_of(member_like(m), 0) != size_of(member_like(m), 1))
			e.c_attn = size_of(member_like(m), 0) < size_of(member_like(m), 1) ?
					   CONV1D :
					   LINEAR;
	for (const struct target *t = targets; t < targets + count; t++) {
		if (is_embedding(t->lora) || lt_tensor_rank(t->a) != 2 ||
		    !fnmatch("*lm_head", t->lora->module, 0))
			continue;
		e.any_as_is |= !t->fits_transposed;
		e.any_transposed |= !t->fits_as_is;
	}
	return e;
}

/*
 * PEFT goes by the class of each layer, which no file tells. The fan_in_fan_out that it saves is
 * only that of the last layer. So that counts where the shapes and names say nothing against it.
 */
static bool is_transposed(const struct plan *plan, const struct adapter *a, const struct target *t,
			  const struct evidence *e)
{
	bool named = !fnmatch(CONV1D_NAMES, t->lora->module, FNM_EXTMATCH);
	bool flag = lora_config_is_set(&a->config, "fan_in_fan_out");

	if (!t->fits_as_is || !t->fits_transposed)
		return t->fits_transposed;
	if (e->c_attn != UNKNOWN)
		return e->c_attn == CONV1D && named;
	if (flag ? e->any_as_is || (!named && !e->any_transposed &&
				    config_value(plan->inputs->config, "model_type")) :
		   e->any_transposed)
		refuse(a, t->lora,
		       "its weight is square, and fan_in_fan_out disagrees with the model about which way round that is; merge it with PEFT");
	return flag;
}

static struct lt_tensor *as_matrix(struct plan *plan, struct lt_tensor *t, bool transposed)
{
	struct lt_tensor *view;
	struct lt_error err;

	check(transposed ? lt_tensor_transpose(&view, t, 0, 1, &err) :
			   lt_tensor_reshape(&view, t, (int64_t[]){ size_of(t, 0), -1 }, 2, &err),
	      &err);
	return plan_keep(plan, view);
}

static void add_bias(struct plan *plan, const struct adapter *a, const struct lora *lora,
		     double scale)
{
	struct member *m = adapter_find(a, plan, lora->module, ".bias");
	struct lt_tensor *bias = lora->parts[LORA_BIAS];

	if (!m || !m->term_count || !is_weight(member_like(m)) ||
	    !shapes_agree(bias, member_like(m), 0))
		refuse(a, lora, "it has a lora_bias of %s, and the base has no such bias",
		       TYPE_OF(bias));
	member_add_term(plan, m, (struct term){ bias, scale, a->input });
}

static void check_alone(const struct adapter *a, const struct target *t, const struct update *u)
{
	const struct member *m = t->member;

	if (m->update_count && m->updates[m->update_count - 1].input == a->input)
		refuse(a, t->lora, "another of the adapter's is for '%s' too", SHOWN(m->name.data));
	if (m->update_count && (u->magnitudes || m->updates->magnitudes))
		refuse(a, t->lora, "DoRA cannot share a weight with another adapter");
	if (u->magnitudes && a->input->weight != 1)
		refuse(a, t->lora, "DoRA takes no weight but 1");
	if (u->magnitudes && lt_tensor_numel(u->magnitudes) != (uint64_t)size_of(t->b, 0))
		refuse(a, t->lora, "its lora_magnitude_vector is %s, and its B is %s",
		       TYPE_OF(u->magnitudes), TYPE_OF(t->b));
}

static void add_update(struct plan *plan, const struct adapter *a, const struct target *t,
		       bool transposed)
{
	double scale = a->input->weight * lora_config_scale(&a->config, t->lora->module);
	struct member *m = t->member;
	struct update u = {
		.left = as_matrix(plan, transposed ? t->a : t->b, transposed),
		.right = as_matrix(plan, transposed ? t->b : t->a, transposed),
		.scale = (float)scale,
		.magnitudes = t->lora->parts[LORA_MAGNITUDES],
		.transposed = transposed,
		.input = a->input,
	};

	check_alone(a, t, &u);
	if (!isfinite(u.scale))
		refuse(a, t->lora, "its scale is too large");
	m->updates = must(reallocarray(m->updates, m->update_count + 1, sizeof(u)));
	m->updates[m->update_count++] = u;
	if (t->lora->parts[LORA_BIAS])
		add_bias(plan, a, t->lora, scale);
}

void plan_loras(struct plan *plan, const struct adapter *a)
{
	struct target *targets = new_array(a->lora_count, sizeof(*targets));
	struct evidence evidence;

	for (size_t i = 0; i < a->lora_count; i++)
		targets[i] = find_target(plan, a, &a->loras[i]);
	evidence = gather_evidence(plan, targets, a->lora_count);
	for (const struct target *t = targets; t < targets + a->lora_count; t++)
		add_update(plan, a, t, is_transposed(plan, a, t, &evidence));
	free(targets);
}
