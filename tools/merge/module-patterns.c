// SPDX-License-Identifier: MIT
/*
 * PEFT matches a key against a module as the Python expression "(.*\.)?(KEY)$". Most keys are just
 * the end of a module's name. The others are compiled.
 */
#include "merge/lora-config.h"
#include "merge/module-regex.h"
#include "util.h"

struct module_pattern {
	const char *key;
	size_t len;
	regex_t *expression; /* or NULL, if the key has only letters, digits and dots */
	double value;
};

static bool compile(struct module_pattern *p)
{
	if (module_key_is_plain(p->key))
		return true;
	p->expression = new_array(0, sizeof(*p->expression));
	return module_regex_compile(p->expression, p->key);
}

void module_patterns_read(struct module_patterns *out, const struct lora_config *c, const char *key)
{
	json_t *object = json_object_get(c->root, key), *value;
	const char *pattern;

	if (lora_config_is_set(c, key) && !json_is_object(object))
		die_at(c->path, NULL, "its %s is no JSON object", key);
	out->items = new_array(json_object_size(object), sizeof(*out->items));
	json_object_foreach(object, pattern, value) {
		struct module_pattern *p = &out->items[out->count++];

		*p = (struct module_pattern){ pattern, strlen(pattern), NULL,
					      json_number_value(value) };
		if (!json_is_number(value))
			die_at(c->path, NULL, "its %s has no number for '%s'", key, SHOWN(pattern));
		if (!compile(p))
			die_at(c->path, NULL,
			       "its %s has '%s', which is not among the regular expressions that are supported; merge it with PEFT",
			       key, SHOWN(pattern));
	}
}

static bool matches(const struct module_pattern *p, const char *module, size_t len)
{
	size_t left = p->len;

	if (p->expression)
		return !regexec(p->expression, module, 0, NULL, 0);
	if (len < p->len || (len > p->len && module[len - p->len - 1] != '.'))
		return false;
	while (left &&
	       (p->key[left - 1] == '.' || p->key[left - 1] == module[len - p->len + left - 1]))
		left--;
	return !left;
}

double module_patterns_value(const struct module_patterns *p, const char *module, double otherwise)
{
	size_t len = strlen(module);

	for (size_t i = 0; i < p->count; i++)
		if (matches(&p->items[i], module, len))
			return p->items[i].value;
	return otherwise;
}

void module_patterns_destroy(struct module_patterns *p)
{
	for (size_t i = 0; i < p->count; i++) {
		if (p->items[i].expression)
			regfree(p->items[i].expression);
		free(p->items[i].expression);
	}
	free(p->items);
}
