// SPDX-License-Identifier: MIT
/* Finds a process's control groups among its mounts, and parses their files. See cgroups(7). */
#include "base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct mount {
	char *root; /* the group that is mounted, named as the process's own is */
	char *point;
	char *controllers; /* NULL in version 2, which has them all in one tree */
};

static bool lists(const char *list, char separator, const char *word)
{
	size_t len = strlen(word);

	for (const char *at = list, *end;; at = end + 1) {
		end = strchrnul(at, separator);
		if ((size_t)(end - at) == len && !memcmp(at, word, len))
			return true;
		if (!*end)
			return false;
	}
}

/* The kernel writes a space, a tab, a line break and a backslash in octal. */
static void unescape(char *text)
{
	char *to = text;

	for (; *text; to++) {
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*to = (char)((text[1] & 3) << 6 | (text[2] & 7) << 3 | (text[3] & 7));
			text += 4;
		} else {
			*to = *text++;
		}
	}
	*to = '\0';
}

/* A line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". */
static bool parse_mount(struct mount *out, char *line)
{
	char *rest = strstr(line, " - cgroup"), *type;

	if (!rest)
		return false;
	*rest = '\0';
	rest += strlen(" - ");
	for (int field = 0; field < 4; field++)
		out->root = strsep(&line, " ");
	out->point = strsep(&line, " ");
	type = strsep(&rest, " ");
	strsep(&rest, " ");
	out->controllers = strsep(&rest, " \n");
	if (!out->point || !out->controllers)
		return false;
	unescape(out->root);
	unescape(out->point);
	if (strcmp(type, "cgroup2") != 0)
		return !strcmp(type, "cgroup");
	out->controllers = NULL;
	return true;
}

/*
 * The group that has @controller, from malloc(), or NULL. A line is "ID:CONTROLLER,...:PATH". That
 * of version 2 lists none, and has those that no other line does.
 */
static char *find_group(FILE *groups, const char *controller, bool *v1)
{
	char *line = NULL, *found = NULL;
	size_t size = 0;

	*v1 = false;
	while (!*v1 && getline(&line, &size, groups) > 0) {
		char *path = line, *controllers;

		strsep(&path, ":");
		controllers = strsep(&path, ":");
		if (!path || *path != '/' || (*controllers && !lists(controllers, ',', controller)))
			continue;
		*v1 = *controllers;
		free(found);
		found = strndup(path, strcspn(path, "\n"));
	}
	free(line);
	return found;
}

/*
 * The part of a group's @path that is below a mount's @root, or NULL if it is not in that mount.
 * Both start from the root of the process's cgroup namespace, and leave that by "/..".
 */
static const char *path_below(const char *root, const char *path)
{
	size_t len = strcmp(root, "/") ? strlen(root) : 0, above = 0;

	if (!strncmp(path, root, len) && (!path[len] || path[len] == '/'))
		return lists(path + len, '/', "..") ? NULL : path + len;
	while (!strncmp(root + above, "/..", 3))
		above += 3;
	/* A mount from before the namespace. The way down is hidden, but its root is above us. */
	return above == len && strncmp(path, root, len) != 0 ? "" : NULL;
}

static double least_in_mount(const struct mount *mount, const char *path,
			     lt_cgroup_measure_fn *measure)
{
	const char *below = path_below(mount->root, path);
	char folder[PATH_MAX], *top = folder;
	struct lt_cgroup group = { folder, mount->controllers, false };
	double least = INFINITY;

	if (!below || (size_t)snprintf(folder, sizeof(folder), "%s%s", mount->point,
				       strcmp(below, "/") ? below : "") >= sizeof(folder))
		return least;
	top += strlen(mount->point);
	for (char *end = strchr(top, '\0'); end; end = strrchr(top, '/')) {
		*end = '\0';
		group.top = end == top;
		least = fmin(least, measure(&group));
	}
	return least;
}

double lt_cgroup_least(FILE *groups, FILE *mounts, const char *controller,
		       lt_cgroup_measure_fn *measure)
{
	bool v1;
	char *path = find_group(groups, controller, &v1), *line = NULL;
	double least = INFINITY;
	struct mount mount;
	size_t size = 0;

	/* A tree may be mounted in several places, and each may show another part of it. */
	while (path && getline(&line, &size, mounts) > 0)
		if (parse_mount(&mount, line) &&
		    (mount.controllers ? v1 && lists(mount.controllers, ',', controller) : !v1))
			least = fmin(least, least_in_mount(&mount, path, measure));
	free(line);
	free(path);
	return least;
}

static double take_number(char **text)
{
	*text += strspn(*text, " ");
	return **text >= '0' && **text <= '9' ? (double)strtoull(*text, text, 10) : NAN;
}

double lt_cgroup_number(FILE *file, const char *keys)
{
	double sum = NAN, divisor;
	char line[128], *rest = line;

	if (!keys) {
		if (!fgets(line, sizeof(line), file))
			return NAN;
		sum = take_number(&rest);
		divisor = take_number(&rest);
		return divisor > 0 ? sum / divisor : sum;
	}
	while ((rest = fgets(line, sizeof(line), file)))
		if (lists(keys, ' ', strsep(&rest, " ")) && rest)
			sum = fmax(sum, 0) + take_number(&rest);
	return sum;
}
