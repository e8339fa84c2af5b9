// SPDX-License-Identifier: MIT
/* Replacing a safetensors checkpoint that is, or was, in shards. */
/*
 * Shards cannot all be renamed at once, and any reader goes by the index. So the new shards are
 * made in one of two sides of the stage, and an index that names them there is the commit. Once the
 * old shards are gone and the new ones have their own names too, a second index names those.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/error.h"
#include "io/sums/replaced.h"
#include "io/local/write/permissions.h"
#include "store/save.h"

struct checkpoint {
	struct lt_save *save;
	struct lt_stage index;
	struct lt_str name; /* of the whole file, without any ".ltz" */
	struct lt_str stem; /* and without its ending */
	const char *packing;
};

/* As the index has it. */
static const char *shard_name(char *buf, const struct checkpoint *c, size_t i)
{
	return lt_path_format(buf, "%.*s-%05zu-of-%05zu%.*s", (int)c->stem.len, c->stem.data, i + 1,
			      c->save->shards, (int)(c->name.len - c->stem.len),
			      c->name.data + c->stem.len);
}

#define SHARD_NAME(c, i) shard_name((char[PATH_MAX + 1]){ 0 }, c, i)

static const char *side_path(char *buf, const struct checkpoint *c, char side)
{
	return lt_path_format(buf, "%s%c", LT_IN_STAGE(&c->save->stage, ""), side);
}

#define SIDE(c, side) side_path((char[PATH_MAX + 1]){ 0 }, c, side)

/* @side is where the shards are: 'a', 'b', 0 for beside the index, or 'w' for in the whole file. */
static void write_index(FILE *out, const struct checkpoint *c, char side)
{
	const struct lt_save *s = c->save;

	fprintf(out,
		"{\n  \"metadata\": {\n%s    \"total_size\": %" PRIu64
		"\n  },\n  \"weight_map\": {",
		side == 'w' ? "    \"" LT_WHOLE_MARK "\": true,\n" : "", s->bytes_total);
	for (size_t shard = 0; shard < s->shards; shard++) {
		const char *name = SHARD_NAME(c, shard);
		const char *staged = LT_PATH("%s/%c/%s", lt_path_name(s->stage.hidden), side, name);

		for (size_t i = s->shard_starts[shard]; i < s->shard_starts[shard + 1]; i++) {
			fputs(i ? ",\n    " : "\n    ", out);
			lt_json_write_string(out, s->tensors[i]->name);
			fputs(": ", out);
			lt_json_write_string(out,
					     side == 'w' ? c->name : lt_cstr(side ? staged : name));
		}
	}
	fputs("\n  }\n}\n", out);
}

static int publish_index(struct checkpoint *c, char side, struct lt_error *err)
{
	struct lt_text text = { 0 };
	struct lt_sums sums = { 0 };
	int ret = lt_text_open(&text, err);

	if (!ret)
		write_index(text.stream, c, side);
	if (!(ret = lt_text_close(&text, ret, err)))
		ret = lt_stage_publish_text(
			&c->index, (struct lt_str){ text.data, text.len },
			c->save->opts.flags & LT_SAVE_NO_CHECKSUMS ? NULL : &sums, err);
	c->save->stage.indexed |= c->index.committed && side != 'w';
	lt_sums_destroy(&sums);
	free(text.data);
	return ret;
}

/* A file goes before its checksums, so that it is never there without them. */
static int remove_file(const char *path, struct lt_error *err)
{
	if ((unlink(path) && errno != ENOENT) || (unlink(LT_SUMS_OF(path)) && errno != ENOENT))
		return lt_fail_sys(err, lt_errno(), "cannot remove %s", lt_path_name(path));
	return 0;
}

static bool is_shard(const struct checkpoint *c, const char *name)
{
	const char *rest = lt_after_shard_name(c->name.data, name);

	return rest && (!*rest || !strcmp(rest, LT_SUMS_ENDING));
}

/* By their names, so that those of a save that was killed go too. */
static int remove_shards(const struct checkpoint *c, struct lt_error *err)
{
	struct dirent **entries;
	int ret = 0, count = scandir(c->index.folder, &entries, NULL, alphasort);

	if (count < 0)
		return lt_fail_sys(err, lt_errno(), "cannot list its folder");
	for (int i = 0; i < count; free(entries[i++]))
		if (!ret && is_shard(c, entries[i]->d_name))
			ret = remove_file(LT_PATH("%s/%s", c->index.folder, entries[i]->d_name),
					  err);
	free(entries);
	return ret;
}

static int remove_sides(const struct checkpoint *c, int keep, struct lt_error *err)
{
	return lt_stage_remove_sides(&c->save->stage, keep, err);
}

/* Once the index leads to the whole file. */
static int retire_index(struct checkpoint *c, struct lt_error *err)
{
	int ret = remove_shards(c, err);

	if (ret || (ret = lt_sync_folder(c->index.folder, err)) ||
	    (ret = remove_file(c->index.target, err)))
		return ret;
	return lt_sync_folder(c->index.folder, err);
}

static int save_whole(struct checkpoint *c, struct lt_error *err)
{
	int ret = lt_save_whole(c->save, err);

	if (ret)
		return ret;
	if (access(c->index.target, F_OK))
		return remove_file(c->index.target, err);
	ret = publish_index(c, 'w', err);
	return ret ? ret : retire_index(c, err);
}

static int copy_file(const char *from, const char *to, struct lt_error *err)
{
	int in = open(from, O_RDONLY | O_CLOEXEC);
	int out = in < 0 ? -1 : lt_create_like(to, from, NULL);
	int ret = 0;
	ssize_t got = out < 0 ? -1 : 1;

	if (in >= 0 && out < 0)
		errno = -out;
	while (got > 0 || (got < 0 && errno == EINTR && out >= 0))
		got = sendfile(out, in, NULL, GiB);
	if (got < 0 || fsync(out))
		ret = lt_fail_sys(err, lt_errno(), "cannot copy %s into place", lt_path_name(to));
	if (out >= 0 && close(out) && errno != EINTR && !ret)
		ret = lt_fail_sys(err, lt_errno(), "cannot copy %s into place", lt_path_name(to));
	if (in >= 0)
		close(in);
	return ret;
}

/* FAT and most object stores have no hard links, and say so in many ways. */
static int second_name(const char *from, const char *to, struct lt_error *err)
{
	if (!link(from, to))
		return 0;
	if (errno != EEXIST && errno != ENOSPC && errno != EDQUOT)
		return copy_file(from, to, err);
	return lt_fail_sys(err, lt_errno(), "cannot put %s in place", lt_path_name(to));
}

static int write_shard(struct checkpoint *c, char side, size_t i, struct lt_error *err)
{
	struct lt_save *s = c->save;
	const char *path = LT_PATH("%s/%s%s", SIDE(c, side), SHARD_NAME(c, i), c->packing);
	size_t first = s->shard_starts[i];
	int ret = s->target->write(s, path, first, s->shard_starts[i + 1] - first, err);

	if (ret || !lt_sink_sums(&s->sink))
		return ret;
	ret = lt_write_file(LT_SUMS_OF(path), path, lt_sums_seal(lt_sink_sums(&s->sink)), err);
	if (!ret)
		lt_sums_note(LT_SUMS_OF(path), lt_sink_sums(&s->sink), path);
	return ret;
}

static int name_shard(struct checkpoint *c, char side, size_t i, struct lt_error *err)
{
	const char *from = LT_PATH("%s/%s%s", SIDE(c, side), SHARD_NAME(c, i), c->packing);
	const char *to = LT_PATH("%s/%s", c->index.folder, lt_path_name(from));
	int ret = lt_sink_sums(&c->save->sink) ?
			  second_name(LT_SUMS_OF(from), LT_SUMS_OF(to), err) :
			  0;

	return ret ? ret : second_name(from, to, err);
}

/* A whole file hides the index, so the path has the new content only once that is gone. */
static int commit_shards(struct checkpoint *c, char side, struct lt_error *err)
{
	struct lt_stage *stage = &c->save->stage;
	int ret = publish_index(c, side, err);

	if (!ret)
		ret = remove_file(stage->target, err);
	stage->committed = stage->indexed && access(stage->target, F_OK);
	return ret;
}

static int make_side(const struct checkpoint *c, char side, struct lt_error *err)
{
	const char *folder = c->save->stage.folder;
	struct stat st;
	int ret = stat(folder, &st) ? lt_errno() : lt_make_subfolder(SIDE(c, side), folder, &st);

	return ret ? lt_fail_sys(err, ret, "cannot make a folder") : 0;
}

static int save_shards(struct checkpoint *c, char side, struct lt_error *err)
{
	struct lt_save *s = c->save;
	int ret = make_side(c, side, err);

	for (size_t i = 0; !ret && i < s->shards; i++)
		ret = write_shard(c, side, i, err);
	if (ret || (ret = lt_sync_folder(SIDE(c, side), err)) ||
	    (ret = lt_sync_folder(LT_IN_STAGE(&s->stage, ""), err)) ||
	    (ret = lt_sync_folder(c->index.folder, err)) || (ret = lt_save_go_on(s, err)) ||
	    (ret = commit_shards(c, side, err)) || (ret = remove_shards(c, err)))
		return ret;
	for (size_t i = 0; !ret && i < s->shards; i++)
		ret = name_shard(c, side, i, err);
	if (ret || (ret = lt_sync_folder(c->index.folder, err)))
		return ret;
	return publish_index(c, 0, err);
}

static int replace(struct checkpoint *c, struct lt_error *err)
{
	char side = c->save->old_side;
	int ret;

	/* What comes next relies on this index, whose rename may not be durable yet. */
	if ((ret = lt_sync_folder(c->index.folder, err)) || (ret = remove_sides(c, side, err)) ||
	    (side == 'w' && (ret = retire_index(c, err))))
		return ret;
	ret = c->save->shards > 1 ? save_shards(c, side == 'a' ? 'b' : 'a', err) :
				    save_whole(c, err);
	if (!ret)
		return remove_sides(c, 0, err);
	/* After the commit, either side may be the one that a power cut would bring back. */
	if (!c->index.committed)
		remove_sides(c, side, NULL);
	return ret;
}

static int check_cancelled(void *save, struct lt_error *err)
{
	return lt_save_go_on(save, err);
}

int lt_save_checkpoint(struct lt_save *s, struct lt_error *err)
{
	const char *name = lt_path_name(s->stage.target);
	const char *index = LT_PATH("%s" LT_INDEX_ENDING, s->stage.target);
	struct checkpoint c = { .save = s,
				.index.like = lt_save_old_file(s),
				.index.waiting = { check_cancelled, s },
				.name = lt_path_unpacked(name),
				.stem = lt_shard_stem(name) };
	int ret;

	c.packing = name + c.name.len;
	if (s->shards == 1 && access(index, F_OK) && access(LT_SUMS_OF(index), F_OK) &&
	    access(LT_STAGED(index, ""), F_OK))
		return (ret = remove_sides(&c, 0, err)) ? ret : lt_save_whole(s, err);
	if (!lt_utf8_valid(c.name))
		return lt_fail(err, -EINVAL, "its name is not UTF-8, as a shard index needs");
	if (!(ret = lt_stage_open(&c.index, s->opts.context, index, err)) &&
	    !(ret = lt_stage_check_file(&c.index, err)))
		ret = replace(&c, err);
	lt_stage_close(&c.index);
	return ret;
}
