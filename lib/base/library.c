// SPDX-License-Identifier: MIT
/* Opens a shared library with dlopen(), and fills a table with its functions. */
#include "base/library.h"

#include <dlfcn.h>

#include "base/error.h"

int lt_library_load(const char *soname, const struct lt_symbol *symbols, struct lt_error *err)
{
	void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return lt_fail(err, -ENOTSUP, "%s", dlerror());
	for (; symbols->name; symbols++)
		if (!(*symbols->pointer = dlsym(library, symbols->name)))
			return lt_fail(err, -ENOTSUP, "%s has no %s", soname, symbols->name);
	return 0;
}
