// SPDX-License-Identifier: MIT
/* The limits of control groups, from files in the scratch folder that stand in for the kernel's. */
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/streamed.h"

/* This replaces the C library's, and looks for the kernel's files in the scratch folder. */
__attribute__((visibility("default"))) FILE *fopen(const char *path, const char *mode)
{
	bool redirected = !strncmp(path, "/groups", strlen("/groups")) ||
			  !strcmp(path, "/proc/meminfo") || !strcmp(path, "/proc/self/cgroup") ||
			  !strcmp(path, "/proc/self/mountinfo");
	int flags = *mode == 'r' ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
	int fd = open(redirected ? path + 1 : path, flags | O_CLOEXEC, 0666);

	return fd < 0 ? NULL : fdopen(fd, mode);
}

static void write_text(const char *path, const char *text)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		char *folder = strndup(path, slash - path);

		mkdir(folder, 0777);
		free(folder);
	}
	write_file(path, text, strlen(text));
}

#define MB 1000000
#define MACHINE_AVAILABLE (500000 * 1024)

/* Lines of mountinfo. */
#define V2(root) "30 20 0:26 " root " /groups rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1(root, names) "31 20 0:27 " root " /groups/" names " ro - cgroup none rw," names "\n"
#define OTHER "20 1 8:1 / / rw - ext4 /dev/cgroup rw,memory,cpu\n"

static const struct {
	const char *groups, *mounts, *files[12][2];
	double quota;
	uint64_t limit, available; /* with no limit, these are the machine's */
} cases[] = {
	/* The tightest limit is the group's own, but its parent has less left. */
	{ "0::/a/b\n",
	  OTHER V2("/"),
	  { { "a/b/memory.max", "50000000\n" },
	    { "a/b/memory.current", "1000000\n" },
	    { "a/memory.max", "90000000\n" },
	    { "a/memory.current", "89000000\n" },
	    { "a/memory.stat", "anon 5\nfile 70000000\nshmem 40000000\ninactive_file 20000000\n"
			       "active_file 10000000\nslab_reclaimable 2000000\n" },
	    { "memory.max", "max\n" },
	    { "a/b/cpu.max", "150000 100000\n" },
	    { "a/cpu.max", "max 100000\n" },
	    { "cpu.max", "400000 100000\n" } },
	  1.5,
	  50 * MB,
	  33 * MB },
	/* Version 1 has both controllers, so the files of version 2 mean nothing. */
	{ "5:cpuset:/c\n4:memory:/a\n3:cpu,cpuacct:/b\n0::/\n",
	  V1("/", "cpuset") V1("/", "memory") V1("/", "cpu,cpuacct") V2("/"),
	  { { "memory/a/memory.limit_in_bytes", "60000000\n" },
	    { "memory/a/memory.usage_in_bytes", "55000000\n" },
	    { "memory/a/memory.stat", "inactive_file 7\ntotal_cache 30000000\n"
				      "total_inactive_file 9000000\ntotal_active_file 6000000\n" },
	    { "cpu,cpuacct/b/cpu.cfs_quota_us", "25000\n" },
	    { "cpu,cpuacct/b/cpu.cfs_period_us", "50000\n" },
	    { "cpu,cpuacct/c/cpu.cfs_quota_us", "1000\n" },
	    { "cpu,cpuacct/c/cpu.cfs_period_us", "50000\n" },
	    { "cpuset/cpu.cfs_quota_us", "1000\n" },
	    { "cpuset/cpu.cfs_period_us", "50000\n" },
	    { "memory.max", "1\n" } },
	  0.5,
	  60 * MB,
	  20 * MB },
	/* A container's group is the mount's root. It has one within, and a hidden one above. */
	{ "4:memory:/pod/a b/job\n3:cpuacct,cpu:/pod/a b/job\n",
	  V1("/pod/a\\040b", "memory") V1("/pod/a\\040b", "cpuacct,cpu"),
	  { { "memory/memory.limit_in_bytes", "9223372036854771712\n" },
	    { "memory/memory.usage_in_bytes", "30000000\n" },
	    { "memory/memory.stat", "cache 0\nhierarchical_memory_limit 70000000\n" },
	    { "cpuacct,cpu/cpu.cfs_quota_us", "200000\n" },
	    { "cpuacct,cpu/cpu.cfs_period_us", "100000\n" },
	    { "cpuacct,cpu/job/cpu.cfs_quota_us", "100000\n" },
	    { "cpuacct,cpu/job/cpu.cfs_period_us", "100000\n" } },
	  1,
	  70 * MB,
	  40 * MB },
	/* A namespace with its own mount, which is over its lower limit. */
	{ "0::/\n",
	  V2("/"),
	  { { "memory.max", "80000000\n" },
	    { "memory.high", "40000000\n" },
	    { "memory.current", "41000000\n" },
	    { "cpu.max", "50000 100000\n" } },
	  0.5,
	  40 * MB,
	  0 },
	/* A namespace that kept an older mount, in which "a" is some other group. */
	{ "0::/a\n",
	  V2("/../.."),
	  { { "a/memory.max", "1\n" }, { "memory.max", "30000000\n" } },
	  INFINITY,
	  30 * MB,
	  30 * MB },
	/* One controller in each version. The machine has less left than the group. */
	{ "0::/x:y\n3:cpu:/\n",
	  V2("/") V1("/", "cpu"),
	  { { "x:y/memory.max", "900000000\n" },
	    { "x:y/memory.current", "4096\n" },
	    { "cpu/cpu.cfs_quota_us", "75000\n" },
	    { "cpu/cpu.cfs_period_us", "100000\n" } },
	  0.75,
	  900 * MB,
	  MACHINE_AVAILABLE },
	/* The process is outside what is mounted. */
	{ "0::/../a\n", V2("/"), { { "memory.max", "1\n" } }, INFINITY, 0, 0 },
	{ "0::/../../a\n", V2("/.."), { { "memory.max", "1\n" } }, INFINITY, 0, 0 },
	{ "0::/jobs\n", V2("/job"), { { "memory.max", "1\n" } }, INFINITY, 0, 0 },
	/* No limits, and no groups. */
	{ "4:memory:/\n3:cpu:/\n",
	  V1("/", "memory") V1("/", "cpu"),
	  { { "memory/memory.limit_in_bytes", "9223372036854771712\n" },
	    { "memory/release_agent", "\n" },
	    { "cpu/cpu.cfs_quota_us", "-1\n" },
	    { "cpu/cpu.cfs_period_us", "100000\n" } },
	  INFINITY,
	  0,
	  0 },
	{ "", "", { { NULL } }, INFINITY, 0, 0 },
};

static void set_up_groups(size_t number)
{
	char path[100];

	write_text("proc/meminfo", "MemFree:  1 kB\nMemAvailable:     500000 kB\nCached:  2 kB\n");
	write_text("proc/self/cgroup", cases[number].groups);
	write_text("proc/self/mountinfo", cases[number].mounts);
	for (size_t i = 0; cases[number].files[i][0]; i++) {
		snprintf(path, sizeof(path), "groups/%s", cases[number].files[i][0]);
		write_text(path, cases[number].files[i][1]);
	}
}

static size_t thread_count(void)
{
	glob_t tasks;
	size_t count;

	ck_assert_int_eq(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
	count = tasks.gl_pathc;
	globfree(&tasks);
	return count;
}

/* How many threads a context starts, if it is asked for @workers. */
static size_t threads_started(struct lt_context **ctx, uint32_t workers)
{
	size_t before = thread_count();

	OK(lt_context_new(ctx, OPTS(lt_context_opts, .threads = workers), &err));
	OK(lt_context_prepare(*ctx, (struct lt_device){ LT_DEVICE_CPU, 0 }, &err));
	return thread_count() - before;
}

START_TEST(the_tightest_limit_counts)
{
	uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	set_up_groups(_i);
	ck_assert_uint_eq(lt_memory_limit(), cases[_i].limit ? cases[_i].limit : installed);
	ck_assert_uint_eq(lt_memory_available(),
			  cases[_i].limit ? cases[_i].available : MACHINE_AVAILABLE);
	ck_assert(lt_cpu_quota() == cases[_i].quota);
}
END_TEST

START_TEST(the_default_workers_fit_the_quota)
{
	uint32_t wanted = (uint32_t)fmin(fmin(ceil(cases[_i].quota), lt_cpu_count()), 32);
	struct lt_context *contexts[3];

	set_up_groups(_i);
	/* A sanitizer starts a thread of its own with the first. */
	threads_started(&contexts[0], 1);
	ck_assert_uint_eq(threads_started(&contexts[1], 0), threads_started(&contexts[2], wanted));
	ck_assert_uint_eq(lt_context_threads(contexts[1]), wanted);
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		lt_context_unref(contexts[i]);
}
END_TEST

/* The limit of 40 MB would hold the tensors many times, but at first only 3 MB of it is left. */
START_TEST(a_streamer_fills_the_page_cache_only_if_the_group_has_room_left)
{
	const size_t size = 2 * MiB;

	set_up_groups(3);
	write_text("groups/memory.current", _i ? "1000000\n" : "37000000\n");
	make_groups((size_t[]){ size, size }, 2, NULL);
	make_cold("m");
	OK(lt_streamer_new(
		&streamer, groups, 2,
		OPTS(lt_streamer_opts, .budget = 2 * size, .flags = LT_STREAMER_CACHE_IF_ROOM),
		&err));
	use(0);
	stop_streamer();
	ck_assert_int_eq(cached_bytes("m", size) >= size / 2, _i);
}
END_TEST

void add_tests(TCase *tests)
{
	if (can_be_cold())
		tcase_add_loop_test(tests,
				    a_streamer_fills_the_page_cache_only_if_the_group_has_room_left,
				    0, 2);
	tcase_add_loop_test(tests, the_tightest_limit_counts, 0, ARRAY_SIZE(cases));
	tcase_add_loop_test(tests, the_default_workers_fit_the_quota, 0, ARRAY_SIZE(cases));
}
