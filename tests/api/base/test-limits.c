// SPDX-License-Identifier: MIT
/* The limits of control groups, from files in the scratch folder that stand in for the kernel's. */
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/support.h"

/* This replaces the C library's, and looks for the files of control groups in the scratch folder.
 */
__attribute__((visibility("default"))) FILE *fopen(const char *path, const char *mode)
{
	bool redirected = !strcmp(path, "/proc/self/cgroup") || strstr(path, "/sys/fs/cgroup/");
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

#define ROOT "sys/fs/cgroup/"

static const struct {
	const char *groups, *files[5][2];
	uint64_t memory; /* 0 for all that the machine has */
	double quota;
} cases[] = {
	{ "0::/a/b\n",
	  { { ROOT "a/b/memory.max", "max\n" },
	    { ROOT "a/memory.max", "50000000\n" },
	    { ROOT "a/b/cpu.max", "150000 100000\n" },
	    { ROOT "a/cpu.max", "max 100000\n" },
	    { ROOT "cpu.max", "400000 100000\n" } },
	  50000000,
	  1.5 },
	{ "5:cpuset:/c\n4:memory:/a\n3:cpu,cpuacct:/b\n0::/\n",
	  { { ROOT "memory/a/memory.limit_in_bytes", "60000000\n" },
	    { ROOT "cpu/b/cpu.cfs_quota_us", "25000\n" },
	    { ROOT "cpu/b/cpu.cfs_period_us", "50000\n" },
	    { ROOT "cpu/c/cpu.cfs_quota_us", "1000\n" },
	    { ROOT "cpu/c/cpu.cfs_period_us", "50000\n" } },
	  60000000,
	  0.5 },
	/* A container has its own group mounted as the root. */
	{ "4:memory:/docker/f00\n3:cpuacct,cpu:/docker/f00\n",
	  { { ROOT "memory/memory.limit_in_bytes", "70000000\n" },
	    { ROOT "cpu/cpu.cfs_quota_us", "100000\n" },
	    { ROOT "cpu/cpu.cfs_period_us", "100000\n" } },
	  70000000,
	  1 },
	{ "4:memory:/\n3:cpu:/\n",
	  { { ROOT "memory/memory.limit_in_bytes", "9223372036854771712\n" },
	    { ROOT "cpu/cpu.cfs_quota_us", "-1\n" },
	    { ROOT "cpu/cpu.cfs_period_us", "100000\n" } },
	  0,
	  INFINITY },
	{ "", { { NULL } }, 0, INFINITY },
};

static void set_up_groups(size_t number)
{
	write_text("proc/self/cgroup", cases[number].groups);
	for (size_t i = 0; i < ARRAY_SIZE(cases->files) && cases[number].files[i][0]; i++)
		write_text(cases[number].files[i][0], cases[number].files[i][1]);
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
	ck_assert_uint_eq(lt_memory_limit(), cases[_i].memory ? cases[_i].memory : installed);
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
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		lt_context_unref(contexts[i]);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_tightest_limit_counts, 0, ARRAY_SIZE(cases));
	tcase_add_loop_test(tests, the_default_workers_fit_the_quota, 0, ARRAY_SIZE(cases));
}
