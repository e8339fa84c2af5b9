// SPDX-License-Identifier: MIT
/* Reading an adapter's configuration, and refusing the variants of LoRA that are not merged. */
#include "merge/lora-config.h"

#include <fnmatch.h>
#include <math.h>

#include "model/side-files.h"
#include "util.h"

/* The options that a merge follows, or that only mattered to training. */
static const char *const known_keys[] = {
	"alpha_pattern",
	"astra_config",
	"auto_mapping",
	"base_model_name_or_path",
	"bias",
	"corda_config",
	"ensure_weight_tying",
	"eva_config",
	"exclude_modules",
	"fan_in_fan_out",
	"inference_mode",
	"init_lora_weights",
	"layers_pattern",
	"layers_to_transform",
	"loftq_config",
	"lora_alpha",
	"lora_bias",
	"lora_dropout",
	"lora_dtype",
	"lorap_emb_lr",
	"lorap_lr_ratio",
	"megatron_core",
	"merge_weights",
	"modules_to_save",
	"peft_type",
	"peft_version",
	"qalora_group_size",
	"r",
	"rank_pattern",
	"revision",
	"runtime_config",
	"target_modules",
	"task_type",
	"use_dora",
	"use_rslora",
};

/* The others, such as PiSSA, OLoRA and LoftQ, change the base before the adapter is added. */
#define PLAIN_INITS "@(gaussian|eva|orthogonal|mica|nora)"

static const char *text_of(const struct lora_config *c, const char *key)
{
	return json_string_value(json_object_get(c->root, key));
}

bool lora_config_is_set(const struct lora_config *c, const char *key)
{
	const json_t *value = json_object_get(c->root, key);

	return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
	       json_array_size(value) || json_object_size(value);
}

static bool is_known(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_keys); i++)
		if (!strcmp(key, known_keys[i]))
			return true;
	return false;
}

/* PEFT's default for both is 8. */
static double number_of(const struct lora_config *c, const char *key)
{
	const json_t *value = json_object_get(c->root, key);

	if (value && !json_is_number(value))
		die_at(c->path, NULL, "the %s of its " ADAPTER_CONFIG " is no number", key);
	return value ? json_number_value(value) : 8;
}

static void check_variant(const struct lora_config *c)
{
	const char *type = text_of(c, "peft_type"), *init = text_of(c, "init_lora_weights"), *key;
	json_t *value;

	if (!type || strcmp(type, "LORA") != 0)
		die_at(c->path, NULL, "its peft_type is %s, and only LORA can be merged",
		       type ? SHOWN(type) : "missing");
	if (init && fnmatch(PLAIN_INITS, init, FNM_EXTMATCH | FNM_CASEFOLD))
		die_at(c->path, NULL,
		       "its init_lora_weights is '%s', so it belongs to a base that PEFT has changed; merge it with PEFT, or have PEFT convert it to a plain LoRA",
		       SHOWN(init));
	json_object_foreach(c->root, key, value)
		if (!is_known(key) && lora_config_is_set(c, key))
			die_at(c->path, NULL,
			       "its " ADAPTER_CONFIG
			       " sets %s, which cannot be merged here; merge it with PEFT",
			       SHOWN(key));
}

void lora_config_read(struct lora_config *c, const struct input *adapter)
{
	json_error_t error;

	*c = (struct lora_config){ .root = json_loads(adapter->config, 0, &error),
				   .path = adapter->model.path };
	if (!json_is_object(c->root))
		die_at(c->path, NULL, "its " ADAPTER_CONFIG " is no JSON object%s%s",
		       c->root ? "" : ": ", c->root ? "" : SHOWN(error.text));
	check_variant(c);
	module_patterns_read(&c->ranks, c, "rank_pattern");
	module_patterns_read(&c->alphas, c, "alpha_pattern");
}

void lora_config_destroy(struct lora_config *c)
{
	module_patterns_destroy(&c->ranks);
	module_patterns_destroy(&c->alphas);
	json_decref(c->root);
}

double lora_config_rank(const struct lora_config *c, const char *module)
{
	return module_patterns_value(&c->ranks, module, number_of(c, "r"));
}

double lora_config_scale(const struct lora_config *c, const char *module)
{
	double rank = lora_config_rank(c, module);

	return module_patterns_value(&c->alphas, module, number_of(c, "lora_alpha")) /
	       (lora_config_is_set(c, "use_rslora") ? sqrt(rank) : rank);
}

bool lora_config_saves(const struct lora_config *c, const char *name)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(c->root, "modules_to_save"), i, item)
	{
		const char *module = json_string_value(item);
		size_t len = json_string_length(item);

		for (const char *at = name; len && (at = strstr(at, module)); at++)
			if ((at == name || at[-1] == '.') && at[len] == '.')
				return true;
	}
	return false;
}

bool lora_config_has_other_head(const struct lora_config *c)
{
	const char *task = text_of(c, "task_type");

	return task &&
	       !fnmatch("@(SEQ_CLS|TOKEN_CLS|QUESTION_ANS|FEATURE_EXTRACTION)", task, FNM_EXTMATCH);
}
