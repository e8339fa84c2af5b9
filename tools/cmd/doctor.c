// SPDX-License-Identifier: MIT
/* tensor-inspect doctor: the machine's part, and the report. */
#include "cmd/doctor.h"

#include <linux/capability.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "commands.h"
#include "machine/machine.h"
#include "term/output.h"
#include "term/terminal.h"
#include "util.h"

#define NAME_WIDTH 16
#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/enabled"

void add_check(struct doctor *d, const char *name, const char *text, ...)
{
	va_list list;

	va_start(list, text);
	append_json(d->checks, json_pack("{s:s,s:o,s:n}", "name", name, "found",
					 json_vsprintf(text, list), "advice"));
	va_end(list);
}

void add_advice(struct doctor *d, const char *text, ...)
{
	va_list list;

	va_start(list, text);
	set_json(json_array_get(d->checks, json_array_size(d->checks) - 1), "advice",
		 json_vsprintf(text, list));
	va_end(list);
}

static void check_engine(struct doctor *d)
{
	const char *reason, *engine = engine_name(d->args->context, &reason);

	set_json(d->report, "engine", json_string(engine));
	add_check(d, "engine", "%s: %s", engine, reason);
	if (d->args->engine || strcmp(engine, "threads") != 0)
		return;
	if (strstr(reason, "without liburing"))
		add_advice(d, "Build with liburing, and cold reads will take less CPU time.");
	else
		add_advice(
			d,
			"Allow io_uring, and cold reads will take less CPU time: see the container's seccomp profile, and 'sysctl kernel.io_uring_disabled'.");
}

static void check_cpus(struct doctor *d)
{
	static const char *const names[] = { [LT_ISA_PORTABLE] = "portable code",
					     [LT_ISA_AVX2] = "AVX2",
					     [LT_ISA_AVX512] = "AVX-512" };
	int cpus = (int)lt_cpu_count();
	double quota = lt_cpu_quota();

	add_check(d, "instruction set", "%s", names[lt_context_isa(d->args->context)]);
#ifdef __x86_64__
	if (lt_context_isa(d->args->context) == LT_ISA_PORTABLE)
		add_advice(
			d,
			"Casts and statistics are slow without AVX2. In a virtual machine, pass the host's CPU model through.");
#endif
	if (quota < cpus) {
		add_check(d, "CPUs", "%d, with a quota of %.3g", cpus, quota);
		add_advice(
			d,
			"Raise the container's CPU limit: loads use only as many CPUs as the quota allows.");
		return;
	}
	add_check(d, "CPUs", "%d", cpus);
	if (cpus == 1)
		add_advice(
			d,
			"Give the job more than one CPU: cached loads, casts and checksums scale with them.");
}

static void check_huge_pages(struct doctor *d)
{
	char *modes = read_setting(HUGE_PAGES, "");
	const char *mode = modes ? strchr(modes, '[') : NULL;

	if (!mode) {
		add_check(d, "huge pages", "unknown, or not in this kernel");
	} else if (!strncmp(mode, "[never]", strlen("[never]"))) {
		add_check(d, "huge pages", "off");
		add_advice(
			d,
			"Turn huge pages on, which can halve a cached load. As root: echo madvise >" HUGE_PAGES);
	} else if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1) {
		add_check(d, "huge pages", "off for this process");
		add_advice(
			d,
			"Huge pages can halve a cached load, and a parent process has turned them off with PR_SET_THP_DISABLE.");
	} else {
		add_check(d, "huge pages", "on (%.*s)", (int)strcspn(mode + 1, "]"), mode + 1);
	}
	free(modes);
}

static void check_memory(struct doctor *d, uint64_t nbytes)
{
	char *capabilities = read_setting("/proc/self/status", "CapEff:");
	bool exempt = capabilities && strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK & 1;
	uint64_t available = lt_memory_available();
	struct rlimit limit;

	free(capabilities);
	add_check(d, "memory", "%s available, of %s", HUMAN(available), HUMAN(lt_memory_limit()));
	if (nbytes > available)
		add_advice(
			d,
			"The tensors are %s, which does not fit. Load a part, cast to a narrower dtype, or map them.",
			HUMAN(nbytes));
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (exempt || limit.rlim_cur == RLIM_INFINITY)
		add_check(d, "lock limit", "none%s", exempt ? ", by CAP_IPC_LOCK" : "");
	else if (nbytes > limit.rlim_cur)
		add_check(d, "lock limit",
			  "%s: loads need none, but to pin these tensors, raise 'ulimit -l'",
			  HUMAN(limit.rlim_cur));
	else
		add_check(d, "lock limit", "%s, which only pinning needs", HUMAN(limit.rlim_cur));
}

static void check_gpus(struct doctor *d, uint64_t nbytes)
{
	struct lt_device_info info = { .size = sizeof(info) };
	struct lt_device wanted = d->args->device;
	char label[32], name[sizeof(info.name)];
	struct lt_error err;
	int count = lt_device_count(&err);

	if (count < 0)
		add_check(d, "GPUs", "none: %s", err.message);
	for (int i = 0; i < count; i++) {
		snprintf(label, sizeof(label), "cuda:%d", i);
		if (lt_device_query(&info, (struct lt_device){ LT_DEVICE_CUDA, i }, &err)) {
			add_check(d, label, "%s", err.message);
			add_advice(d, "See what nvidia-smi says of GPU %d, which cannot be used.",
				   i);
			continue;
		}
		lt_str_escape(name, sizeof(name), str_of(info.name));
		add_check(d, label, "%s, compute %u.%u, CUDA %u.%u, %s free of %s", name,
			  info.major, info.minor, info.driver_version / 1000,
			  info.driver_version % 1000 / 10, HUMAN(info.free_bytes),
			  HUMAN(info.total_bytes));
		if (wanted.type == LT_DEVICE_CUDA && wanted.index == i && nbytes > info.free_bytes)
			add_advice(
				d,
				"The tensors are %s, which does not fit this GPU. Cast them, share them among GPUs, or stream them.",
				HUMAN(nbytes));
	}
}

static const char *text_at(const json_t *checks, size_t i, const char *key)
{
	return json_string_value(json_object_get(json_array_get(checks, i), key));
}

static void print_text(const struct doctor *d)
{
	int number = 0;

	for (size_t i = 0; i < json_array_size(d->checks); i++) {
		print_styled(YELLOW, text_at(d->checks, i, "advice") ? "!" : " ");
		printf(" %-*s ", NAME_WIDTH, text_at(d->checks, i, "name"));
		print_wrapped(text_at(d->checks, i, "found"), NAME_WIDTH + 3);
	}
	for (size_t i = 0; i < json_array_size(d->checks); i++) {
		if (!text_at(d->checks, i, "advice"))
			continue;
		if (!number)
			print_styled(BOLD, "\nWhat to change:\n");
		print_wrapped(text_at(d->checks, i, "advice"), printf("%2d. ", ++number));
	}
	if (!number)
		printf("\nNothing to change.\n");
	if (!d->args->path)
		printf("Give a PATH to have its storage examined, and a load of it timed.\n");
}

int cmd_doctor(const struct args *args)
{
	struct doctor d = { .args = args };
	struct model model = { 0 };
	uint64_t nbytes;
	bool succeeded;

	if (args->path)
		model_open(&model, args->path, args);
	nbytes = model_nbytes(&model, LT_DTYPE_NONE);
	d.checks = must(json_array());
	d.report = must(json_pack("{s:o}", "checks", d.checks));

	check_engine(&d);
	check_cpus(&d);
	check_huge_pages(&d);
	check_memory(&d, nbytes);
	check_gpus(&d, nbytes);
	if (!args->path || has_scheme(args->path))
		check_libcurl(&d);
	succeeded = !args->path || examine_model(&d, &model);
	if (args->json)
		put_json_line(json_incref(d.report));
	else
		print_text(&d);
	json_decref(d.report);
	model_close(&model);
	return succeeded ? 0 : EXIT_REFUSED;
}
