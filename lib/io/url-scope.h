/* SPDX-License-Identifier: MIT */
/*
 * A URL's password and query are secrets, and the catalog makes the names of shards and checksum
 * files by adding to a name's end. So an open goes by the URL without them, and its thread keeps
 * the whole as its scope. They then go with each request for a name in that URL's folder or below.
 */
#ifndef LT_IO_URL_SCOPE_H
#define LT_IO_URL_SCOPE_H

#include "base/url.h"

/* Makes @url, which may be NULL, this thread's scope. Returns the one before, to be put back. */
const char *lt_url_scope_enter(const char *url);
const char *lt_url_scope(void);

/* The parts of @name, with the scope's secrets if those apply and it has none of its own. */
struct lt_url lt_url_in_scope(const char *name);

#endif
