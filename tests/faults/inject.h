/* SPDX-License-Identifier: MIT */
/* Stands in for the calls that get resources and read files, to fail them and to find leaks. */
#ifndef INJECT_H
#define INJECT_H

#include <dlfcn.h>

#include "../support/support.h"

enum call {
	ALLOCATION = 1 << 0, /* from the heap, by any library, or by mmap() */
	THREAD = 1 << 1,
	DESCRIPTOR = 1 << 2,
	READ = 1 << 3, /* by a system call or a ring, and populating a mapping */
	DIRECT_OPEN = 1 << 4,
	DIRECT_READ = 1 << 5,
	SUBMISSION = 1 << 6, /* to a ring */
};

/* In place of an errno value: reads are interrupted or cut short, at random. */
enum { STUTTER = -1 };

struct fault {
	const char *name;
	enum call call;
	int error; /* that the call fails with */
	bool lasting; /* so do all later ones, until the library has reported it */
	int code; /* that the library may report; 0 if it has to carry on */
	const char *cause; /* that the message must then have */
	/* Or else a file changes just before the call, and is mended afterwards. */
	void (*change)(void), (*mend)(void);
	/* Or else the fault is another's to inject. */
	void (*arm)(size_t n);
	bool (*has_struck)(void);
};

/* Whether this thread meets faults, and its resources are counted. New threads inherit it. */
extern _Thread_local bool exposed;
/* Makes mincore() find nothing, so that every read is cold with no need to evict the file. */
extern _Atomic bool seems_cold;

/* Whether the library would make direct reads in this folder. */
bool has_direct_io(void);

/* Has call number @n of the fault's kind fail, counting from 0. */
void arm(const struct fault *fault, size_t n);
void lift(void);
/* Since it was armed. */
bool has_struck(void);
/* Names the fault and the code that met it, for a message. */
const char *fault_text(void);
/* Leaves the allocations of the dynamic linker and the fake driver alone, as both would abort. */
void spare_bystanders(void);

struct usage {
	long blocks, mapped_bytes, threads, descriptors;
};

/* What exposed threads have taken and not given back, but all descriptors. */
struct usage usage_now(void);

/* The rest is for the stand-ins. */

/* Sanitizers allocate before they are ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define CALLER __builtin_return_address(0)

/* Named for the linker only, as the headers may rename or wrap the real ones. */
#define STAND_IN(type, name, ...)                                                                 \
	type sanitized_##name(__VA_ARGS__) __asm__("__interceptor_" #name) __attribute__((weak)); \
	type stand_in_##name(__VA_ARGS__) __asm__(#name);                                         \
	UNCHECKED type stand_in_##name(__VA_ARGS__)
#define ALSO_64(name)                                                       \
	__typeof__(stand_in_##name) stand_in_##name##64 __asm__(#name "64") \
		__attribute__((alias(#name)))
/* The function that would have been called. */
#define REAL(name)                             \
	(sanitized_##name ? sanitized_##name : \
			    (__typeof__(&sanitized_##name))dlsym(RTLD_NEXT, #name))

bool is_watched(const void *caller);
/* The error for a call of these kinds, or 0. */
int strike(unsigned int calls, const void *caller);
int strike_read(int fd, const void *caller);
/* For a stuttering read: 0 to interrupt it, or else how many of @len bytes it gets. */
size_t stutter(int fd, size_t len);

#endif
