// SPDX-License-Identifier: MIT
/* Keeping a grant fresh without making any request wait on a lock for it. */
#include "io/remote/access.h"

#include "base/error.h"
#include "base/fork.h"
#include "base/pool.h"

/* A grant is renewed from this long before its end, but only this often. In seconds. */
#define RENEW_AHEAD 300
#define RENEW_EVERY 30

struct lt_http_access {
	lt_refs refs;
	lt_renew_fn *renew;
	lt_release_fn *release;
	void *arg;

	pthread_mutex_t lock; /* guards the rest */
	struct lt_grant grant;
	bool usable; /* there is a grant, and it has not been refused */
	unsigned int serial;
	bool renewing; /* on a thread of the process that has @generation */
	unsigned int generation;
	time_t renewed_at;
	struct lt_error outcome; /* of the last renewal */
};

void lt_grant_destroy(struct lt_grant *grant)
{
	free(grant->url);
	free(grant->bearer);
	free(grant->user);
	free(grant->password);
	free(grant->session_token);
	*grant = (struct lt_grant){ 0 };
}

static bool copy_text(char **out, const char *text)
{
	return !text || (*out = strdup(text));
}

static int copy_grant(struct lt_grant *out, const struct lt_grant *grant, struct lt_error *err)
{
	*out = (struct lt_grant){ .expires = grant->expires };
	if (copy_text(&out->url, grant->url) && copy_text(&out->bearer, grant->bearer) &&
	    copy_text(&out->user, grant->user) && copy_text(&out->password, grant->password) &&
	    copy_text(&out->session_token, grant->session_token))
		return 0;
	lt_grant_destroy(out);
	return lt_fail_nomem(err);
}

int lt_access_new(struct lt_http_access **out, struct lt_grant *grant, lt_renew_fn *renew,
		  lt_release_fn *release, void *arg, struct lt_error *err)
{
	struct lt_http_access *access = malloc(sizeof(*access));

	if (!access) {
		if (grant)
			lt_grant_destroy(grant);
		return lt_fail_nomem(err);
	}
	*access = (struct lt_http_access){
		1, renew, release, arg, PTHREAD_MUTEX_INITIALIZER, .usable = grant
	};
	if (grant) {
		access->grant = *grant;
		*grant = (struct lt_grant){ 0 };
	}
	*out = access;
	return 0;
}

struct lt_http_access *lt_access_ref(struct lt_http_access *access)
{
	if (access)
		lt_refs_get(&access->refs);
	return access;
}

void lt_access_unref(struct lt_http_access *access)
{
	if (!access || !lt_refs_put(&access->refs))
		return;
	if (access->release)
		access->release(access->arg);
	lt_grant_destroy(&access->grant);
	pthread_mutex_destroy(&access->lock);
	free(access);
}

static void *run_renewal(void *arg)
{
	struct lt_http_access *access = arg;
	struct lt_error outcome = { 0 };
	struct lt_grant grant = { 0 };

	outcome.code = access->renew(&grant, access->arg, &outcome);
	lt_lock(&access->lock);
	if (outcome.code) {
		lt_grant_destroy(&grant);
	} else {
		lt_grant_destroy(&access->grant);
		access->grant = grant;
		access->usable = true;
	}
	access->outcome = outcome;
	access->renewed_at = time(NULL);
	access->renewing = false;
	access->serial++;
	lt_unlock(&access->lock);
	lt_access_unref(access);
	return NULL;
}

/* Needs the lock. Nothing joins the thread, as the function may be waiting for whoever would. */
static int start_renewal(struct lt_http_access *access, struct lt_error *err)
{
	pthread_t thread;
	int ret;

	if (access->renewing && access->generation == lt_generation())
		return 0;
	ret = lt_thread_start(&thread, "lt-renew", run_renewal, access, err);
	if (ret)
		return ret;
	pthread_detach(thread);
	lt_access_ref(access);
	access->renewing = true;
	access->generation = lt_generation();
	return 0;
}

/* Needs the lock. Returns 0 if the grant is to be used. */
static int freshen(struct lt_http_access *access, struct lt_access_use *use, struct lt_error *err)
{
	time_t now = time(NULL);
	int64_t left = access->grant.expires ? access->grant.expires - now : INT64_MAX;
	int ret;

	/* What a request has waited for is used whatever its time: the server is the judge. */
	if (use->waiting && use->serial != access->serial)
		return access->outcome.code ?
			       lt_fail(err, access->outcome.code, "%s", access->outcome.message) :
			       0;
	if (access->usable && left > 0) {
		if (left < RENEW_AHEAD && now - access->renewed_at >= RENEW_EVERY)
			start_renewal(access, NULL);
		return 0;
	}
	ret = start_renewal(access, err);
	return ret ? ret : -EAGAIN;
}

int lt_access_get(struct lt_grant *out, struct lt_http_access *access, struct lt_access_use *use,
		  struct lt_error *err)
{
	int ret;

	lt_lock(&access->lock);
	ret = access->renew ? freshen(access, use, err) : 0;
	use->waiting = ret == -EAGAIN;
	use->serial = access->serial;
	if (!ret)
		ret = copy_grant(out, &access->grant, err);
	lt_unlock(&access->lock);
	return ret;
}

bool lt_access_refused(struct lt_http_access *access, struct lt_access_use *use)
{
	if (!access || !access->renew || use->refused)
		return false;
	use->refused = true;
	lt_lock(&access->lock);
	/* Requests that were in flight together share one renewal. */
	if (use->serial == access->serial)
		access->usable = false;
	lt_unlock(&access->lock);
	return true;
}
