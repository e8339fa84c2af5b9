// SPDX-License-Identifier: MIT
/*
 * A checkpoint can give a tensor any offset and strides. Here the input is those, over a storage
 * too large for a mutated file, and each element that is loaded is compared with the one that it
 * names.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "fuzz.h"

#define STORAGE (1 << 20)
#define HEADER_ROOM 1024
#define RANK_MAX 5
#define ELEMENTS_MAX 100000

struct view {
	uint8_t type, rank, negated, compressed;
	uint32_t offset, shape[RANK_MAX], strides[RANK_MAX];
};

static const struct type {
	const char *name;
	size_t size, word; /* which has a sign; or 0 */
} types[] = { { "uint8", 1, 0 },    { "float4_e2m1fn_x2", 1, 0 },
	      { "bfloat16", 2, 2 }, { "float32", 4, 4 },
	      { "int64", 8, 0 },    { "complex128", 16, 8 } };

/* Each has room for a header before the storage. */
static uint8_t plain[HEADER_ROOM + STORAGE], packed[HEADER_ROOM + ZSTD_COMPRESSBOUND(STORAGE)];
static size_t packed_size;

#define PUT(out, literal) fwrite(literal, 1, sizeof(literal) - 1, out)

static void fill_storage(void)
{
	for (uint32_t i = 0; i < STORAGE; i++)
		plain[HEADER_ROOM + i] = (uint8_t)(i * i * 2654435761U >> 24);
	packed_size = ZSTD_compress(packed + HEADER_ROOM, sizeof(packed) - HEADER_ROOM,
				    plain + HEADER_ROOM, STORAGE, 1);
	MUST(!ZSTD_isError(packed_size));
}

static void put_numbers(FILE *out, const uint32_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		PUT(out, "J");
		fwrite(&(uint32_t){ htole32(numbers[i]) }, 4, 1, out);
	}
}

/* All that comes before the storage's bytes, in the older form. */
static size_t write_header(char header[HEADER_ROOM], const struct view *v)
{
	FILE *out = fmemopen(header, HEADER_ROOM, "w");
	long size;

	MUST(out);
	PUT(out, "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}.");
	PUT(out, "\x80\2ctorch._utils\n_rebuild_tensor_v3\n((U\7storagectorch\nByteStorage\nU\1kN");
	put_numbers(out, &(uint32_t){ STORAGE }, 1);
	PUT(out, "tQ");
	put_numbers(out, &v->offset, 1);
	PUT(out, "(");
	put_numbers(out, v->shape, v->rank);
	PUT(out, "t(");
	put_numbers(out, v->strides, v->rank);
	fprintf(out, "t\x89Nctorch\n%s\n}U\3neg%cstR.", types[v->type].name, 0x89 - v->negated);
	PUT(out, "\x80\2]U\1ka.");
	fwrite(&(uint64_t){ htole64(STORAGE) }, 8, 1, out);
	size = ftell(out);
	fclose(out);
	return (size_t)size;
}

static struct bytes file_of(const struct view *v)
{
	char header[HEADER_ROOM], frame[HEADER_ROOM];
	size_t size = write_header(header, v);

	if (!v->compressed)
		return (struct bytes){ memcpy(plain + HEADER_ROOM - size, header, size),
				       size + STORAGE };
	size = ZSTD_compress(frame, sizeof(frame), header, size, 1);
	return (struct bytes){ memcpy(packed + HEADER_ROOM - size, frame, size),
			       size + packed_size };
}

static void compare(const uint8_t *loaded, size_t nbytes, const struct view *v)
{
	const struct type *type = &types[v->type];

	for (size_t i = 0; i < nbytes / type->size; i++) {
		uint64_t at = v->offset, rest = i;

		for (size_t d = v->rank; d--; rest /= v->shape[d])
			at += rest % v->shape[d] * v->strides[d];
		MUST(at < STORAGE / type->size);
		for (size_t b = 0; b < type->size; b++) {
			uint8_t sign = v->negated && (b + 1) % type->word == 0 ? 0x80 : 0;

			MUST(*loaded++ == (plain[HEADER_ROOM + at * type->size + b] ^ sign));
		}
	}
}

void fuzz_views(struct bytes input)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = context };
	struct lt_tensor *lazy = NULL, *loaded;
	struct view v = { 0 };
	struct lt_file *file;
	struct bytes bytes;
	void *data;

	if (!packed_size)
		fill_storage();
	memcpy(&v, input.data, input.size < sizeof(v) ? input.size : sizeof(v));
	v.type %= sizeof(types) / sizeof(*types);
	v.rank %= RANK_MAX + 1;
	v.negated = types[v.type].word && v.negated & 1;
	v.compressed &= 1;
	bytes = file_of(&v);
	examine_memory(bytes);

	MUST(!lt_file_open_memory(&file, bytes.data, bytes.size, &opts, &err));
	if (!lt_file_tensor_at(&lazy, file, 0, &err) && lt_tensor_numel(lazy) <= ELEMENTS_MAX) {
		MUST(!lt_tensor_load(&loaded, lazy, NULL, &err));
		MUST(!lt_tensor_data(&data, loaded, &err));
		compare(data, lt_tensor_nbytes(loaded), &v);
		lt_tensor_unref(loaded);
	}
	lt_tensor_unref(lazy);
	lt_file_unref(file);
}
