// SPDX-License-Identifier: MIT
/*
 * PEFT matches a key against a module as the Python expression "(.*\.)?(KEY)$". Most keys are just
 * the end of a module's name. The others are put in POSIX's terms, where those mean the same.
 */
#include <ctype.h>
#include <regex.h>

#include "merge/lora-config.h"
#include "util.h"

/* Beyond these, and with counted repeats, compiling an expression can take any time. */
#define LENGTH_MAX 1000
#define GROUPS_MAX 8

struct module_pattern {
	const char *key;
	size_t len;
	regex_t *expression; /* or NULL, if the key has only letters, digits and dots */
	double value;
};

static bool is_plain(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

/* These three append to *@out, and return where the key goes on; or NULL to refuse it. */

static const char *put_escape(char **out, const char *at)
{
	if (at[1] == 'd' || at[1] == 'w')
		*out = stpcpy(*out, at[1] == 'd' ? "[0-9]" : "[[:alnum:]_]");
	else if (at[1] && strchr("._-", at[1]))
		*out += sprintf(*out, "[%c]", at[1]);
	else
		return NULL;
	return at + 2;
}

static const char *put_set(char **out, const char *at)
{
	const char *first = at + 1 + (at[1] == '^'), *end = first;

	while (is_plain(*end) || *end == '|' || *end == ',')
		end++;
	if (end == first || *end != ']')
		return NULL;
	*out = mempcpy(*out, at, (size_t)(end + 1 - at));
	return end + 1;
}

/* A lazy repeat matches the same names as a greedy one. */
static const char *put_repeat(char **out, const char *at)
{
	*(*out)++ = *at++;
	at += *at == '?';
	return *at && strchr("*+?", *at) ? NULL : at;
}

static bool translate(char *out, const char *at)
{
	size_t groups = 0, depth = 0;

	while (at && *at) {
		if (*at == '\\') {
			at = put_escape(&out, at);
		} else if (*at == '[') {
			at = put_set(&out, at);
		} else if (strchr("*+?", *at)) {
			at = put_repeat(&out, at);
		} else if (*at == '(') {
			*out++ = '(';
			at += strncmp(at, "(?:", 3) ? 1 : 3;
			depth++;
			if (++groups > GROUPS_MAX || *at == '?')
				return false;
		} else if (is_plain(*at) || strchr("^$|", *at) || (*at == ')' && depth--)) {
			*out++ = *at++;
		} else {
			return false;
		}
	}
	*out = '\0';
	return at;
}

static bool compile(struct module_pattern *p)
{
	char posix[6 * LENGTH_MAX + 1], *whole;
	size_t plain = 0;
	bool compiled;

	while (is_plain(p->key[plain]))
		plain++;
	if (plain == p->len)
		return true;
	if (p->len > LENGTH_MAX || !translate(posix, p->key))
		return false;
	whole = format("^(.*[.])?(%s)$", posix);
	p->expression = new_array(0, sizeof(*p->expression));
	compiled = !regcomp(p->expression, whole, REG_EXTENDED | REG_NOSUB);
	free(whole);
	return compiled;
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
