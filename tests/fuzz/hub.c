// SPDX-License-Identifier: MIT
/* The Hub's names and replies. No public call takes those without a server, so this goes within. */
#include "fuzz.h"
#include "io/remote/hub-text.h"

static void check_name(const char *text)
{
	struct lt_hub_name name, again;
	const char *path;

	if (lt_hub_name_parse(&name, text, &err))
		return;
	/* None of its parts may lead out of the repository's folder in the cache. */
	path = LT_PATH("/%.*s/%.*s/%s/%s/", (int)name.owner.len, name.owner.data,
		       (int)name.name.len, name.name.data, name.revision, name.path);
	MUST(!strstr(path, "/../") && name.path[0] != '/');
	MUST(!lt_hub_name_parse(
		&again,
		LT_PATH("%.*s@x%s", (int)name.repository_end, text, text + name.revision_end),
		&err));
	MUST(!strcmp(again.path, name.path) && again.kind == name.kind);
}

/* A name, a Link header, a folder, and a reply. */
void fuzz_hub(struct bytes input)
{
	struct bytes name = next_part(&input), link = next_part(&input), part = next_part(&input);
	struct lt_str reply = { input.data ? input.data : "", input.size };
	struct lt_str next = lt_hub_next_page((struct lt_str){ link.data, link.size });
	const char *folder = LT_PATH("%.*s", (int)part.size, part.data ? part.data : "");
	char commit[LT_HUB_COMMIT_LENGTH + 1];
	json_t *entries = json_object();

	if (name.size < PATH_MAX / 2)
		check_name(LT_PATH("hf://%.*s", (int)name.size, name.data ? name.data : ""));
	MUST(!next.data || (next.data > link.data && next.data + next.len < link.data + link.size));
	MUST(lt_hub_parse_commit(commit, reply, &err) || strlen(commit) == LT_HUB_COMMIT_LENGTH);
	lt_hub_add_page(entries, reply, folder, &err);
	lt_hub_add_kept_list(entries, reply, folder, &err);
	for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
		const char *key = json_object_iter_key(at);

		MUST(*key && !strchr(key, '/') && strcmp(key, "..") != 0);
	}
	json_decref(entries);
}
