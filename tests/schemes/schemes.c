// SPDX-License-Identifier: MIT
/* Stands in for lib/io/schemes.c. */
#include "io/scheme.h"

extern const struct lt_scheme slow_scheme;

const struct lt_scheme *const lt_schemes[] = {
	&lt_scheme_local,
	&slow_scheme,
	NULL,
};
