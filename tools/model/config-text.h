/* SPDX-License-Identifier: MIT */
/*
 * Changing members of a config.json within its text. A JSON library would not take the NaN and
 * Infinity that Python writes, and would respell the numbers and the layout.
 */
#ifndef CONFIG_TEXT_H
#define CONFIG_TEXT_H

#include <stdbool.h>

#define TIE_KEY "tie_word_embeddings"

/*
 * Gives the member @key the JSON @value, or removes it if that is NULL. It is one of the outermost
 * object, or with a @parent, of that object's member of that name. Nothing is added. *@text is from
 * malloc(), and is left as it is if it has no such member.
 */
void config_set(char **text, const char *parent, const char *key, const char *value);

/* As config_set() for the outermost object, which gets the member if it has none. */
void config_put(char **text, const char *key, const char *value);

/* In the rest, @text may be NULL. */

/* Where the value of the outermost object's member @key starts, or NULL. */
const char *config_value(const char *text, const char *key);
bool config_is_true(const char *text, const char *key);
/* Whether it ties a language model's head to its embeddings. */
bool config_ties_head(const char *text, bool by_default);

#endif
