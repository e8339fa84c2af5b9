// SPDX-License-Identifier: MIT
/* Making and inspecting the folders that faults are tried in. */
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "faults.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *walk(const char *path, int flags)
{
	FTS *fts = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | flags,
			    by_name);

	if (!fts)
		abort();
	return fts;
}

void remove_tree(const char *path)
{
	FTS *fts = walk(path, FTS_NOSTAT);

	for (const FTSENT *e; (e = fts_read(fts));)
		if (e->fts_info != FTS_D)
			ENSURE(!unlinkat(AT_FDCWD, e->fts_path,
					 e->fts_info == FTS_DP ? AT_REMOVEDIR : 0) ||
			       errno == ENOENT);
	fts_close(fts);
}

static char memory[32];

void work_in_memory(void)
{
	snprintf(memory, sizeof(memory), "/dev/shm/lt-test-XXXXXX");
	if (!mkdtemp(memory) || chdir(memory))
		*memory = 0;
}

void leave_memory(void)
{
	drop_context();
	if (*memory && !chdir("/"))
		remove_tree(memory);
}

void clone_tree(const char *from, const char *to)
{
	FTS *fts = walk(from, FTS_NOSTAT);
	char path[PATH_MAX];

	remove_tree(to);
	for (const FTSENT *e; (e = fts_read(fts));) {
		snprintf(path, sizeof(path), "%s%s", to, e->fts_path + strlen(from));
		if (e->fts_info != FTS_DP)
			ENSURE(!(e->fts_info == FTS_D ? mkdir(path, 0777) :
							link(e->fts_path, path)));
	}
	fts_close(fts);
}

const char *list_tree(const char *path)
{
	static char list[8 * KiB];
	FTS *fts = walk(path, FTS_NOSTAT);
	size_t len = 0;

	*list = 0;
	for (const FTSENT *e; (e = fts_read(fts)) && len < sizeof(list);)
		if (e->fts_level && e->fts_info != FTS_DP)
			len += (size_t)snprintf(list + len, sizeof(list) - len, "%s ",
						e->fts_path + strlen(path) + 1);
	fts_close(fts);
	return list;
}

size_t tree_bytes(const char *path)
{
	FTS *fts = walk(path, 0);
	size_t total = 0;

	for (const FTSENT *e; (e = fts_read(fts));)
		if (e->fts_info == FTS_F)
			total += (size_t)e->fts_statp->st_size;
	fts_close(fts);
	return total;
}

static int count_one(const struct lt_report *report, void *arg)
{
	ENSURE(!report->error || report->error->code == -ENODATA);
	*(size_t *)arg += !report->checksums && !report->error;
	return 0;
}

size_t count_unsummed(const char *path)
{
	size_t count = 0;
	struct lt_store_opts *opts =
		OPTS(lt_store_opts, .context = context(), .flags = LT_STORE_KEEP_CACHED,
		     .report = count_one, .report_arg = &count);
	int ret = lt_file_verify(path, opts, &err);

	ENSURE(!ret || (ret == -ENODATA && count));
	return count;
}
