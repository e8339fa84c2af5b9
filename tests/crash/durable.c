// SPDX-License-Identifier: MIT
/* The rules on the order of calls. A name is durable once its folder has been synced. */
#include <fnmatch.h>

#include "faults.h"

#define NAMING (CREATE | RENAME | LINK | MKDIR)
#define FILLING (CREATE | ALLOCATE | WRITE | COPY)

#define EACH_BEFORE(e, now) for (const struct event *(e) = journal->events; (e) < (now); (e)++)
#define RULE(holds, rule, e) \
	((holds) ? (void)0 : ck_abort_msg("%s: %s, %s", (e)->path, rule, fault_text()))

static bool matches(const char *path, const char *pattern)
{
	return !fnmatch(pattern, path, 0);
}

static bool is_visible(const char *path)
{
	return !strstr(path, ".ltsave");
}

static bool is_within(const char *path, const char *folder)
{
	size_t len = strlen(folder);

	return !strncmp(path, folder, len) && (!path[len] || path[len] == '/');
}

static bool is_folder_of(const char *folder, const char *path)
{
	return is_within(path, folder) && path + strlen(folder) == strrchr(path, '/');
}

static bool name_synced(const struct event *e, const struct event *now)
{
	for (const struct event *later = e + 1; later < now; later++)
		if (later->call == SYNC && later->done && is_folder_of(later->path, e->path))
			return true;
	return false;
}

static bool content_synced(const struct event *e, const struct event *now)
{
	for (const struct event *later = e + 1; later < now; later++)
		if (later->call == SYNC && !strcmp(later->path, e->path) &&
		    (later->done || later->refused))
			return later->done;
	return false;
}

/* Whether what @e made or changed still has that name. */
static bool is_still_named(const struct event *e, const struct event *now)
{
	if (!e->done || matches(e->path, "*.ltsave/lock"))
		return false;
	for (const struct event *later = e + 1; later < now; later++)
		if (later->done &&
		    ((later->call & (REMOVE | RENAME) && !strcmp(later->path, e->path)) ||
		     (later->call == RENAME && is_within(e->path, later->from))))
			return false;
	return true;
}

/* With the names of the folders that lead to it. */
static bool reachable(const struct event *made, const struct event *now)
{
	EACH_BEFORE(e, made)
	if (e->call == MKDIR && is_within(made->path, e->path) && is_still_named(e, now) &&
	    !name_synced(e, now))
		return false;
	return name_synced(made, now);
}

static bool is_commit(const struct event *e)
{
	return is_visible(e->path) &&
	       ((e->call == RENAME && !matches(e->path, "*.ltsum")) ||
		(e->call == WRITE && e->at_start && matches(e->path, "*.npy")));
}

static void check_source(const struct event *now)
{
	EACH_BEFORE(e, now)
	{
		if (!is_within(e->path, now->from))
			continue;
		if (e->call & FILLING && is_still_named(e, now))
			RULE(content_synced(e, now), "put in place before it was synced", e);
		if (e->call & NAMING && strcmp(e->path, now->from) != 0 && is_still_named(e, now))
			RULE(name_synced(e, now), "its folder was moved before it was synced", e);
	}
}

static void check_commit(const struct event *now)
{
	/* An appender's header, which may take several writes. */
	bool in_place = now->call == WRITE;

	EACH_BEFORE(e, now)
	{
		if (e->run != now->run)
			continue;
		if (e->call & NAMING && !matches(e->path, "*.ltsave") && is_still_named(e, now) &&
		    (in_place || !is_within(e->path, now->from)))
			RULE(reachable(e, now), "a commit came before this name was durable", e);
		if (e->call & FILLING && !is_commit(e) && is_still_named(e, now))
			RULE(content_synced(e, now), "a commit came before this was synced", e);
	}
}

/* Old files and checksums are needed until the commit that replaces them is durable. */
static void check_old_content_outlives_commit(const struct event *now)
{
	EACH_BEFORE(e, now)
	if (is_commit(e) && strcmp(e->path, now->path) != 0 && is_still_named(e, now))
		RULE(e->call == RENAME ? name_synced(e, now) : content_synced(e, now),
		     "changed before the last commit was durable", now);
}

/* Pending checksums that have no data beside them are taken for those of the path. */
static void check_pending(const struct event *now)
{
	EACH_BEFORE(e, now)
	{
		if (now->call == CREATE && e->call & (CREATE | MKDIR) &&
		    matches(e->path, "*.ltsave/data") && is_still_named(e, now) &&
		    !strncmp(e->path, now->path, strlen(now->path) - strlen("sums")))
			RULE(name_synced(e, now), "its checksums could outlast it", e);
	}
}

void check_order(void)
{
	EACH_BEFORE(now, journal->events + journal->count)
	{
		if (!now->done)
			continue;
		if (now->call & (RENAME | LINK))
			check_source(now);
		if (is_commit(now))
			check_commit(now);
		if (now->call & (RENAME | LINK | REMOVE) &&
		    (is_visible(now->path) || matches(now->path, "*.ltsave/[ab]/*")))
			check_old_content_outlives_commit(now);
		if (matches(now->path, "*.ltsave/sums"))
			check_pending(now);
	}
}

void check_durable(void)
{
	const struct event *now = journal->events + journal->count;

	EACH_BEFORE(e, now)
	{
		if (!is_visible(e->path) || !e->done)
			continue;
		if (e->call & (NAMING | REMOVE))
			RULE(name_synced(e, now), "its folder was never synced", e);
		if (e->call & FILLING && is_still_named(e, now))
			RULE(content_synced(e, now), "never synced", e);
	}
}
