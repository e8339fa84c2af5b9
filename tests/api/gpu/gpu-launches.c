// SPDX-License-Identifier: MIT
/* Which kernels the library has launched. A program that has this is linked with -export-dynamic.
 */
#include "gpu-launches.h"

#include <stdarg.h>

#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"

/* Of each thread, as a load launches from threads of its own. */
static _Thread_local char names[200];

/*
 * Comes between the fake's cuLaunchKernel() and its queue. @arg starts with the CUfunction, which
 * starts with its name.
 */
int fake_queue_work(void *queue, void (*run)(void *arg), void *arg, size_t size,
		    char **const *pointers, int count)
{
	size_t used = strlen(names);

	snprintf(names + used, sizeof(names) - used, "%s%s", used ? " " : "",
		 **(const char ***)arg + strlen("lt_"));
	return TRY(fake_queue_work, queue, run, arg, size, pointers, count);
}

void forget_launches(void)
{
	*names = 0;
}

void check_launches(const char *format, ...)
{
	char want[sizeof(names)];
	va_list args;

	va_start(args, format);
	vsnprintf(want, sizeof(want), format, args);
	va_end(args);
	if (driver_symbol("fake_cuda"))
		ck_assert_str_eq(names, want);
	forget_launches();
}
