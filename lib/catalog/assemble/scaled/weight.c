// SPDX-License-Identifier: MIT
/* Finding the entries that store a weight, and checking that they have the sizes it needs. */
#include "catalog/assemble/scaled/weight.h"

const struct lt_entry *lt_weight_find(const struct lt_weight *w, struct lt_str stem,
				      const char *ending)
{
	struct lt_str name = { w->scratch, stem.len + strlen(ending) };

	strcpy(mempcpy(w->scratch, stem.data, stem.len), ending);
	return lt_table_find_tied(w->table, name);
}

struct lt_str lt_weight_module(const struct lt_weight *w)
{
	const char *dot = memrchr(w->name.data, '.', w->name.len);

	return (struct lt_str){ w->name.data, dot ? (size_t)(dot + 1 - w->name.data) : 0 };
}

const struct lt_entry *lt_weight_take(struct lt_weight *w, struct lt_str stem, const char *ending)
{
	const struct lt_entry *entry = lt_weight_find(w, stem, ending);

	if (entry)
		w->entries[w->entry_count++] = entry;
	return entry;
}

uint64_t lt_sizes_product(const int64_t *shape, uint32_t first, uint32_t end)
{
	uint64_t product = 1;

	while (first < end)
		product *= (uint64_t)shape[first++];
	return product;
}

#define TYPE_OF(e) \
	lt_shape_text((char[120]){ 0 }, 120, lt_dtype_name((e)->dtype), (e)->shape, (e)->rank)

int lt_weight_mismatch(const struct lt_weight *w, const struct lt_entry *other,
		       struct lt_error *err)
{
	return lt_fail(err, -ENOTSUP, "no known layout has %s codes with '%s' of %s",
		       TYPE_OF(w->codes), LT_SHOW(other->name), TYPE_OF(other));
}

static bool is_contiguous(const struct lt_entry *e)
{
	for (uint32_t d = 0; e->strided && d < e->rank; d++)
		if (e->shape[d] > 1 &&
		    (uint64_t)e->shape[e->rank + d] != lt_sizes_product(e->shape, d + 1, e->rank))
			return false;
	return true;
}

int lt_weight_check_entry(const struct lt_entry *entry, struct lt_error *err)
{
	if (!entry->dtype)
		return lt_fail(err, entry->fault->code, "%s", entry->fault->message);
	if (entry->storage->source->serial || lt_source_is_sequential(entry->storage->source))
		return lt_fail(
			err, -ENOTSUP,
			"'%s' is compressed, and can only be read from front to back; 'tensor-inspect convert' makes a file that can be decoded",
			LT_SHOW(entry->name));
	if (entry->quirks || !is_contiguous(entry))
		return lt_fail(
			err, -ENOTSUP,
			"'%s' is stored %s; 'tensor-inspect convert' makes a file that can be decoded",
			LT_SHOW(entry->name),
			entry->quirks ? lt_quirks_text(entry->quirks) : "with strides");
	if (!entry->nbytes || entry->rank > LT_WEIGHT_RANK_MAX)
		return lt_fail(err, -ENOTSUP, "'%s' is empty, or has over %d dimensions",
			       LT_SHOW(entry->name), LT_WEIGHT_RANK_MAX);
	return 0;
}

int lt_weight_set_part(struct lt_weight *w, enum lt_scaled_part part, const struct lt_entry *entry,
		       struct lt_stored_matrix m, struct lt_error *err)
{
	uint64_t stored_rows = m.rows;
	int ret = lt_weight_check_entry(entry, err);

	if (ret)
		return ret;
	m.dtype = m.dtype ? m.dtype : entry->dtype;
	if (m.packing == LT_NOT_PACKED && !lt_matrix_takes(m.dtype))
		return lt_weight_mismatch(w, entry, err);
	if (m.packing == LT_NOT_PACKED || lt_dtype_is_quantised(m.dtype)) {
		m.pitch = lt_dtype_bytes(m.dtype, m.columns);
	} else if (m.packing == LT_PACKED_IN_COLUMNS) {
		m.pitch = m.columns * sizeof(uint32_t);
		stored_rows = lt_div_up(m.rows * m.bits, 32);
	} else if (m.kind == LT_CODES_E2M1) {
		m.pitch = m.columns / 2;
	} else {
		m.pitch = lt_div_up(m.columns * m.bits, 32) * sizeof(uint32_t);
	}
	if (m.bits && m.kind != LT_CODES_E2M1 && entry->dtype != LT_I32)
		return lt_weight_mismatch(w, entry, err);
	if (!lt_mul_fits(&m.size, stored_rows, m.pitch) || entry->nbytes % m.size)
		return lt_weight_mismatch(w, entry, err);
	if (entry->nbytes / m.size != w->s.matrices) {
		if (entry->nbytes != m.size || part == LT_PART_CODES)
			return lt_weight_mismatch(w, entry, err);
		m.size = 0;
	}
	m.storage = entry->storage;
	m.offset = entry->offset;
	w->s.parts[part] = m;
	w->s.stored_bytes += entry->nbytes;
	return 0;
}
