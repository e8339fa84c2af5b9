// SPDX-License-Identifier: MIT
/* Deciding which calls fail. */
#include "inject.h"

#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>

_Thread_local bool exposed;

static struct {
	_Atomic(const struct fault *) fault, armed;
	_Atomic size_t n, seen;
	_Atomic(const void *) victim;
} plan;

static struct {
	uintptr_t start, end;
} bystanders[2];

static int note_bystander(struct dl_phdr_info *info, size_t size, void *arg)
{
	bool driver = strstr(info->dlpi_name, "/libcuda.so");

	if (!driver && info->dlpi_addr != getauxval(AT_BASE))
		return 0;
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		if (p->p_type != PT_LOAD || !(p->p_flags & PF_X))
			continue;
		bystanders[driver].start = info->dlpi_addr + p->p_vaddr;
		bystanders[driver].end = bystanders[driver].start + p->p_memsz;
	}
	return 0;
}

void spare_bystanders(void)
{
	dl_iterate_phdr(note_bystander, NULL);
}

UNCHECKED bool is_watched(const void *caller)
{
	if (!exposed)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(bystanders); i++)
		if ((uintptr_t)caller >= bystanders[i].start &&
		    (uintptr_t)caller < bystanders[i].end)
			return false;
	return true;
}

void arm(const struct fault *fault, size_t n)
{
	plan.n = n;
	plan.seen = 0;
	plan.victim = NULL;
	plan.armed = plan.fault = fault;
	if (fault && fault->arm)
		fault->arm(n);
}

void lift(void)
{
	plan.armed = NULL;
}

bool has_struck(void)
{
	const struct fault *fault = plan.fault;

	return fault && (fault->has_struck ? fault->has_struck() : plan.seen > plan.n);
}

UNCHECKED int strike(unsigned int calls, const void *caller)
{
	const struct fault *fault = is_watched(caller) ? plan.armed : NULL;
	size_t number;

	if (!fault || !(fault->call & calls))
		return 0;
	number = plan.seen++;
	if (number != plan.n)
		return number > plan.n && fault->lasting ? fault->error : 0;
	plan.victim = caller;
	if (fault->change) {
		exposed = false;
		fault->change();
		exposed = true;
	}
	return fault->error;
}

const char *fault_text(void)
{
	static char text[256];
	const struct fault *fault = plan.fault;
	const char *victim = plan.victim;
	Dl_info info;
	int len;

	if (!has_struck())
		return "no fault";
	len = snprintf(text, sizeof(text), "%s at call %zu", fault->name, plan.n);
	if (victim && dladdr(victim, &info))
		snprintf(text + len, sizeof(text) - (size_t)len, ", from %s+%#tx",
			 basename(info.dli_fname), victim - (char *)info.dli_fbase);
	return text;
}
