// SPDX-License-Identifier: MIT
/* The operations that write an input to the folder "out", or that check its files. */
#include <ftw.h>
#include <glob.h>
#include <unistd.h>

#include "scenario.h"

#define OUTPUT "out/"

struct form {
	const char *path;
	uint64_t flags, shard_bytes;
	bool background, by_writer;
};

/* The next few are called with the fault disarmed. */

/* Asserts that @path holds the input's first @count tensors, and no others. */
static void check_copy(struct scenario *sc, const char *path, size_t count, enum lt_dtype dtype)
{
	struct lt_tensor *lazy, *tensor;
	struct lt_file *file;

	ENSURE(sc, !lt_file_open(&file, path, OPTS(lt_file_opts, .context = sc->ctx), &sc->err));
	ENSURE(sc, lt_file_count(file) == count);
	for (size_t i = 0; i < count; i++) {
		ENSURE(sc, !lt_file_tensor_at(&lazy, file, i, &sc->err));
		ENSURE(sc, !lt_tensor_load(&tensor, lazy, NULL, &sc->err));
		check_window(sc, tensor, dtype, whole(sc, i));
		lt_tensor_unref(tensor);
		lt_tensor_unref(lazy);
	}
	lt_file_unref(file);
}

static size_t count_files(const char *pattern)
{
	glob_t found = { 0 };
	size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

/* A fault may keep a writer from clearing up, and then the next one does. */
static void check_tidy(struct scenario *sc)
{
	ENSURE(sc, (sc->fault && has_fired()) || !count_files(OUTPUT ".*.ltsave"));
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *where)
{
	return remove(path);
}

/* Backwards, so that all but the last tensor wait in the scratch file. */
static int run_writer(struct scenario *sc, const char *path, const struct lt_save_item *items,
		      size_t count, const struct lt_save_opts *opts)
{
	struct lt_declaration declared[TENSORS_MAX];
	struct lt_writer *writer;
	int ret;

	for (size_t i = 0; i < count; i++)
		declared[i] = (struct lt_declaration){ .name = lt_tensor_name(items[i].tensor).data,
						       .dtype = lt_tensor_dtype(items[i].tensor),
						       .rank = lt_tensor_rank(items[i].tensor),
						       .shape = lt_tensor_shape(items[i].tensor) };
	ret = lt_writer_open(&writer, path, declared, count, opts, &sc->err);
	if (ret)
		return ret;
	while (!ret && count--)
		ret = lt_writer_write(writer, lt_tensor_name(items[count].tensor),
				      items[count].tensor, NULL, &sc->err);
	if (!ret)
		ret = lt_writer_commit(writer, LT_FOREVER, &sc->err);
	lt_writer_free(writer);
	return ret;
}

static int run_save(struct scenario *sc, const struct form *form, const struct lt_save_item *items,
		    size_t count, enum lt_dtype dtype)
{
	static const char key[] = "lazytensor.state",
			  text[] = "{\"version\":1,\"ties\":{\"x\":\"t0\"},\"root\":null}";
	struct lt_pair state = { { key, sizeof(key) - 1 }, { text, sizeof(text) - 1 } };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .context = sc->ctx, .flags = form->flags,
					 .metadata = &state, .metadata_count = !!form->shard_bytes,
					 .dtype = dtype, .shard_bytes = form->shard_bytes);
	struct lt_save *save;
	int ret;

	if (form->by_writer)
		return run_writer(sc, form->path, items, count, opts);
	if (!form->background)
		return lt_file_save(form->path, items, count, opts, &sc->err);
	ret = lt_save_start(&save, form->path, items, count, opts, &sc->err);
	if (ret)
		return ret;
	ret = lt_save_wait(save, LT_SAVE_DURABLE, LT_FOREVER, &sc->err);
	lt_save_free(save);
	return ret;
}

/* Each save has the other dtype than the file that it replaces, which tells old from new. */
static int save_items(struct scenario *sc, const struct lt_save_item *items, size_t count)
{
	static enum lt_dtype stored;
	const struct form *form = sc->op->arg;
	enum lt_dtype dtype = stored == LT_F32 && !(sc->input->flags & LARGE) ? LT_F64 : LT_F32;
	int ret = run_save(sc, form, items, count, dtype);

	disarm();
	if (!ret || strstr(sc->err.message, "it has the new content"))
		stored = dtype;
	check_result(sc, ret, form->path);
	check_copy(sc, form->path, count, stored);
	check_tidy(sc);
	return ret;
}

/* A background save is of loaded tensors, so that it takes a snapshot. */
static int save_all(struct scenario *sc)
{
	const struct form *form = sc->op->arg;
	size_t count = strstr(form->path, ".npy") ? 1 : sc->input->tensors;
	struct lt_save_item items[TENSORS_MAX] = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		if (form->background)
			ret = lt_tensor_load(&items[i].tensor, sc->tensors[i],
					     OPTS(lt_load_opts, .device = sc->device), &sc->err);
		else
			items[i].tensor = lt_tensor_ref(sc->tensors[i]);
	}
	if (!check_result(sc, ret, NULL))
		ret = save_items(sc, items, count);
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(items[i].tensor);
	return ret;
}

static int append_rows(struct scenario *sc, int64_t first, int64_t count)
{
	struct lt_appender *appender;
	struct lt_tensor *rows;
	int ret = lt_tensor_narrow(&rows, sc->tensors[0], 0, first, count, &sc->err);

	if (check_result(sc, ret, NULL))
		return ret;
	ret = lt_appender_open(
		&appender, OUTPUT "rows.npy", LAYOUT(LT_F32, COLUMNS),
		OPTS(lt_appender_opts, .context = sc->ctx, .flags = first ? 0 : LT_APPEND_REPLACE),
		&sc->err);
	if (!ret) {
		if (!(ret = lt_appender_write(appender, rows, &sc->err)))
			ret = lt_appender_commit(appender, &sc->err);
		lt_appender_free(appender);
	}
	lt_tensor_unref(rows);
	return check_result(sc, ret, OUTPUT);
}

/* Starts a file, and then goes on with it. */
static int append(struct scenario *sc)
{
	int ret = append_rows(sc, 0, 3);

	if (ret || (ret = append_rows(sc, 3, (int64_t)default_rows[0] - 3)))
		return ret;
	disarm();
	check_copy(sc, OUTPUT "rows.npy", 1, LT_F32);
	check_tidy(sc);
	return 0;
}

static const char *folder_of(char *buf, const struct scenario *sc)
{
	size_t len = strcspn(sc->input->path, "/");

	*(char *)mempcpy(buf, sc->input->path, len) = 0;
	return buf;
}

#define FOLDER(sc) folder_of((char[32]){ 0 }, sc)
#define STORE_OPTS(sc) OPTS(lt_store_opts, .context = (sc)->ctx)

static int pack(struct scenario *sc)
{
	int ret = lt_file_pack(FOLDER(sc), OUTPUT "packed", STORE_OPTS(sc), &sc->err);

	if (!ret)
		ret = lt_file_unpack(OUTPUT "packed", OUTPUT "plain", STORE_OPTS(sc), &sc->err);
	disarm();
	if (!check_result(sc, ret, OUTPUT)) {
		ENSURE(sc, count_files(OUTPUT "packed/*.ltz") == 2);
		ENSURE(sc, count_files(OUTPUT "plain/*.safetensors") == 2);
		check_copy(sc, OUTPUT "plain", sc->input->tensors, LT_F32);
		check_tidy(sc);
	}
	nftw(OUTPUT "packed", remove_one, 4, FTW_DEPTH);
	nftw(OUTPUT "plain", remove_one, 4, FTW_DEPTH);
	return ret;
}

static int sum(struct scenario *sc)
{
	const char *sums = "in-cache/snapshots/0a/weights.ltsum";
	int ret = lt_file_sum(FOLDER(sc), STORE_OPTS(sc), &sc->err);

	disarm();
	if (!check_result(sc, ret, INPUT)) {
		check_copy(sc, sc->input->path, sc->input->tensors, LT_F32);
		ENSURE(sc, !access(sums, F_OK));
	}
	unlink(sums);
	return ret;
}

static int verify(struct scenario *sc)
{
	int ret = lt_file_verify(FOLDER(sc), STORE_OPTS(sc), &sc->err);

	if (sc->input->flags & DAMAGED && ret == -EBADMSG)
		return 0;
	ENSURE(sc, ret || !(sc->input->flags & DAMAGED));
	return check_result(sc, ret, INPUT);
}

#define SAVE(name, ...)                                     \
	{                                                   \
		name, save_all, .arg = &(const struct form) \
		{                                           \
			.path = OUTPUT __VA_ARGS__          \
		}                                           \
	}

const struct operation write_operations[] = {
	SAVE("save npy", "m.npy"),
	SAVE("save npz", "m.npz", LT_SAVE_DEFLATE),
	SAVE("save shards", "s.safetensors", .shard_bytes = 80 * KiB),
	SAVE("save packed", "m.safetensors.ltz"),
	SAVE("save in the background", "m.safetensors", .background = true),
	SAVE("write", "w.safetensors", .shard_bytes = 80 * KiB, .by_writer = true),
	{ .name = "append", append },
	{ .name = "pack", pack },
	{ .name = "sum", sum },
	{ .name = "verify", verify },
	{ 0 },
};
