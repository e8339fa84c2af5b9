// SPDX-License-Identifier: MIT
/* A file of each format, and tools to damage files and to compare them. */
#include "fixtures.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PAYLOAD ((size_t)100000)

struct reports reports;

size_t size_of(const char *path)
{
	struct stat st = { 0 };

	if (stat(path, &st))
		ck_abort_msg("%s is not there", path);
	return (size_t)st.st_size;
}

uint64_t number_at(const char *at, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | (uint8_t)at[size];
	return value;
}

void put_number(char *at, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		at[i] = (char)(value >> 8 * i);
}

uint64_t xxh3(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

/* 1000 sequences of 50 U16 tokens. */
static void save_megatron(const char *tokens)
{
	struct blob blob;
	FILE *out = open_memstream(&blob.data, &blob.size);

	fwrite("MMIDIDX\0\0\1\0\0\0\0\0\0\0\10", 1, 18, out);
	fwrite((uint64_t[]){ 1000, 2 }, 8, 2, out);
	for (size_t i = 0; i < 1000; i++)
		fwrite(&(int32_t){ 50 }, 4, 1, out);
	for (uint64_t i = 0; i < 1000; i++)
		fwrite(&(uint64_t){ 100 * i }, 8, 1, out);
	fwrite((uint64_t[]){ 0, 1000 }, 8, 2, out);
	fclose(out);
	save("d/c.idx", blob);
	write_file("d/c.bin", tokens, PAYLOAD);
}

static void save_shards(const char *path, struct blob model)
{
	struct lt_save_item items[3] = { 0 };
	struct lt_file *file;

	OK(lt_file_open_memory(&file, model.data, model.size, NULL, &err));
	for (size_t i = 0; i < 3; i++)
		OK(lt_file_tensor_at(&items[i].tensor, file, i, &err));
	OK(lt_file_save(path, items, 3,
			OPTS(lt_save_opts, .flags = LT_SAVE_NO_CHECKSUMS, .shard_bytes = PAYLOAD),
			&err));
	for (size_t i = 0; i < 3; i++)
		lt_tensor_unref(items[i].tensor);
	lt_file_unref(file);
	free(model.data);
}

const struct fixture *make_fixture(int kind)
{
	static const int64_t all_rows[] = { -1, 10 };
	static const struct lt_layout raw = {
		.size = sizeof(raw), .dtype = LT_I32, .rank = 2, .shape = all_rows
	};
	static const struct fixture fixtures[] = {
		[NPY] = { "d/a.npy", "d/a.npy", "data", 1, NULL },
		[NPZ] = { "d/z.npz", "d/z.npz", "m1", 1, NULL },
		[NPZ_DEFLATED] = { "d/z.npz", "d/z.npz", "m1", 1, NULL },
		[SAFETENSORS] = { "d/m.safetensors", "d/m.safetensors", "t1", 1, NULL },
		[SHARDED] = { "d/m.safetensors.index.json", "d/m-00002-of-00003.safetensors", "t1",
			      4, NULL },
		[MEGATRON] = { "d/c.idx", "d/c.bin", "tokens", 2, NULL },
		[LLMC] = { "d/t.bin", "d/t.bin", "tokens", 1, NULL },
		[RAW] = { "d/r", "d/r", "data", 1, &raw },
	};
	static const size_t sizes[] = { 5000, PAYLOAD, 3001 };
	const char *path = fixtures[kind].path;
	char *data = noise(KiB + PAYLOAD, 1);

	ck_assert(!mkdir("d", 0700));
	for (size_t i = 1; i < KiB + PAYLOAD; i += 2)
		data[i] &= 7;
	if (kind == NPY) {
		save(path, npy_blob("<u2", false, "(500, 100)", data, PAYLOAD));
	} else if (kind == NPZ || kind == NPZ_DEFLATED) {
		struct blob members[] = { counting_npy(50, 30),
					  npy_blob("<f2", false, "(50000,)", data, PAYLOAD),
					  npy_blob("|u1", false, "(3001,)", data, 3001) };

		save(path, zip_blob(members, 3, kind == NPZ ? STORED : DEFLATED));
	} else if (kind == SAFETENSORS) {
		save(path, model_blob(sizes, 3));
	} else if (kind == SHARDED) {
		save_shards("d/m.safetensors", model_blob(sizes, 3));
	} else if (kind == MEGATRON) {
		save_megatron(data);
	} else if (kind == LLMC) {
		memset(data, 0, KiB);
		memcpy(data, (uint32_t[]){ 20240520, 1, PAYLOAD / 2 }, 12);
		write_file(path, data, KiB + PAYLOAD);
	} else {
		write_file(path, data, PAYLOAD);
	}
	free(data);
	return &fixtures[kind];
}

const char *zstd_file(const char *path, unsigned int flags)
{
	static char name[80];
	size_t size, frames = flags & ZST_FRAMES ? 3 : 1;
	char *data = read_file(path, &size), *frame = malloc(ZSTD_compressBound(size));
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	FILE *out;

	snprintf(name, sizeof(name), "%s.zst", path);
	out = fopen(name, "we");
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, !!(flags & ZST_SIZED));
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, !!(flags & ZST_CHECKED));
	for (size_t i = 0; i <= frames; i++) {
		size_t from = size * i / frames, length = size * (i + 1) / frames - from;

		if (flags & ZST_SKIPPABLE)
			fwrite("\x53\x2a\x4d\x18\4\0\0\0note", 1, 12, out);
		if (i == frames)
			break;
		length = ZSTD_compress2(zstd, frame, ZSTD_compressBound(size), data + from, length);
		ck_assert(!ZSTD_isError(length) && fwrite(frame, 1, length, out) == length);
	}
	ck_assert(!fclose(out) && !unlink(path));
	ZSTD_freeCCtx(zstd);
	free(frame);
	free(data);
	return name;
}

struct contents contents_of(const char *path, const struct lt_layout *raw)
{
	struct contents all = { 0 };
	struct lt_file *file;

	OK(lt_file_open(&file, path, OPTS(lt_file_opts, .raw = raw), &err));
	all.count = lt_file_count(file);
	ck_assert(all.count && all.count <= ARRAY_SIZE(all.tensors));
	for (size_t i = 0; i < all.count; i++)
		all.tensors[i] = MAKE(lt_tensor_load, MAKE(lt_file_tensor_at, file, i), NULL);
	lt_file_unref(file);
	return all;
}

/* An assertion that passes costs a system call, so what runs for each flipped bit has none. */
void check_equal(const struct lt_tensor *got, const struct lt_tensor *want)
{
	void *a = NULL, *b = NULL;

	if (lt_tensor_dtype(got) != lt_tensor_dtype(want) ||
	    lt_tensor_rank(got) != lt_tensor_rank(want) ||
	    lt_tensor_nbytes(got) != lt_tensor_nbytes(want) || lt_tensor_data(&a, got, NULL) ||
	    lt_tensor_data(&b, want, NULL))
		ck_abort_msg("'%s' has another layout", lt_tensor_name(got).data);
	check_bytes(a, b, lt_tensor_nbytes(want));
}

uint32_t load_against(const struct lt_file *file, const struct contents *want)
{
	struct lt_load_item items[ARRAY_SIZE(want->tensors)] = { 0 };
	size_t numbers[ARRAY_SIZE(items)] = { 0 }, count = 0, index;
	struct lt_tensor *got;
	struct lt_load *load;
	uint32_t failed = 0;
	int ret;

	if (lt_file_count(file) != want->count)
		ck_abort_msg("it has %zu tensors", lt_file_count(file));
	for (size_t i = 0; i < want->count; i++) {
		if (lt_file_tensor_at(&items[count].source, file, i, &err))
			failed |= 1U << i;
		else
			numbers[count++] = i;
	}
	if (lt_load_start(&load, items, count, NULL, &err))
		ck_abort_msg("%s", err.message);
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &got, &err))) {
		if (ret < 0) {
			failed |= 1U << numbers[index];
			continue;
		}
		check_equal(got, want->tensors[numbers[index]]);
		lt_tensor_unref(got);
	}
	lt_load_free(load);
	while (count)
		lt_tensor_unref(items[--count].source);
	return failed;
}

int open_against(const char *path, const struct lt_layout *raw, const struct contents *want)
{
	struct lt_file *file;
	int ret = lt_file_open(&file, path, OPTS(lt_file_opts, .raw = raw), &err);

	if (ret)
		return ret;
	ret = load_against(file, want) ? err.code : 0;
	lt_file_unref(file);
	return ret;
}

int note_report(const struct lt_report *report, void *arg)
{
	struct reports *all = arg;
	struct report *r = &all->at[all->count++];

	ck_assert_uint_le(all->count, ARRAY_SIZE(all->at));
	snprintf(r->path, sizeof(r->path), "%s", report->path);
	snprintf(r->tensor, sizeof(r->tensor), "%s",
		 report->tensor.data ? report->tensor.data : "");
	snprintf(r->checksums, sizeof(r->checksums), "%s",
		 report->checksums ? report->checksums : "");
	r->code = report->error ? report->error->code : 0;
	r->bytes_read = report->bytes_read;
	r->bytes_written = report->bytes_written;
	all->faults += !!report->error;
	return 0;
}

const struct report *report_on(const char *path)
{
	size_t i = 0;

	while (i < reports.count && strcmp(reports.at[i].path, path) != 0)
		i++;
	ck_assert_msg(i < reports.count, "there is no report on %s", path);
	return &reports.at[i];
}
