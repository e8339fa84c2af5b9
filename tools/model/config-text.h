/* SPDX-License-Identifier: MIT */
/*
 * Changing members of a config.json within its text. A JSON library would not take the NaN and
 * Infinity that Python writes, and would respell the numbers and the layout.
 */
#ifndef CONFIG_TEXT_H
#define CONFIG_TEXT_H

#include <stdbool.h>

/*
 * Gives the member @key the JSON @value, or removes it if that is NULL. It is one of the outermost
 * object, or with a @parent, of that object's member of that name. Nothing is added. *@text is from
 * malloc(), and is left as it is if it has no such member.
 */
void config_set(char **text, const char *parent, const char *key, const char *value);

/* Whether the outermost object has a member @key that is true. */
bool config_is_true(const char *text, const char *key);

#endif
