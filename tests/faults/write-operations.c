// SPDX-License-Identifier: MIT
/* The ways to write a subject to the folder "out", or to check its files. */
#include <ftw.h>
#include <glob.h>
#include <unistd.h>

#include "scenario.h"

#define OUTPUT "out/"

struct form {
	const char *path;
	uint64_t flags, shard_bytes;
	bool background;
};

/* The next few are called with the fault lifted. */

/* That @path holds the subject's first @count tensors, and no others. */
static void check_copy(struct trip *t, const char *path, size_t count, enum lt_dtype dtype)
{
	struct lt_tensor *lazy, *tensor;
	struct lt_file *file;

	ENSURE(t, !lt_file_open(&file, path, OPTS(lt_file_opts, .context = t->ctx), &t->err));
	ENSURE(t, lt_file_count(file) == count);
	for (size_t i = 0; i < count; i++) {
		ENSURE(t, !lt_file_tensor_at(&lazy, file, i, &t->err));
		ENSURE(t, !lt_tensor_load(&tensor, lazy, NULL, &t->err));
		check_window(t, tensor, dtype, whole(t, i));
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
static void check_tidy(struct trip *t)
{
	ENSURE(t, (t->fault && has_struck()) || !count_files(OUTPUT ".*.ltsave"));
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *where)
{
	return remove(path);
}

static int run_save(struct trip *t, const struct form *form, const struct lt_save_item *items,
		    size_t count, enum lt_dtype dtype)
{
	static const char key[] = "lazytensor.state",
			  text[] = "{\"version\":1,\"ties\":{\"x\":\"t0\"},\"root\":null}";
	struct lt_pair state = { { key, sizeof(key) - 1 }, { text, sizeof(text) - 1 } };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .context = t->ctx, .flags = form->flags,
					 .metadata = &state, .metadata_count = !!form->shard_bytes,
					 .dtype = dtype, .shard_bytes = form->shard_bytes);
	struct lt_save *save;
	int ret;

	if (!form->background)
		return lt_file_save(form->path, items, count, opts, &t->err);
	ret = lt_save_start(&save, form->path, items, count, opts, &t->err);
	if (ret)
		return ret;
	ret = lt_save_wait(save, LT_SAVE_DURABLE, LT_FOREVER, &t->err);
	lt_save_free(save);
	return ret;
}

/* Each save has the other dtype than the file that it replaces, which tells old from new. */
static int save_items(struct trip *t, const struct lt_save_item *items, size_t count)
{
	static enum lt_dtype stored;
	const struct form *form = t->way->arg;
	enum lt_dtype dtype = stored == LT_F32 && !(t->subject->flags & LARGE) ? LT_F64 : LT_F32;
	int ret = run_save(t, form, items, count, dtype);

	lift();
	if (!ret || strstr(t->err.message, "it has the new content"))
		stored = dtype;
	vet(t, ret, form->path);
	check_copy(t, form->path, count, stored);
	check_tidy(t);
	return ret;
}

/* A background save is of loaded tensors, so that it takes a snapshot. */
static int save_all(struct trip *t)
{
	const struct form *form = t->way->arg;
	size_t count = strstr(form->path, ".npy") ? 1 : t->subject->tensors;
	struct lt_save_item items[TENSORS_MAX] = { 0 };
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		if (form->background)
			ret = lt_tensor_load(&items[i].tensor, t->tensors[i],
					     OPTS(lt_load_opts, .device = t->device), &t->err);
		else
			items[i].tensor = lt_tensor_ref(t->tensors[i]);
	}
	if (!vet(t, ret, NULL))
		ret = save_items(t, items, count);
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(items[i].tensor);
	return ret;
}

static int append_rows(struct trip *t, int64_t first, int64_t count)
{
	struct lt_appender *appender;
	struct lt_tensor *rows;
	int ret = lt_tensor_narrow(&rows, t->tensors[0], 0, first, count, &t->err);

	if (vet(t, ret, NULL))
		return ret;
	ret = lt_appender_open(
		&appender, OUTPUT "rows.npy", LAYOUT(LT_F32, COLUMNS),
		OPTS(lt_appender_opts, .context = t->ctx, .flags = first ? 0 : LT_APPEND_REPLACE),
		&t->err);
	if (!ret) {
		if (!(ret = lt_appender_write(appender, rows, &t->err)))
			ret = lt_appender_commit(appender, &t->err);
		lt_appender_free(appender);
	}
	lt_tensor_unref(rows);
	return vet(t, ret, OUTPUT);
}

/* Starts a file, and then goes on with it. */
static int append(struct trip *t)
{
	int ret = append_rows(t, 0, 3);

	if (ret || (ret = append_rows(t, 3, (int64_t)usual_rows[0] - 3)))
		return ret;
	lift();
	check_copy(t, OUTPUT "rows.npy", 1, LT_F32);
	check_tidy(t);
	return 0;
}

static const char *folder_of(char *buf, const struct trip *t)
{
	size_t len = strcspn(t->subject->path, "/");

	*(char *)mempcpy(buf, t->subject->path, len) = 0;
	return buf;
}

#define FOLDER(t) folder_of((char[32]){ 0 }, t)
#define STORE_OPTS(t) OPTS(lt_store_opts, .context = (t)->ctx)

static int pack(struct trip *t)
{
	int ret = lt_file_pack(FOLDER(t), OUTPUT "packed", STORE_OPTS(t), &t->err);

	if (!ret)
		ret = lt_file_unpack(OUTPUT "packed", OUTPUT "plain", STORE_OPTS(t), &t->err);
	lift();
	if (!vet(t, ret, OUTPUT)) {
		ENSURE(t, count_files(OUTPUT "packed/*.ltz") == 2);
		ENSURE(t, count_files(OUTPUT "plain/*.safetensors") == 2);
		check_copy(t, OUTPUT "plain", t->subject->tensors, LT_F32);
		check_tidy(t);
	}
	nftw(OUTPUT "packed", remove_one, 4, FTW_DEPTH);
	nftw(OUTPUT "plain", remove_one, 4, FTW_DEPTH);
	return ret;
}

static int sum(struct trip *t)
{
	const char *sums = "in-cache/snapshots/0a/weights.ltsum";
	int ret = lt_file_sum(FOLDER(t), STORE_OPTS(t), &t->err);

	lift();
	if (!vet(t, ret, INPUT)) {
		check_copy(t, t->subject->path, t->subject->tensors, LT_F32);
		ENSURE(t, !access(sums, F_OK));
	}
	unlink(sums);
	return ret;
}

static int verify(struct trip *t)
{
	int ret = lt_file_verify(FOLDER(t), STORE_OPTS(t), &t->err);

	if (t->subject->flags & DAMAGED && ret == -EBADMSG)
		return 0;
	ENSURE(t, ret || !(t->subject->flags & DAMAGED));
	return vet(t, ret, INPUT);
}

#define SAVE(name, ...)                                     \
	{                                                   \
		name, save_all, .arg = &(const struct form) \
		{                                           \
			.path = OUTPUT __VA_ARGS__          \
		}                                           \
	}

const struct way writes[] = {
	SAVE("save npy", "m.npy"),
	SAVE("save npz", "m.npz", LT_SAVE_DEFLATE),
	SAVE("save shards", "s.safetensors", .shard_bytes = 80 * KiB),
	SAVE("save packed", "m.safetensors.ltz"),
	SAVE("save in the background", "m.safetensors", .background = true),
	{ .name = "append", append },
	{ .name = "pack", pack },
	{ .name = "sum", sum },
	{ .name = "verify", verify },
	{ 0 },
};
