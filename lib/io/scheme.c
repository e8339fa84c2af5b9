// SPDX-License-Identifier: MIT
/* Finding the scheme of a name, and what is common to the requests of all schemes. */
#include "io/scheme.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/url.h"
#include "io/cancel.h"
#include "io/disk-cache.h"

const struct lt_scheme *lt_scheme_of(const char *name)
{
	size_t len = lt_url_scheme_length(name);

	for (const struct lt_scheme *const *row = lt_schemes; len && *row; row++)
		if ((*row)->name && !strncasecmp((*row)->name, name, len) && !(*row)->name[len])
			return *row;
	return &lt_scheme_local;
}

int lt_scheme_explain_missing(const char *name, struct lt_error *err)
{
	size_t len = lt_url_scheme_length(name);

	if (!len || lt_scheme_of(name) != &lt_scheme_local)
		return -ENOENT;
	return lt_fail(err, -ENOENT,
		       "%s: the scheme '%.*s' is not supported, and no local file has this name",
		       name, (int)len, name);
}

int lt_require_local(const char *name, const char *what, struct lt_error *err)
{
	if (lt_scheme_of(name) == &lt_scheme_local)
		return 0;
	return lt_fail(err, -ENOTSUP, "%s: it is not local, and only %s; download it first", name,
		       what);
}

/* @pins has each start of a name, and then what stands for it. Returns the start's length, or 0. */
static int find_pin(char *out, const struct lt_listing *pins, const char *name)
{
	for (size_t i = 0; pins && i + 1 < pins->count; i += 2) {
		size_t len = strlen(pins->entries[i].name);

		if (!strncmp(name, pins->entries[i].name, len) &&
		    (!name[len] || name[len] == '/')) {
			lt_path_format(out, "%s", pins->entries[i + 1].name);
			return (int)len;
		}
	}
	return 0;
}

int lt_scheme_pin(char **out, struct lt_listing *pins, struct lt_context *ctx, const char *name,
		  struct lt_error *err)
{
	const struct lt_scheme *scheme = lt_scheme_of(name);
	char start[PATH_MAX + 1], *pinned;
	int ret = 0, len;

	*start = '\0';
	len = scheme->pin ? find_pin(start, pins, name) : 0;
	if (scheme->pin && !len) {
		len = scheme->pin(start, lt_context_or_default(ctx), name, err);
		if (len < 0)
			return lt_fail_in(err, len, "%s", name);
		if (pins)
			ret = lt_listing_add(pins, LT_PATH("%.*s", len, name), LT_NAME_FOLDER, err);
		if (pins && !ret)
			ret = lt_listing_add(pins, start, LT_NAME_FOLDER, err);
	}
	if (ret ||
	    (len ? asprintf(&pinned, "%s%s", start, name + len) < 0 : !(pinned = strdup(name))))
		return lt_fail_nomem_in(err, name);
	*out = pinned;
	return 0;
}

int lt_scheme_open(struct lt_source **out, struct lt_context *ctx, const char *name,
		   struct lt_error *err)
{
	int ret = lt_cancel_check(err);

	if (ret)
		return lt_fail_in(err, ret, "%s", name);
	ret = lt_scheme_of(name)->open(out, lt_context_or_default(ctx), name, err);
	if (ret)
		return ret == -ENOENT ? lt_scheme_explain_missing(name, err) : ret;
	ret = lt_cached_attach(*out, err);
	if (!ret)
		return 0;
	lt_source_unref(*out);
	return lt_fail_in(err, ret, "%s", name);
}

/* The locale has no say, because the order of a dataset's samples rests on this one. */
static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct lt_listed *)a)->name, ((const struct lt_listed *)b)->name);
}

int lt_scheme_list_up_to(struct lt_listing *out, struct lt_context *ctx, const char *folder,
			 size_t limit, struct lt_error *err)
{
	const struct lt_scheme *scheme = lt_scheme_of(folder);
	int ret = lt_cancel_check(err);

	*out = (struct lt_listing){ .limit = limit };
	if (ret)
		return ret;
	if (!scheme->list)
		return lt_fail(err, -ENOTSUP, "%s cannot list folders; name a file or an index",
			       scheme->name);
	ret = scheme->list(out, lt_context_or_default(ctx), folder, err);
	if (ret)
		lt_listing_destroy(out);
	else
		lt_listing_sort(out);
	return ret;
}

int lt_listing_add(struct lt_listing *listing, const char *name, enum lt_name_kind kind,
		   struct lt_error *err)
{
	struct lt_listed *entries;
	char *copy;

	if (listing->limit && listing->count == listing->limit)
		return lt_fail(err, -E2BIG, "it has over %zu names", listing->limit);
	entries = lt_grow(listing->entries, listing->count, sizeof(*entries));
	copy = entries ? strdup(name) : NULL;
	if (entries)
		listing->entries = entries;
	if (!copy)
		return lt_fail_nomem(err);
	entries[listing->count++] = (struct lt_listed){ copy, kind };
	return 0;
}

void lt_listing_sort(struct lt_listing *listing)
{
	if (listing->count)
		qsort(listing->entries, listing->count, sizeof(*listing->entries), by_name);
}

const struct lt_listed *lt_listing_find(const struct lt_listing *listing, const char *name)
{
	struct lt_listed key = { .name = (char *)name };

	return listing->count ?
		       bsearch(&key, listing->entries, listing->count, sizeof(key), by_name) :
		       NULL;
}

void lt_listing_destroy(struct lt_listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->entries[i].name);
	free(listing->entries);
	*listing = (struct lt_listing){ 0 };
}
