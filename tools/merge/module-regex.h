/* SPDX-License-Identifier: MIT */
/* A key of PEFT's rank_pattern or alpha_pattern, as one of POSIX's regular expressions. */
#ifndef MERGE_MODULE_REGEX_H
#define MERGE_MODULE_REGEX_H

#include <regex.h>
#include <stdbool.h>

/* Whether @key has only letters, digits, dots and the like, and so needs no expression. */
bool module_key_is_plain(const char *key);
/* Makes one that matches the whole name of a module, for regfree(). False if it is unsupported. */
bool module_regex_compile(regex_t *out, const char *key);

#endif
