// SPDX-License-Identifier: MIT
/* A round asks for some ranges at once, drops their bytes, and is stopped when its time is up. */
#include "io/remote/measure.h"

#include "base/error.h"
#include "base/monitor.h"
#include "io/cancel.h"
#include "io/remote/curl.h"
#include "io/remote/file.h"

#define LATENCY_ROUNDS 3
#define CONNECTIONS 32
#define ROUND_NS 1000000000
#define ROUND_BYTES (256 * MiB)
/* Less than this says little about a rate. */
#define RANGE_MIN MiB

struct round {
	struct lt_cancel_wait wait;
	atomic_int stop;
	atomic_uint pending;
	atomic_bool whole; /* a reply has had all of the file in place of its range */
	_Atomic uint64_t first, last; /* when the first reply began, and the last bytes came */
	_Atomic uint64_t bytes;
	struct range {
		struct lt_http_request http;
		struct round *round;
	} ranges[CONNECTIONS];
};

static struct round *round_of(struct lt_http_request *http)
{
	return container_of(http, struct range, http)->round;
}

static int begin(struct lt_http_request *http)
{
	struct round *round = round_of(http);

	atomic_compare_exchange_strong(&round->first, &(uint64_t){ 0 }, lt_now());
	if (http->status == 200)
		round->whole = true;
	return 0;
}

static void count(struct lt_http_request *http, const char *data, size_t len)
{
	struct round *round = round_of(http);

	round->bytes += len;
	round->last = lt_now();
	if (round->last > round->first + ROUND_NS)
		round->stop = 1;
}

static void done(struct lt_http_request *http)
{
	if (!--round_of(http)->pending)
		lt_cancel_wait_end(&round_of(http)->wait);
}

/* Asks for @width ranges of @length bytes, which lie end to end from the file's start. */
static int run_round(struct round *round, struct lt_source *file, unsigned int width,
		     uint64_t length, struct lt_error *err)
{
	static const struct lt_http_sink sink = { begin, count };
	int ret;

	*round = (struct round){ .pending = width };
	lt_cancel_wait_init(&round->wait);
	for (unsigned int i = 0; i < width; i++) {
		round->ranges[i] = (struct range){ { lt_remote_target(file), .sink = &sink,
						     .from = i * length, .to = (i + 1) * length,
						     .stop = &round->stop, .done = done },
						   round };
		lt_http_start(&round->ranges[i].http);
	}
	ret = lt_cancel_wait(&round->wait, err);
	for (struct range *r = round->ranges; r < round->ranges + width; r++) {
		if (!ret && r->http.error.code && r->http.error.code != -ECANCELED)
			ret = lt_fail(err, r->http.error.code, "%s", r->http.error.message);
		lt_http_request_destroy(&r->http);
	}
	return ret;
}

static double rate_of(const struct round *round)
{
	return 1e9 * (double)round->bytes / (double)lt_max(round->last - round->first, 1);
}

static int measure(struct lt_link_stats *out, struct round *round, struct lt_source *file,
		   struct lt_error *err)
{
	uint64_t length = lt_min(file->size, ROUND_BYTES);
	unsigned int width = (unsigned int)lt_min(length / RANGE_MIN, CONNECTIONS);
	int ret = 0;

	for (int i = 0; !ret && length && i < LATENCY_ROUNDS; i++) {
		uint64_t start = lt_now();
		double seconds;

		ret = run_round(round, file, 1, 1, err);
		seconds = (double)(round->first - start) / 1e9;
		if (!i || seconds < out->latency)
			out->latency = seconds;
		out->ignores_ranges |= round->whole && length > 1;
	}
	if (ret || !width || (ret = run_round(round, file, 1, length, err)))
		return ret;
	out->rate_one = rate_of(round);
	if (out->ignores_ranges || width < 2 ||
	    (ret = run_round(round, file, width, length / width, err)))
		return ret;
	out->rate_many = rate_of(round);
	out->connections = width;
	return 0;
}

int lt_remote_measure(struct lt_link_stats *out, struct lt_source *file, struct lt_error *err)
{
	struct round *round;
	int ret = lt_curl_load(false, err);

	if (ret)
		return ret;
	out->libcurl = lt_curl.curl_version_info(CURLVERSION_SEVENTH)->version;
	if (!file)
		return 0;
	round = malloc(sizeof(*round));
	ret = round ? measure(out, round, file, err) : lt_fail_nomem(err);
	free(round);
	return ret ? lt_fail_in(err, ret, "%s", file->name) : 0;
}
