// SPDX-License-Identifier: MIT
/* Writes npy, zip and safetensors files from their specifications. */
#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "support.h"

const size_t awkward_sizes[14] = {
	1, 0,		4095, 4 * MiB,	    4097, 128 * KiB + 3, 9 * MiB + 1,
	7, 2 * MiB - 1, 0,    33 * MiB + 5, 64,	  3 * MiB,	 5000,
};

static void put(FILE *out, uint64_t value, int size)
{
	for (int i = 0; i < size; i++)
		fputc((int)(value >> 8 * i & 0xff), out);
}

void save(const char *path, struct blob blob)
{
	write_file(path, blob.data, blob.size);
	free(blob.data);
}

struct blob npy_blob(const char *descr, bool fortran, const char *shape, const void *data,
		     size_t size)
{
	struct blob blob;
	FILE *out = open_memstream(&blob.data, &blob.size);
	char dict[118];

	snprintf(dict, sizeof(dict), "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr,
		 fortran ? "True" : "False", shape);
	fputs("\x93NUMPY", out);
	put(out, 1, 2);
	put(out, 118, 2);
	fprintf(out, "%-117s\n", dict);
	fwrite(data, 1, size, out);
	fclose(out);
	return blob;
}

struct blob model_blob(const size_t *sizes, size_t count)
{
	struct blob header, blob;
	FILE *out = open_memstream(&header.data, &header.size);
	size_t offset = 0;

	fputs("{\"__metadata__\":{\"format\":\"pt\"}", out);
	for (size_t i = 0; i < count; offset += sizes[i++])
		fprintf(out,
			",\"t%zu\":{\"dtype\":\"U8\",\"shape\":[%zu],\"data_offsets\":[%zu,%zu]}",
			i, sizes[i], offset, offset + sizes[i]);
	fputc('}', out);
	fclose(out);

	out = open_memstream(&blob.data, &blob.size);
	put(out, header.size, 8);
	fwrite(header.data, 1, header.size, out);
	for (size_t i = 0; i < count; i++) {
		char *data = noise(sizes[i], i);

		fwrite(data, 1, sizes[i], out);
		free(data);
	}
	fclose(out);
	free(header.data);
	return blob;
}

struct blob typed_blob(enum lt_dtype dtype, size_t count, const void *data, size_t size,
		       size_t copies, int padding)
{
	struct blob header, blob;
	FILE *out = open_memstream(&header.data, &header.size);

	for (size_t i = 0; i < copies; i++)
		fprintf(out,
			"%c\"t%zu\":{\"dtype\":\"%s\",\"shape\":[%zu],\"data_offsets\":[%zu,%zu]}",
			i ? ',' : '{', i, lt_dtype_name(dtype), count, i * size, (i + 1) * size);
	fprintf(out, "}%*s", padding, "");
	fclose(out);

	out = open_memstream(&blob.data, &blob.size);
	put(out, header.size, 8);
	fwrite(header.data, 1, header.size, out);
	for (size_t i = 0; i < copies; i++)
		fwrite(data, 1, size, out);
	fclose(out);
	free(header.data);
	return blob;
}

static struct blob pack(struct blob plain, int method)
{
	size_t room = plain.size + plain.size / 8 + KiB;
	struct blob packed = { malloc(room), plain.size };
	z_stream z = {
		.next_in = (Bytef *)plain.data,
		.avail_in = (uInt)plain.size,
		.next_out = (Bytef *)packed.data,
		.avail_out = (uInt)room,
	};

	if (method == STORED) {
		memcpy(packed.data, plain.data, plain.size);
	} else if (method == ZSTD) {
		packed.size = ZSTD_compress(packed.data, room, plain.data, plain.size, 1);
	} else {
		ck_assert_int_eq(deflateInit2(&z, 1, Z_DEFLATED, -15, 8, Z_DEFAULT_STRATEGY), Z_OK);
		ck_assert_int_eq(deflate(&z, Z_FINISH), Z_STREAM_END);
		packed.size = z.total_out;
		deflateEnd(&z);
	}
	return packed;
}

/* The fields that a local header and a directory entry have in common. */
static void put_member(FILE *out, int method, struct blob plain, size_t packed, const char *name)
{
	put(out, 20, 4);
	put(out, (uint64_t)method, 6);
	put(out, crc32_z(0, (Bytef *)plain.data, plain.size), 4);
	put(out, packed, 4);
	put(out, plain.size, 4);
	put(out, strlen(name), 4);
}

struct blob named_zip_blob(struct blob *members, const char *const *names, size_t count, int method)
{
	struct blob blob, directory;
	FILE *out = open_memstream(&blob.data, &blob.size);
	FILE *dir = open_memstream(&directory.data, &directory.size);
	uint64_t start;

	for (size_t i = 0; i < count; i++) {
		struct blob packed = pack(members[i], method);
		char name[32];

		if (names)
			snprintf(name, sizeof(name), "%s", names[i]);
		else
			snprintf(name, sizeof(name), "m%zu.npy", i);
		fputs("PK\1\2", dir);
		put(dir, 20, 2);
		put_member(dir, method, members[i], packed.size, name);
		put(dir, 0, 6);
		put(dir, 0, 4);
		put(dir, (uint64_t)ftell(out), 4);
		fputs(name, dir);

		fputs("PK\3\4", out);
		put_member(out, method, members[i], packed.size, name);
		fputs(name, out);
		fwrite(packed.data, 1, packed.size, out);
		free(packed.data);
		free(members[i].data);
	}
	fclose(dir);
	start = (uint64_t)ftell(out);
	fwrite(directory.data, 1, directory.size, out);
	fputs("PK\5\6", out);
	put(out, 0, 4);
	put(out, count * 0x10001, 4);
	put(out, directory.size, 4);
	put(out, start, 6);
	fclose(out);
	free(directory.data);
	return blob;
}

struct blob zip_blob(struct blob *members, size_t count, int method)
{
	return named_zip_blob(members, NULL, count, method);
}

struct blob counting_npy(size_t rows, size_t columns)
{
	uint32_t *data = calloc(rows * columns, sizeof(*data));
	struct blob blob;
	char shape[48];

	for (size_t c = 0; c < columns; c++)
		for (size_t r = 0; r < rows; r++)
			data[c * rows + r] = htobe32((uint32_t)(r * columns + c));
	snprintf(shape, sizeof(shape), "(%zu, %zu)", rows, columns);
	blob = npy_blob(">u4", true, shape, data, rows * columns * sizeof(*data));
	free(data);
	return blob;
}

void check_counting(const void *got, size_t offset, size_t nbytes)
{
	const uint32_t *values = got;

	ck_assert(offset % 4 == 0 && nbytes % 4 == 0);
	for (size_t i = 0; i < nbytes / 4; i++)
		if (values[i] != offset / 4 + i)
			ck_abort_msg("element %zu is %u", offset / 4 + i, values[i]);
}
