// SPDX-License-Identifier: MIT
/* Counts the interposed calls, and decides which of them fail. */
#include "inject.h"

#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>

_Thread_local bool monitored;

static struct {
	_Atomic(const struct fault *) fault, armed;
	_Atomic size_t n, seen;
	_Atomic(const void *) call_site;
} plan;

static struct {
	uintptr_t start, end;
} exempt_code[2];

static int note_exempt_code(struct dl_phdr_info *info, size_t size, void *arg)
{
	bool driver = strstr(info->dlpi_name, "/libcuda.so");

	if (!driver && info->dlpi_addr != getauxval(AT_BASE))
		return 0;
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		if (p->p_type != PT_LOAD || !(p->p_flags & PF_X))
			continue;
		exempt_code[driver].start = info->dlpi_addr + p->p_vaddr;
		exempt_code[driver].end = exempt_code[driver].start + p->p_memsz;
	}
	return 0;
}

void exempt_linker_and_driver(void)
{
	dl_iterate_phdr(note_exempt_code, NULL);
}

UNCHECKED bool is_monitored(const void *caller)
{
	if (!monitored)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(exempt_code); i++)
		if ((uintptr_t)caller >= exempt_code[i].start &&
		    (uintptr_t)caller < exempt_code[i].end)
			return false;
	return true;
}

void arm(const struct fault *fault, size_t n)
{
	plan.n = n;
	plan.seen = 0;
	plan.call_site = NULL;
	plan.armed = plan.fault = fault;
	if (fault && fault->arm)
		fault->arm(n);
}

void disarm(void)
{
	plan.armed = NULL;
}

bool has_fired(void)
{
	const struct fault *fault = plan.fault;

	return fault && (fault->has_fired ? fault->has_fired() : plan.seen > plan.n);
}

UNCHECKED int inject(unsigned int calls, const void *caller)
{
	const struct fault *fault = is_monitored(caller) ? plan.armed : NULL;
	size_t number;

	if (!fault || !(fault->call & calls))
		return 0;
	number = plan.seen++;
	if (number != plan.n)
		return number > plan.n && fault->persistent ? fault->error : 0;
	plan.call_site = caller;
	if (fault->change) {
		monitored = false;
		fault->change();
		monitored = true;
	}
	return fault->error;
}

const char *fault_text(void)
{
	static char text[256];
	const struct fault *fault = plan.fault;
	const char *call_site = plan.call_site;
	Dl_info info;
	int len;

	if (!has_fired())
		return "no fault";
	len = snprintf(text, sizeof(text), "%s at call %zu", fault->name, plan.n);
	if (call_site && dladdr(call_site, &info))
		snprintf(text + len, sizeof(text) - (size_t)len, ", from %s+%#tx",
			 basename(info.dli_fname), call_site - (char *)info.dli_fbase);
	return text;
}
