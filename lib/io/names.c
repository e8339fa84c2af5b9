// SPDX-License-Identifier: MIT
/* Answering questions about names, from a listing where that saves requests. */
#include "io/names.h"

#include <search.h>

#include "base/checksum.h"
#include "base/path.h"

/* Past this, listing a folder takes longer than asking about each name that matters. */
#define WORTHWHILE_NAMES 4000

struct folder {
	const char *name; /* ends in a slash */
	/* The thread that lists holds this, so that the others wait for its answer. */
	pthread_mutex_t lock;
	bool probed, listed, large;
	struct lt_listing listing; /* never changes once @listed is set; empty after a failure */
	char text[];
};

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct folder *)a)->name, ((const struct folder *)b)->name);
}

static void folder_free(void *arg)
{
	struct folder *folder = arg;

	lt_listing_destroy(&folder->listing);
	free(folder);
}

void lt_listings_destroy(struct lt_listings *listings)
{
	tdestroy(listings->tree, folder_free);
}

/* Finds or adds the record of a folder. NULL if memory has run out. */
static struct folder *folder_of(struct lt_listings *listings, struct lt_str name)
{
	struct folder *fresh = calloc(1, sizeof(*fresh) + name.len + 1), **node, *found;

	if (!fresh)
		return NULL;
	fresh->name = memcpy(fresh->text, name.data, name.len);
	pthread_mutex_lock(&listings->lock);
	node = tsearch(fresh, &listings->tree, by_name);
	found = node ? *node : NULL;
	pthread_mutex_unlock(&listings->lock);
	if (found != fresh)
		free(fresh);
	return found;
}

/*
 * The listing of the folder that @name is in, or NULL if the scheme is to be asked instead. That
 * covers a listing that failed, as storage may let a user read files and not list them. Unless a
 * listing is @needed, it also covers the first question, which may be the only one, and a
 * folder that is large.
 */
static const struct lt_listing *listing_around(struct lt_opener opener, const char *name,
					       bool needed)
{
	const struct lt_listing *listing;
	struct folder *folder;

	if (!opener.listings || !lt_scheme_of(name)->depth)
		return NULL;
	folder = folder_of(opener.listings, lt_path_folder(name));
	if (!folder)
		return NULL;
	pthread_mutex_lock(&folder->lock);
	if (!folder->listed && (needed || (folder->probed && !folder->large))) {
		folder->large = lt_scheme_list_up_to(&folder->listing, opener.ctx, folder->name,
						     needed ? 0 : WORTHWHILE_NAMES, NULL) == -E2BIG;
		folder->listed = needed || !folder->large;
	}
	folder->probed = true;
	listing = folder->listing.count ? &folder->listing : NULL;
	pthread_mutex_unlock(&folder->lock);
	return listing;
}

bool lt_listing_has(struct lt_opener opener, const char *name)
{
	const struct lt_listing *listing = listing_around(opener, name, false);

	return listing && lt_listing_find(listing, lt_path_name(name));
}

int lt_probe(struct lt_name_info *out, struct lt_opener opener, const char *name, bool follow)
{
	const struct lt_listing *listing = listing_around(opener, name, false);
	const struct lt_listed *entry;
	int ret = 0;

	/* A name that ends in a slash is that of the listed folder itself. */
	*out = (struct lt_name_info){ .kind = LT_NAME_FOLDER };
	if (!listing) {
		ret = lt_scheme_of(name)->probe(out, lt_context_or_default(opener.ctx), name,
						follow);
	} else if (*lt_path_name(name)) {
		entry = lt_listing_find(listing, lt_path_name(name));
		if (!entry)
			return -ENOENT;
		out->kind = entry->kind;
	}
	if (!ret && !out->id[0] && !out->id[1])
		out->id[1] = lt_checksum(name, strlen(name));
	return ret;
}

bool lt_name_exists(struct lt_opener opener, const char *name)
{
	return !lt_probe(&(struct lt_name_info){ 0 }, opener, name, true);
}

bool lt_name_is_folder(struct lt_opener opener, const char *name)
{
	struct lt_name_info info;

	return !lt_probe(&info, opener, name, true) && info.kind == LT_NAME_FOLDER;
}

bool lt_name_may_exist(struct lt_opener opener, const char *name)
{
	int ret = lt_probe(&(struct lt_name_info){ 0 }, opener, name, true);

	return !ret || ret == -EIO || ret == -ESTALE || ret == -ETIMEDOUT || ret == -ENOTCONN ||
	       ret == -ENOMEM;
}

int lt_list(struct lt_listing *out, struct lt_opener opener, const char *folder,
	    struct lt_error *err)
{
	const struct lt_listing *known = listing_around(
		opener, lt_str_ends(lt_cstr(folder), "/") ? folder : LT_PATH("%s/", folder), true);
	int ret = 0;

	if (!known)
		return lt_scheme_list(out, opener.ctx, folder, err);
	*out = (struct lt_listing){ 0 };
	for (size_t i = 0; !ret && i < known->count; i++)
		ret = lt_listing_add(out, known->entries[i].name, known->entries[i].kind, err);
	if (ret)
		lt_listing_destroy(out);
	return ret;
}
