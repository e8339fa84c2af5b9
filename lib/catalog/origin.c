// SPDX-License-Identifier: MIT
/* Which file a tensor is from, and which version of that file. */
#include "base/checksum.h"
#include "catalog/catalog.h"
#include "io/sums/summed.h"
#include "tensor/view.h"

uint64_t lt_source_fingerprint(uint64_t before, struct lt_source *source)
{
	struct lt_source *file = lt_source_file(source);
	uint64_t facts[6] = { before, lt_source_base(source)->size,
			      lt_source_known_digest(source) };

	/* A source that is made of several files depends on them all. */
	for (; source; source = source->parent)
		for (size_t i = 1; i < source->input_count; i++)
			facts[0] = lt_source_fingerprint(facts[0], source->inputs[i]);
	if (!facts[2] && file && file->facts.lasting_id) {
		facts[3] = file->facts.lasting_id;
	} else if (!facts[2] && file) {
		/* Not the device's number, which each client of a shared filesystem chooses. */
		facts[3] = file->facts.inode;
		facts[4] = (uint64_t)file->facts.modified;
		facts[5] = (uint64_t)file->facts.changed;
	}
	return lt_checksum(facts, sizeof(facts));
}

const char *lt_tensor_origin(const struct lt_tensor *tensor, uint64_t *fingerprint)
{
	struct lt_source *checked = tensor->storage->checked;
	struct lt_source *source = checked ? checked : lt_tensor_source(tensor);
	struct lt_source *file = source ? lt_source_file(source) : NULL;

	if (fingerprint)
		*fingerprint = file ? lt_source_fingerprint(0, source) : 0;
	return file && file->facts.by_name ? file->name : NULL;
}
