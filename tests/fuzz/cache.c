// SPDX-License-Identifier: MIT
/* The files of the disk cache. Whatever they hold, a read gives the right bytes or misses. */
#include <dirent.h>
#include <endian.h>
#include <unistd.h>

#include "base/path.h"
#include "io/cache-folder.h"

/* Last, since its global err would be shadowed in the headers above. */
#include "fuzz.h"

#define BLOCK_MAX 20000
#define LIMIT (64 * KiB)

/* The input starts with these, as little-endian numbers. */
struct choices {
	uint16_t size, offset, length, patch_at, cut_at;
};

static char content[BLOCK_MAX];

static const char *in_cache(const char *name)
{
	static char path[NAME_MAX * 2];

	snprintf(path, sizeof(path), "lazytensor-%u/%s", geteuid(), name);
	return path;
}

static bool reads_right(const struct lt_cache_block *b, uint64_t offset, size_t len)
{
	char *got = malloc(len);
	struct iovec halves[] = { { got, len / 2 }, { got + len / 2, len - len / 2 } };
	bool found = lt_cache_block_read(b, (struct lt_scatter){ halves, 0 }, len, offset);

	MUST(!found || !memcmp(got, content + offset, len));
	free(got);
	return found;
}

/* Writes @patch into the file of the one block that is there, and may cut that. */
static void damage(const struct lt_cache_folder *f, struct choices c, struct bytes patch)
{
	DIR *folder = opendir(f->path);

	MUST(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		FILE *file = strchr(entry->d_name, '-') ?
				     fopen(LT_PATH("%s/%s", f->path, entry->d_name), "r+e") :
				     NULL;

		if (!file)
			continue;
		MUST(!patch.size || pwrite(fileno(file), patch.data, patch.size,
					   le16toh(c.patch_at)) == (ssize_t)patch.size);
		MUST(!c.cut_at || !ftruncate(fileno(file), le16toh(c.cut_at)));
		fclose(file);
	}
	closedir(folder);
}

/* The choices and a patch; the file "state"; and the whole file of another block. */
void fuzz_cache(struct bytes input)
{
	const char *other = "0123456789abcdef0123456789abcdef-000000000000";
	struct bytes patch = next_part(&input), state = next_part(&input);
	struct lt_cache_folder folder;
	struct lt_cache_block block = { .folder = &folder, .number = 1 };
	uint64_t offset, len;
	struct choices c;

	if (patch.size < sizeof(c))
		return;
	memcpy(&c, patch.data, sizeof(c));
	patch = (struct bytes){ patch.data + sizeof(c), patch.size - sizeof(c) };
	block.size = 1 + le16toh(c.size) % BLOCK_MAX;
	offset = le16toh(c.offset) % block.size;
	len = 1 + le16toh(c.length) % (block.size - offset);
	for (size_t i = 0; !content[1] && i < BLOCK_MAX; i++)
		content[BLOCK_MAX - 1 - i] = (char)(i % 251 + 1);

	MUST(!lt_cache_folder_open(&folder, path_of("."), LIMIT, &err));
	lt_cache_folder_close(&folder);
	put_file(in_cache("state"), state);
	MUST(!lt_cache_folder_open(&folder, path_of("."), LIMIT, &err));
	lt_cache_folder_key(block.key, &folder, "identity", LT_CACHE_BLOCK + block.size);
	put_file(in_cache(other), input);
	MUST(!lt_cache_block_write(&block, content) && reads_right(&block, offset, len));
	put_file(in_cache(other), (struct bytes){ 0 });

	damage(&folder, c, patch);
	reads_right(&block, offset, len);
	MUST(!reads_right(&block, 0, block.size) || lt_cache_block_advise(&block));
	lt_cache_block_remove(&block);
	lt_cache_folder_close(&folder);
}
