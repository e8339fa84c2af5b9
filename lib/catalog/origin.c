// SPDX-License-Identifier: MIT
/* Which file a tensor is from, and which version of that file. */
#include "base/checksum.h"
#include "catalog/catalog.h"
#include "io/mapping.h"
#include "io/sums/summed.h"
#include "tensor/tensor.h"

uint64_t lt_source_fingerprint(uint64_t before, struct lt_source *source)
{
	struct lt_disk *disk = lt_source_disk(lt_source_base(source));
	uint64_t facts[6] = { before, lt_source_base(source)->size,
			      lt_source_known_digest(source) };

	if (!facts[2] && disk) {
		/* Not the device's number, which each client of a shared filesystem chooses. */
		facts[3] = disk->opened.st_ino;
		facts[4] = (uint64_t)lt_nanoseconds(disk->opened.st_mtim);
		facts[5] = (uint64_t)lt_nanoseconds(disk->opened.st_ctim);
	}
	return lt_checksum(facts, sizeof(facts));
}

const char *lt_tensor_origin(const struct lt_tensor *tensor, uint64_t *fingerprint)
{
	const struct lt_storage *storage = tensor->storage;
	struct lt_source *source = storage->checked ? storage->checked :
				   storage->mapping ? &storage->mapping->disk->source :
						      storage->source;
	struct lt_disk *disk = source ? lt_source_disk(lt_source_base(source)) : NULL;

	if (fingerprint)
		*fingerprint = disk ? lt_source_fingerprint(0, source) : 0;
	return disk && disk->by_path ? disk->source.name : NULL;
}
