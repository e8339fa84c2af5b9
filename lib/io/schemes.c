// SPDX-License-Identifier: MIT
/* The table of schemes. It is alone in this file, so that a test can link a table of its own. */
#include "io/scheme.h"

const struct lt_scheme *const lt_schemes[] = {
	&lt_scheme_local, &lt_scheme_http, &lt_scheme_https, &lt_scheme_s3, &lt_scheme_hf, NULL,
};
