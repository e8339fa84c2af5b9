// SPDX-License-Identifier: MIT
/* What the names of an adapter's tensors mean, and which of the base's they stand for. */
#include <fnmatch.h>

#include "merge/adapter.h"
#include "util.h"

#define PEFT_PREFIX "base_model.model."
#define WRAPPER "base_layer."

static const struct {
	const char *ending;
	enum lora_part part;
} endings[] = {
	{ ".lora_A.weight", LORA_A },
	{ ".lora_B.weight", LORA_B },
	{ ".lora_embedding_A", LORA_EMBEDDING_A },
	{ ".lora_embedding_B", LORA_EMBEDDING_B },
	{ ".lora_B.bias", LORA_BIAS },
	{ ".lora_magnitude_vector", LORA_MAGNITUDES },
	{ ".lora_magnitude_vector.weight", LORA_MAGNITUDES },
};

/* transformers renames the text part of a model for images and text as it loads it. */
#define TEXT_MODEL "model.language_model."
static const char *const stored_text_models[] = { "language_model.model.", "model." };

static bool starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static char *unwrapped(const char *key)
{
	char *name = must(strdup(key + (starts(key, PEFT_PREFIX) ? strlen(PEFT_PREFIX) : 0)));
	char *to = name;

	for (const char *from = name; *from;) {
		if (to > name && to[-1] == '.' && starts(from, WRAPPER))
			from += strlen(WRAPPER);
		else
			*to++ = *from++;
	}
	*to = '\0';
	return name;
}

/* Takes over @module. @numbers has those of the modules so far. */
static struct lora *lora_of(struct adapter *a, json_t *numbers, char *module)
{
	const json_t *number = json_object_get(numbers, module);

	if (number) {
		free(module);
		return &a->loras[json_integer_value(number)];
	}
	if (json_object_set_new_nocheck(numbers, module, json_integer((json_int_t)a->lora_count)))
		die_out_of_memory();
	a->loras[a->lora_count].module = module;
	return &a->loras[a->lora_count++];
}

static void add_tensor(struct adapter *a, json_t *numbers, struct lt_tensor *t)
{
	struct lt_str key = lt_tensor_name(t);
	char *name = unwrapped(key.data);
	size_t len = strlen(name);

	if (strlen(key.data) != key.len)
		die_at(a->config.path, &key, "no module has such a name");
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		size_t ending = strlen(endings[i].ending);
		struct lt_tensor **part;

		if (len <= ending || strcmp(name + len - ending, endings[i].ending) != 0)
			continue;
		name[len - ending] = '\0';
		part = &lora_of(a, numbers, name)->parts[endings[i].part];
		if (*part || !is_weight(t))
			die_at(a->config.path, &key, "%s",
			       *part ? "the adapter has it twice" : "it is not floating-point");
		*part = t;
		return;
	}
	if (strstr(name, ".lora_"))
		die_at(a->config.path, &key, "it is no part of a LoRA that can be merged");
	/* With bias="all", a saved module's bias is also there under the names in its wrapper. */
	if (strstr(name, ".original_module.") || strstr(name, ".modules_to_save.")) {
		if (fnmatch("*.bias", name, 0))
			die_at(a->config.path, &key, "it has a name that PEFT does not save");
		free(name);
		return;
	}
	a->wholes[a->whole_count++] = (struct whole){ name, t };
}

void adapter_read(struct adapter *a, struct plan *plan, const struct input *input)
{
	size_t count = lt_file_count(input->model.file);
	json_t *numbers = must(json_object());

	a->input = input;
	lora_config_read(&a->config, input);
	a->loras = new_array(count, sizeof(*a->loras));
	a->wholes = new_array(count, sizeof(*a->wholes));
	for (size_t i = 0; i < count; i++)
		add_tensor(a, numbers, plan_tensor(plan, input, i));
	json_decref(numbers);
	if (!a->lora_count)
		die_at(a->config.path, NULL, "the adapter has no LoRA weights");
}

void adapter_destroy(struct adapter *a)
{
	for (size_t i = 0; i < a->lora_count; i++)
		free(a->loras[i].module);
	for (size_t i = 0; i < a->whole_count; i++)
		free(a->wholes[i].name);
	free(a->loras);
	free(a->wholes);
	lora_config_destroy(&a->config);
}

json_t *first_words(const struct plan *plan)
{
	json_t *words = must(json_object());

	for (const struct member *m = plan->members; m < plan->members + plan->count; m++) {
		const char *dot = strchr(m->name.data, '.');

		if (dot &&
		    json_object_setn_new_nocheck(words, m->name.data,
						 (size_t)(dot + 1 - m->name.data), json_null()))
			die_out_of_memory();
	}
	return words;
}

static struct member *find(const struct plan *plan, const char *prefix, const char *name)
{
	char *whole = format("%s%s", prefix, name);
	struct member *m = plan_find(plan, whole);

	free(whole);
	return m;
}

static struct member *find_under_prefix(const struct adapter *a, const struct plan *plan,
					const char *name)
{
	struct member *found = NULL;
	const char *prefix;
	json_t *unused;

	json_object_foreach(a->prefixes, prefix, unused) {
		struct member *m = find(plan, prefix, name);

		if (m && found)
			die_at(a->config.path, NULL, "its '%s' could be the base's '%s' or '%s'",
			       SHOWN(name), SHOWN(found->name.data), SHOWN(m->name.data));
		found = m ? m : found;
	}
	return found;
}

/* A model with a head has one more word at the start of its names than the same model without. */
struct member *adapter_find(const struct adapter *a, const struct plan *plan, const char *module,
			    const char *ending)
{
	char *name = format("%s%s", module, ending);
	const char *dot = strchr(name, '.');
	struct member *m = plan_find(plan, name);

	for (size_t i = 0; !m && starts(name, TEXT_MODEL) && i < ARRAY_SIZE(stored_text_models);
	     i++)
		m = find(plan, stored_text_models[i], name + strlen(TEXT_MODEL));
	if (!m && dot && strchr(dot + 1, '.'))
		m = plan_find(plan, dot + 1);
	if (!m)
		m = find_under_prefix(a, plan, name);
	free(name);
	return m;
}
