// SPDX-License-Identifier: MIT
/* tensor-inspect doctor: storage that is on another host, by a URL or by a mount. */
#include <errno.h>
#include <fnmatch.h>

#include "cmd/doctor.h"
#include "machine/machine.h"
#include "term/output.h"
#include "util.h"

/* S3 answers within this from its own region, and a file server within the second from its LAN. */
#define FAR_URL 0.2
#define FAR_MOUNT 0.01

#define USE_A_CACHE "set LAZYTENSOR_CACHE_DIR and LAZYTENSOR_CACHE_SIZE"

static const struct mount_kind {
	const char *type, *source; /* patterns */
	bool is_one_download; /* for each open file */
	const char *advice;
} mount_kinds[] = {
	{ "fuse.rclone", "*", true,
	  "rclone serves each file as one download. Name the files by their URL, which is read over many connections; or mount with --vfs-cache-mode full, so that only the first load downloads." },
	{ "fuse", "mountpoint-s3", true,
	  "Mountpoint serves each file as one download, and has no rename. Name the files by their s3:// URL; or mount with --cache, so that only the first load downloads." },
	{ "nfs*", "*", false,
	  "Mount NFS with nconnect=16 and rsize=1048576, if it is not so yet. If the model is loaded on this host more than once, copy it to a local disk." },
	{ "lustre", "*", false,
	  "A file on Lustre is as fast as the targets that it is striped over: see 'lfs getstripe', and 'lfs migrate -c -1' for all of them." },
	{ "@(cifs|smb*|9p|virtiofs|ceph|gpfs|beegfs|panfs|fuse*)", "*", false,
	  "Reads from this mount go through a network or another program. If the model is loaded more than once, copy it to a local disk." },
};

static const struct mount_kind *kind_of(const struct mount *mount)
{
	for (const struct mount_kind *k = mount_kinds; k < mount_kinds + ARRAY_SIZE(mount_kinds);
	     k++)
		if (!fnmatch(k->type, mount->type, FNM_EXTMATCH) &&
		    !fnmatch(k->source, mount->source, 0))
			return k;
	return NULL;
}

static void add_latency(struct doctor *d, double seconds)
{
	set_json(d->report, "latency", number_json(seconds));
	add_check(d, "latency", "%.3g ms to the first byte", 1000 * seconds);
}

/* Returns the better of the two. */
static double add_rates(struct doctor *d, const struct lt_link_stats *link, const char *way)
{
	char name[32];

	snprintf(name, sizeof(name), "one %s", way);
	if (!link->rate_one) {
		add_check(d, name, "the files are too small to measure a rate by");
		return 0;
	}
	set_json(d->report, "rate_one", number_json(link->rate_one));
	add_check(d, name, "%s", RATE(link->rate_one));
	if (!link->rate_many)
		return link->rate_one;
	set_json(d->report, "rate_many", number_json(link->rate_many));
	snprintf(name, sizeof(name), "many %ss", way);
	add_check(d, name, "%s over %u, which is %.2g times one", RATE(link->rate_many),
		  link->connections, link->rate_many / link->rate_one);
	return link->rate_many > link->rate_one ? link->rate_many : link->rate_one;
}

void check_libcurl(struct doctor *d)
{
	struct lt_link_stats link = { .size = sizeof(link) };
	struct lt_error err;

	if (lt_file_measure(&link, NULL, &err))
		add_check(d, "libcurl", "none, which only URLs need: %s", err.message);
	else if (strverscmp(link.libcurl, "7.87") < 0)
		add_check(d, "libcurl", "%s, which reads URLs, but is too old to sign for S3",
			  link.libcurl);
	else
		add_check(d, "libcurl", "%s", link.libcurl);
}

double check_url(struct doctor *d, const struct lt_file *file)
{
	struct lt_link_stats link = { .size = sizeof(link) };
	struct lt_error err;
	int ret = lt_file_measure(&link, file, &err);
	double rate;

	if (ret == -ENODATA) {
		add_check(d, "server", "not needed, as the files are in the Hub's cache");
		return 0;
	}
	if (ret) {
		add_check(d, "server", "failed: %s", err.message);
		add_advice(
			d,
			"The server fails requests, and a load waits while those are sent again.");
		return 0;
	}
	add_latency(d, link.latency);
	if (link.latency > FAR_URL)
		add_advice(
			d,
			"The server is far away or busy, and each header, slice or shuffled row waits that long. Run in its region, shuffle by blocks, or " USE_A_CACHE
			".");
	set_json(d->report, "ranges", json_boolean(!link.ignores_ranges));
	add_check(d, "ranges", "%s",
		  link.ignores_ranges ? "ignored: every reply starts at the file's first byte" :
					"work");
	if (link.ignores_ranges)
		add_advice(
			d,
			"Without ranges, a file cannot be read in parallel or in part. Download it first, or use a server or proxy that passes the Range header on.");
	rate = add_rates(d, &link, "connection");
	if (link.rate_many && link.rate_many < 2 * link.rate_one && rate < 1e9)
		add_advice(
			d,
			"More connections gain little, so the link or the server is the limit. To download only once on each host, " USE_A_CACHE
			". To download less, 'tensor-inspect pack' takes a third off BF16.");
	else if (link.rate_many > 0.7 * link.connections * link.rate_one)
		add_advice(
			d,
			"Each connection is limited, and the link has room for more. A context with larger staging_bytes keeps more requests in flight. To download only once on each host, " USE_A_CACHE
			".");
	return rate;
}

bool check_mount(struct doctor *d, double *rate, const struct mount *mount, const char *path)
{
	const struct mount_kind *kind = kind_of(mount);
	struct lt_link_stats link = { 0 };
	int ret;

	if (!kind)
		return false;
	add_advice(d, "%s", kind->advice);
	/* The kernel cuts a longer read into requests that can pass each other. */
	ret = probe_mount(&link, path, kind->is_one_download ? 128 << 10 : 1 << 20);
	if (ret) {
		add_check(d, "server", "cannot be timed past the page cache: %s", strerror(-ret));
		return true;
	}
	add_latency(d, link.latency);
	if (link.latency > FAR_MOUNT)
		add_advice(
			d,
			"Each read that is not cached waits that long. Load many tensors in one call, and shuffle a dataset by blocks.");
	*rate = add_rates(d, &link, "reader");
	if (kind->is_one_download)
		*rate = link.rate_one;
	return true;
}
