// SPDX-License-Identifier: MIT
/* A context's answers from the Hub. When there are too many, all are forgotten. */
#include "base/checksum.h"
#include "base/error.h"
#include "base/fork.h"
#include "io/remote/hub.h"

/* In names of a list. A signed URL is as long as many of those. */
#define WEIGHT_MAX 200000
#define WEIGHT_EACH 20

struct memo {
	pthread_mutex_t lock; /* for lt_lock() */
	json_t *answers;
	size_t weight;
};

static int make_memo(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct memo *memo = calloc(1, sizeof(*memo));

	if (!memo || !(memo->answers = json_object())) {
		free(memo);
		return lt_fail_nomem(err);
	}
	pthread_mutex_init(&memo->lock, NULL);
	*out = memo;
	return 0;
}

static void free_memo(void *memo)
{
	json_decref(((struct memo *)memo)->answers);
	free(memo);
}

/* Returns it locked, with a *@key from malloc(); or NULL. */
static struct memo *lock_memo(char **key, const struct lt_hub *hub, const char *url)
{
	static const struct lt_part_type type = { LT_PART_HUB, make_memo, free_memo, true };
	uint64_t user = hub->token ? lt_checksum(hub->token, strlen(hub->token)) : 0;
	struct memo *memo;

	if (lt_context_part((void **)&memo, hub->ctx, &type, NULL) ||
	    asprintf(key, "%" PRIx64 " %s", user, url) < 0)
		return NULL;
	lt_lock(&memo->lock);
	return memo;
}

json_t *lt_hub_recall(const struct lt_hub *hub, const char *url)
{
	char *key;
	struct memo *memo = lock_memo(&key, hub, url);
	json_t *answer;

	if (!memo)
		return NULL;
	answer = json_incref(json_object_get(memo->answers, key));
	lt_unlock(&memo->lock);
	free(key);
	return answer;
}

void lt_hub_remember(const struct lt_hub *hub, const char *url, json_t *answer)
{
	char *key;
	struct memo *memo = lock_memo(&key, hub, url);

	if (!memo)
		return;
	if (memo->weight > WEIGHT_MAX) {
		json_object_clear(memo->answers);
		memo->weight = 0;
	}
	memo->weight += WEIGHT_EACH + json_object_size(answer);
	json_object_set_nocheck(memo->answers, key, answer);
	lt_unlock(&memo->lock);
	free(key);
}
