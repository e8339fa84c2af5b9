// SPDX-License-Identifier: MIT
/*
 * A checkpoint that is a file for each rank, and has no metadata apart: safetensors files that say
 * where their chunks start, or what torch.save makes of each rank's DTensors.
 */
#include <jansson.h>

#include "catalog/assemble/distributed/distributed.h"
#include "catalog/parallel.h"
#include "format/format.h"
#include "format/torch/dtensor.h"

#define SHARDING_KEY "DCP_SHARDING_INFO"

struct rank_files {
	struct lt_table *table;
	struct lt_opener opener;
	const struct lt_listing *paths;
	struct lt_table *ranks;
	char *nesting; /* of the first */
	struct lt_wholes wholes;
	/* By the name of a DTensor and a place in its mesh, the number of the part from there. */
	json_t *places;
};

int lt_sharding_info_parse(json_t **out, const struct lt_table *table, struct lt_error *err)
{
	const struct lt_meta *info = lt_table_find_meta(table, lt_cstr(SHARDING_KEY));

	*out = NULL;
	if (!info || info->type != LT_META_TEXT)
		return 0;
	errno = 0;
	*out = json_loadb(info->text.data, info->text.len, 0, NULL);
	if (*out && errno != ENOMEM)
		return 0;
	json_decref(*out);
	*out = NULL;
	return errno == ENOMEM ? lt_fail_nomem(err) :
				 lt_fail(err, -EBADMSG, "its " SHARDING_KEY " is not valid JSON");
}

int lt_sharding_info_corner(int64_t *corner, const json_t *info, const struct lt_entry *entry,
			    struct lt_error *err)
{
	const json_t *offsets = json_object_get(
		json_object_getn(info, entry->name.data, entry->name.len), "saved_offsets");
	bool valid = json_is_array(offsets) && json_array_size(offsets) == entry->rank &&
		     entry->rank <= LT_JOINED_RANK_MAX;

	for (uint32_t d = 0; valid && d < entry->rank; d++) {
		corner[d] = json_integer_value(json_array_get(offsets, d));
		valid = json_is_integer(json_array_get(offsets, d)) && corner[d] >= 0;
	}
	if (!valid)
		return lt_fail(err, -EBADMSG, SHARDING_KEY " has no valid offsets for the chunk");
	return 0;
}

static int open_rank(void *arg, size_t index, struct lt_error *err)
{
	struct rank_files *r = arg;
	struct lt_table *rank = &r->ranks[index];
	struct lt_source *source;
	int ret;

	if (rank->file_count)
		return 0;
	rank->places_dtensors = true;
	rank->nesting = index ? NULL : &r->nesting;
	ret = lt_source_open(&source, r->opener, r->paths->entries[index].name, err);
	if (ret)
		return ret;
	ret = lt_catalog_source(rank, source, err);
	lt_source_unref(source);
	return ret;
}

static void shape_in_pairs(int64_t *shape, const struct lt_entry *e)
{
	memcpy(shape, e->shape, e->rank * sizeof(*shape));
	if (e->dtype == LT_F4 && e->rank)
		shape[e->rank - 1] /= 2;
}

/* These files do not state the whole's shape, so it is as far as any chunk reaches. */
static int add_offset_chunk(struct rank_files *r, struct lt_whole *w, const struct lt_entry *e,
			    const json_t *info, uint32_t file, struct lt_error *err)
{
	int64_t corner[LT_JOINED_RANK_MAX], shape[LT_JOINED_RANK_MAX];
	struct lt_error why;
	int ret;

	if (lt_sharding_info_corner(corner, info, e, &why)) {
		lt_error_set(&why, why.code, "%s: %s", r->paths->entries[file].name, why.message);
		return lt_whole_fail(w, &why, err);
	}
	shape_in_pairs(shape, e);
	for (uint32_t d = 0; d < e->rank; d++) {
		shape[d] = (int64_t)lt_min((uint64_t)shape[d] + (uint64_t)corner[d], INT64_MAX);
		if (w->dtype && w->rank == e->rank)
			shape[d] = w->shape[d] = (int64_t)lt_max(shape[d], w->shape[d]);
	}
	ret = lt_whole_describe(&r->wholes, w, e->dtype, shape, e->rank, err);
	return ret ? ret : lt_whole_add_entry(&r->wholes, w, e, corner, file, err);
}

/* Two files from one place in a mesh are copies, or else are of different saves. */
static int check_place(struct rank_files *r, struct lt_whole *w, const struct lt_dtensor *d,
		       struct lt_error *err)
{
	const uint64_t key[] = { (uint64_t)(w - r->wholes.all), d->place };
	const json_t *earlier = json_object_getn(r->places, (const char *)key, sizeof(key));
	const struct lt_tensor *a, *b = w->parts[w->count - 1].tensor;
	struct lt_error why;

	if (!earlier)
		return json_object_setn_new_nocheck(r->places, (const char *)key, sizeof(key),
						    json_integer((json_int_t)w->count - 1)) ?
			       lt_fail_nomem(err) :
			       0;
	a = w->parts[json_integer_value(earlier)].tensor;
	if (!lt_parts_differ(a, b))
		return 0;
	lt_error_set(&why, -EINVAL,
		     "%s and %s have different values for one chunk, as those of two saves do",
		     a->storage->source->name, b->storage->source->name);
	return lt_whole_fail(w, &why, err);
}

static int add_saved_chunk(struct rank_files *r, struct lt_whole *w, const struct lt_entry *e,
			   const struct lt_dtensor *d, uint32_t file, struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX];
	size_t before = w->count;
	int ret;

	shape_in_pairs(shape, e);
	ret = lt_whole_describe(&r->wholes, w, e->dtype, d ? d->shape : shape, e->rank, err);
	if (!ret)
		ret = lt_whole_add_entry(&r->wholes, w, e, d ? d->corner : NULL, file, err);
	if (d)
		w->origin = d;
	return ret || !d || w->count == before ? ret : check_place(r, w, d, err);
}

static int add_entries(struct rank_files *r, uint32_t file, const json_t *info,
		       struct lt_error *err)
{
	const struct lt_table *rank = &r->ranks[file];
	const struct lt_dtensor **placed = calloc(rank->count + 1, sizeof(struct lt_dtensor *));
	int ret = placed ? 0 : lt_fail_nomem(err);
	struct lt_error why;
	struct lt_whole *w;

	for (const struct lt_dtensor *d = rank->dtensors; !ret && d; d = d->next)
		placed[lt_table_find(rank, d->name) - rank->entries] = d;
	for (size_t i = 0; !ret && i < rank->count; i++) {
		const struct lt_entry *e = &rank->entries[i];

		ret = lt_wholes_get(&w, &r->wholes, e->name, err);
		if (ret)
			break;
		if (!e->dtype) {
			lt_error_set(&why, e->fault->code, "%s", e->fault->message);
			ret = lt_whole_fail(w, &why, err);
		} else if (info) {
			ret = add_offset_chunk(r, w, e, info, file, err);
		} else {
			ret = add_saved_chunk(r, w, e, placed[i], file, err);
		}
	}
	free(placed);
	return ret;
}

static int collect_rank(void *arg, size_t index, struct lt_error *err)
{
	struct rank_files *r = arg;
	const struct lt_table *rank = &r->ranks[index];
	json_t *info;
	int ret = lt_sharding_info_parse(&info, rank, err);

	if (!ret && (rank->format != r->ranks->format || !(info || lt_table_is_checkpoint(rank))))
		ret = lt_fail(err, -EINVAL, "it is not one rank's part of %s", r->wholes.label);
	if (!ret)
		ret = lt_table_add_file(r->table, rank->files[0], err);
	if (!ret)
		ret = add_entries(r, (uint32_t)index, info, err);
	json_decref(info);
	return ret ? lt_fail_in(err, ret, "%s", rank->files[0]->name) : 0;
}

/* The plain values are the first rank's, and so is the nesting if that rank has every tensor. */
static int list_all(struct rank_files *r, struct lt_error *err)
{
	struct lt_table *table = r->table, *first = r->ranks;
	int ret = 0;

	table->format = first->format;
	for (struct lt_whole *w = r->wholes.all; !ret && w && w < r->wholes.all + r->wholes.count;
	     w++) {
		/* A DTensor's replicas are equal by its own word. */
		r->wholes.compares_copies = !w->origin;
		ret = lt_whole_list(table, &r->wholes, w, err);
	}
	for (size_t i = 0; !ret && i < first->meta_count; i++)
		if (!lt_str_starts(first->meta[i].key, "DCP_") || r->nesting)
			ret = lt_table_add_meta(table, first->meta[i].key, first->meta[i].value,
						err);
	lt_table_absorb(table, first);
	if (table->count == first->count) {
		table->kept_nesting = r->nesting;
		r->nesting = NULL;
	}
	if (!ret)
		ret = lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
	return ret ? lt_fail_in(err, ret, "%s", r->wholes.label) : 0;
}

int lt_rank_files_open(struct lt_table *table, struct lt_opener opener, const char *label,
		       const struct lt_listing *paths, struct lt_error *err)
{
	struct rank_files r = { table,
				opener,
				paths,
				.ranks = calloc(paths->count, sizeof(*r.ranks)),
				.wholes.label = label,
				.places = json_object() };
	struct lt_open_jobs jobs = { paths->count, open_rank, collect_rank, &r };
	struct lt_error why;
	int ret = r.ranks && r.places ? open_rank(&r, 0, &why) : lt_fail_nomem(&why);

	if (lt_is_transient(ret)) {
		lt_fail(err, ret, "%s", why.message);
	} else if (ret ||
		   !(r.ranks->dtensors || lt_table_find_meta(r.ranks, lt_cstr(SHARDING_KEY)))) {
		ret = 0;
	} else {
		ret = lt_open_parallel(&jobs, opener.ctx, label, err);
		if (!ret)
			ret = list_all(&r, err);
		ret = ret ? ret : 1;
	}
	lt_wholes_destroy(&r.wholes);
	for (size_t i = 0; r.ranks && i < paths->count; i++)
		lt_table_destroy(&r.ranks[i]);
	json_decref(r.places);
	free(r.nesting);
	free(r.ranks);
	return ret;
}
