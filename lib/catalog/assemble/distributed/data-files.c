// SPDX-License-Identifier: MIT
/* Opening the files that a distributed checkpoint's metadata names. */
#include "catalog/assemble/distributed/data-files.h"

#include "catalog/confine.h"

static struct lt_data_files *files_of(struct lt_part_store *store)
{
	return container_of(store, struct lt_data_files, store);
}

int lt_data_file_open(struct lt_source **out, struct lt_data_files *files, size_t index,
		      struct lt_opener opener, struct lt_error *err)
{
	struct lt_data_file *file = &files->files[index];
	struct lt_source *opened = NULL, *none = NULL;
	int ret;

	if ((*out = file->source))
		return 0;
	opener.headerless = true;
	ret = lt_open_confined(&opened, opener, files->metadata, lt_cstr(file->name), err);
	if (ret)
		opened = NULL;
	if (ret == -ENOENT)
		lt_fail(err, ret, "the file %s is missing", LT_SHOW(lt_cstr(file->name)));
	else if (!ret && opened->serial)
		ret = lt_fail(err, -ENOTSUP, "%s is compressed; unpack it first", opened->name);
	/* A later save can have removed the file, or written another under its name. */
	if (files->raw && lt_source_replaced(lt_source_base(files->metadata)))
		ret = lt_fail(
			err, -ESTALE,
			"the checkpoint has been replaced since it was opened; open it again");
	if (ret || !atomic_compare_exchange_strong(&file->source, &none, opened))
		lt_source_unref(opened);
	*out = file->source;
	return ret;
}

int lt_data_file_check(const struct lt_source *file, const struct lt_joined_part *chunk,
		       struct lt_error *err)
{
	if (lt_within(chunk->offset, chunk->length, file->size))
		return 0;
	return lt_fail(err, -EBADMSG,
		       "%s: truncated: a chunk needs %" PRIu64 " bytes at %" PRIu64
		       ", and the file has %" PRIu64,
		       file->name, chunk->length, chunk->offset, file->size);
}

static int open_chunk(struct lt_tensor **out, const struct lt_joined *joined,
		      const struct lt_joined_part *chunk, struct lt_error *err)
{
	struct lt_data_files *files = files_of(joined->store);
	struct lt_source *file;
	int ret = lt_data_file_open(&file, files, chunk->file, lt_opener_of(files->metadata), err);

	if (ret || (ret = lt_data_file_check(file, chunk, err)))
		return ret;
	ret = lt_dcp_chunk_open(out, joined, chunk, &files->files[chunk->file], err);
	if (!ret)
		return 0;
	/* A file that has changed explains any failure. */
	if (lt_source_check(file, err))
		ret = err ? err->code : -ESTALE;
	return lt_fail_in(err, ret, "%s: the chunk at byte %" PRIu64, file->name, chunk->offset);
}

static void advise_chunk(struct lt_part_store *store, const struct lt_joined_part *chunk)
{
	struct lt_data_files *files = files_of(store);
	struct lt_source *file;

	if (!lt_data_file_open(&file, files, chunk->file, lt_opener_of(files->metadata), NULL) &&
	    !lt_data_file_check(file, chunk, NULL))
		lt_dcp_chunk_advise(file, chunk);
}

static struct lt_source *file_of_chunk(struct lt_part_store *store,
				       const struct lt_joined_part *chunk)
{
	return files_of(store)->files[chunk->file].source;
}

static void free_files(struct lt_part_store *store)
{
	struct lt_data_files *files = files_of(store);

	for (struct lt_data_file *f = files->files; f && f < files->files + files->count; f++) {
		lt_safetensors_chunks_free(f->safetensors);
		lt_source_unref(f->source);
		free(f->name);
	}
	lt_source_unref(files->metadata);
	free(files->files);
	free(files);
}

struct lt_data_files *lt_data_files_new(struct lt_source *metadata)
{
	struct lt_data_files *files = malloc(sizeof(*files));

	if (files)
		*files = (struct lt_data_files){
			.store = { 1, open_chunk, advise_chunk, file_of_chunk, free_files },
			.metadata = lt_source_ref(metadata),
		};
	return files;
}

int lt_data_files_add(struct lt_data_files *files, struct lt_str name, struct lt_error *err)
{
	struct lt_data_file *grown = lt_grow(files->files, files->count, sizeof(*grown));
	char *copy;

	if (grown)
		files->files = grown;
	if (strlen(name.data) != name.len)
		return lt_fail(err, -EBADMSG, "corrupt metadata: the name of a file has a NUL");
	if (!grown || !(copy = strdup(name.data)))
		return lt_fail_nomem(err);
	grown[files->count++] = (struct lt_data_file){ .name = copy };
	return 0;
}
