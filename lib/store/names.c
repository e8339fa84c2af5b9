// SPDX-License-Identifier: MIT
/* Looking up the tensors of a save by name. */
#include "store/names.h"

#include "base/error.h"
#include "base/text.h"
#include "catalog/assemble/scaled/names.h"
#include "tensor/dtype.h"

struct key {
	const struct lt_save_names *names;
	struct lt_str name;
};

static bool same_name(const void *opaque, size_t position)
{
	const struct key *key = opaque;

	return lt_str_equal(key->names->tensors[position]->name, key->name);
}

static struct lt_bucket *bucket_of(const struct lt_save_names *names, struct lt_str name,
				   uint32_t hash)
{
	return lt_index_find(&names->index, hash, same_name, &(struct key){ names, name });
}

int lt_save_names_init(struct lt_save_names *names, struct lt_tensor *const *tensors, size_t count,
		       struct lt_error *err)
{
	names->tensors = tensors;
	if (lt_index_init(&names->index, count))
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++) {
		struct lt_str name = tensors[i]->name;
		uint32_t hash = lt_hash(name.data, name.len);
		struct lt_bucket *bucket = bucket_of(names, name, hash);

		if (bucket->number)
			return lt_fail(err, -EINVAL, "two tensors are named '%s'", LT_SHOW(name));
		*bucket = (struct lt_bucket){ hash, (uint32_t)i + 1 };
	}
	return 0;
}

bool lt_save_names_find(size_t *position, const struct lt_save_names *names, struct lt_str name)
{
	size_t number = bucket_of(names, name, lt_hash(name.data, name.len))->number;

	*position = number - 1;
	return number;
}

static bool has_name(void *names, struct lt_str name)
{
	return lt_save_names_find(&(size_t){ 0 }, names, name);
}

/* Codes that were loaded have lost their mark. Cast, they would pass for the weight's values. */
int lt_save_check_codes(struct lt_save_names *names, const struct lt_tensor *from,
			const struct lt_tensor *to, struct lt_error *err)
{
	if (from->dtype == to->dtype || !from->rank || !lt_dtype_is_float(from->dtype) ||
	    lt_dtypes[from->dtype].word != 1 ||
	    !lt_has_named_scales(to->name, from->dtype, has_name, names))
		return 0;
	return lt_fail(
		err, -EINVAL,
		"tensor '%s': a cast of its codes would leave out their scales; cast it as it is loaded, or save with no dtype",
		LT_SHOW(to->name));
}

void lt_save_names_destroy(struct lt_save_names *names)
{
	lt_index_destroy(&names->index);
}
