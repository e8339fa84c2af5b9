/* SPDX-License-Identifier: MIT */
/* PEFT's adapter_config.json. Whatever a merge cannot apply is refused by name, with an exit. */
#ifndef MERGE_LORA_CONFIG_H
#define MERGE_LORA_CONFIG_H

#include "merge/plan.h"

struct module_patterns {
	struct module_pattern *items;
	size_t count;
};

struct lora_config {
	json_t *root;
	const char *path; /* of the adapter */
	struct module_patterns ranks, alphas;
};

void lora_config_read(struct lora_config *c, const struct input *adapter);
void lora_config_destroy(struct lora_config *c);

bool lora_config_is_set(const struct lora_config *c, const char *key);
/* For a module of the model as PEFT had it. */
double lora_config_rank(const struct lora_config *c, const char *module);
double lora_config_scale(const struct lora_config *c, const char *module);
/* Whether the tensor @name is in one of the modules_to_save. */
bool lora_config_saves(const struct lora_config *c, const char *name);
/* Whether its task leaves the base's language model head unused. */
bool lora_config_has_other_head(const struct lora_config *c);

/* module-patterns.c. The keys of a rank_pattern or an alpha_pattern are regular expressions. */

void module_patterns_read(struct module_patterns *out, const struct lora_config *c,
			  const char *key);
/* The value of the first that matches @module, or else @otherwise. */
double module_patterns_value(const struct module_patterns *p, const char *module, double otherwise);
void module_patterns_destroy(struct module_patterns *p);

#endif
