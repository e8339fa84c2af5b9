/* SPDX-License-Identifier: MIT */
/* Libraries that are loaded on first use, so that a program pays only for those that it needs. */
#ifndef LT_BASE_LIBRARY_H
#define LT_BASE_LIBRARY_H

#include <lazytensor/base.h>

struct lt_symbol {
	const char *name;
	void **pointer;
};

/* Fills a field of the same name. The name is taken after any renaming by macro. */
#define LT_STRING(name) #name
#define LT_SYMBOL(table, call)                          \
	{                                               \
		LT_STRING(call), (void **)&(table).call \
	}

/* @symbols ends with a NULL name. Fails with -ENOTSUP. The library is never unloaded. */
int lt_library_load(const char *soname, const struct lt_symbol *symbols, struct lt_error *err);

#endif
