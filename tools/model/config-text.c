// SPDX-License-Identifier: MIT
/* Finding members in the text of a JSON object. Any text is safe to give, whether or not it is
 * JSON. */
#include "model/config-text.h"

#include "util.h"

#define BLANK " \t\r\n"

struct member {
	const char *before; /* the brace or the comma */
	const char *value;
	const char *end; /* of the value */
	const char *after; /* the comma or the brace */
};

static const char *skip_blank(const char *at)
{
	return at + strspn(at, BLANK);
}

/* From the opening quote to past the closing one. */
static const char *skip_string(const char *at)
{
	for (at++; *at && *at != '"'; at++)
		at += *at == '\\' && at[1];
	return at + !!*at;
}

/* To the comma or the bracket that follows a value. */
static const char *skip_value(const char *at)
{
	for (size_t depth = 0; *at && (depth || !strchr(",]}", *at));) {
		depth += *at == '{' || *at == '[';
		depth -= *at == '}' || *at == ']';
		at = *at == '"' ? skip_string(at) : at + 1;
	}
	return at;
}

/* Of several members with one key, the last is the one that counts. */
static bool find(struct member *found, const char *object, const char *key)
{
	bool any = false;

	for (struct member m = { .after = object }; *m.after == (m.before ? ',' : '{');) {
		const char *name = skip_blank(m.after + 1), *name_end;

		if (*name != '"')
			break;
		name_end = skip_string(name);
		if (*skip_blank(name_end) != ':')
			break;
		m.before = m.after;
		m.value = skip_blank(skip_blank(name_end) + 1);
		m.end = m.after = skip_value(m.value);
		while (m.end > m.value && strchr(BLANK, m.end[-1]))
			m.end--;
		if ((size_t)(name_end - name) == strlen(key) + 2 &&
		    !strncmp(name + 1, key, strlen(key))) {
			*found = m;
			any = true;
		}
	}
	return any;
}

void config_set(char **text, const char *parent, const char *key, const char *value)
{
	const char *object = *text + strcspn(*text, "{"), *from, *to;
	struct member m;
	char *changed;

	if (parent && !find(&m, object, parent))
		return;
	if (!find(&m, parent ? m.value : object, key))
		return;
	from = value ? m.value : m.before;
	to = m.end;
	/* The first member has no comma before it, and takes the one after it along. */
	if (!value && *m.before == '{') {
		from++;
		to = *m.after == ',' ? m.after + 1 : m.end;
	}
	changed = format("%.*s%s%s", (int)(from - *text), *text, value ? value : "", to);
	free(*text);
	*text = changed;
}

void config_put(char **text, const char *key, const char *value)
{
	const char *object = strchr(*text, '{');
	char *changed;

	if (!object || config_value(*text, key)) {
		config_set(text, NULL, key, value);
		return;
	}
	changed = format("%.*s\n  \"%s\": %s%s%s", (int)(object + 1 - *text), *text, key, value,
			 *skip_blank(object + 1) == '}' ? "" : ",", object + 1);
	free(*text);
	*text = changed;
}

const char *config_value(const char *text, const char *key)
{
	struct member m;

	return text && find(&m, text + strcspn(text, "{"), key) ? m.value : NULL;
}

bool config_is_true(const char *text, const char *key)
{
	const char *value = config_value(text, key);

	return value && *value == 't';
}

bool config_ties_head(const char *text, bool by_default)
{
	const char *value = config_value(text, TIE_KEY), *inner = config_value(text, "text_config");

	if (!value && inner && *inner == '{')
		value = config_value(inner, TIE_KEY);
	return value ? *value == 't' : by_default;
}
