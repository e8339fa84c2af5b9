// SPDX-License-Identifier: MIT
/* Folders of torch.distributed.checkpoint, written from lazytensor-dcp(7). */
#include "support.h"

#define RANKS_MAX 16
#define MODULE "ctorch.distributed.checkpoint.metadata\n"

struct folder {
	FILE *files[RANKS_MAX];
	size_t ranks;
	FILE *items, *locations; /* the contents of two of the pickle's dicts */
};

static void put_int(FILE *out, size_t value)
{
	fputc('J', out);
	fwrite(&(uint32_t){ htole32((uint32_t)value) }, 4, 1, out);
}

static void put_str(FILE *out, const char *text)
{
	fprintf(out, "U%c%s", (int)strlen(text), text);
}

static void put_pair(FILE *out, size_t first, size_t second)
{
	put_int(out, first);
	put_int(out, second);
	fputc('\x86', out);
}

static void put_size(FILE *out, const char *key, size_t rows, size_t columns)
{
	put_str(out, key);
	fputs("ctorch\nSize\n", out);
	put_pair(out, rows, columns);
	fputs("\x85R", out);
}

static FILE *start_blob(struct blob *blob)
{
	return open_memstream(&blob->data, &blob->size);
}

/* Ends the key that has been started, and stores what torch.save would make of the members. */
static void store(struct folder *f, size_t rank, struct blob pickle, struct blob values)
{
	static const char *const names[] = { "a/data.pkl", "a/data/0", "a/version" };
	struct blob members[] = { pickle, values, { strdup("3\n"), 2 } };
	struct blob archive = named_zip_blob(members, names, ARRAY_SIZE(names), STORED);
	char name[32];

	snprintf(name, sizeof(name), "__%zu_0.distcp", rank);
	fputs("ubctorch.distributed.checkpoint.filesystem\n_StorageInfo\n)\x81}(", f->locations);
	put_str(f->locations, "relative_path");
	put_str(f->locations, name);
	put_str(f->locations, "offset");
	put_int(f->locations, (size_t)ftell(f->files[rank]));
	put_str(f->locations, "length");
	put_int(f->locations, archive.size);
	fputs("ub", f->locations);
	fwrite(archive.data, 1, archive.size, f->files[rank]);
	free(archive.data);
}

static void start_key(struct folder *f, const char *name)
{
	fputs(MODULE "MetadataIndex\n)\x81}(", f->locations);
	put_str(f->locations, "fqn");
	put_str(f->locations, name);
}

static void add_chunk(struct folder *f, const struct dcp_matrix *m, size_t row, size_t column)
{
	size_t top = m->rows * row / m->row_cuts, left = m->columns * column / m->column_cuts;
	size_t rows = m->rows * (row + 1) / m->row_cuts - top;
	size_t columns = m->columns * (column + 1) / m->column_cuts - left;
	struct blob pickle, values;
	FILE *out = start_blob(&pickle);

	fputs("\x80\2ctorch._utils\n_rebuild_tensor_v2\n((", out);
	put_str(out, "storage");
	fprintf(out, "ctorch\n%sStorage\nU\0010U\3cpu", m->dtype == LT_F32 ? "Float" : "Int");
	put_int(out, rows * columns);
	fputs("tQ", out);
	put_int(out, 0);
	put_pair(out, rows, columns);
	put_pair(out, columns, 1);
	fputs("\x89}tR.", out);
	fclose(out);
	out = start_blob(&values);
	for (size_t i = top; i < top + rows; i++)
		fwrite((const uint32_t *)m->values + i * m->columns + left, 4, columns, out);
	fclose(out);

	fputs(MODULE "ChunkStorageMetadata\n)\x81}(", f->items);
	put_size(f->items, "offsets", top, left);
	put_size(f->items, "sizes", rows, columns);
	fputs("ub", f->items);
	start_key(f, m->name);
	put_size(f->locations, "offset", top, left);
	store(f, (row * m->column_cuts + column) % f->ranks, pickle, values);
}

static void add_matrix(struct folder *f, const struct dcp_matrix *m)
{
	put_str(f->items, m->name);
	fputs(MODULE "TensorStorageMetadata\n)\x81}(", f->items);
	put_str(f->items, "properties");
	fprintf(f->items, MODULE "TensorProperties\n)\201ctorch\n%s32\n\205b",
		m->dtype == LT_F32 ? "float" : "int");
	put_size(f->items, "size", m->rows, m->columns);
	put_str(f->items, "chunks");
	fputs("](", f->items);
	for (size_t i = 0; i < m->row_cuts * m->column_cuts; i++)
		add_chunk(f, m, i / m->column_cuts, i % m->column_cuts);
	fputs("eub", f->items);
}

static void add_step(struct folder *f)
{
	put_str(f->items, "step");
	fputs(MODULE "BytesStorageMetadata\n)\x81", f->items);
	start_key(f, "step");
	store(f, f->ranks - 1, (struct blob){ strdup("\x80\2K\7."), 5 },
	      (struct blob){ strdup(""), 0 });
}

void write_dcp(const char *folder, size_t ranks, const struct dcp_matrix *matrices, size_t count)
{
	struct blob items, locations;
	struct folder f = { .ranks = ranks,
			    .items = start_blob(&items),
			    .locations = start_blob(&locations) };
	char path[256];
	FILE *out;

	for (size_t i = 0; i < ranks; i++) {
		snprintf(path, sizeof(path), "%s/__%zu_0.distcp", folder, i);
		ck_assert(f.files[i] = fopen(path, "w"));
	}
	for (size_t i = 0; i < count; i++)
		add_matrix(&f, &matrices[i]);
	add_step(&f);
	for (size_t i = 0; i < ranks; i++)
		ck_assert(!fclose(f.files[i]));
	fclose(f.items);
	fclose(f.locations);

	snprintf(path, sizeof(path), "%s/.metadata", folder);
	ck_assert(out = fopen(path, "w"));
	fputs("\x80\2" MODULE "Metadata\n)\x81}(U\23state_dict_metadata}(", out);
	fwrite(items.data, 1, items.size, out);
	fputs("uU\14storage_data}(", out);
	fwrite(locations.data, 1, locations.size, out);
	fputs("uub.", out);
	ck_assert(!fclose(out));
	free(items.data);
	free(locations.data);
}
