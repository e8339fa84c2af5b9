/* SPDX-License-Identifier: MIT */
/*
 * Fault injection. A program that links this interposes on the calls of libc that get resources and
 * read files, so that it can make the nth of them fail, and can count what has not been released.
 */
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
enum { SHORT_READS = -1 };

struct fault {
	const char *name;
	enum call call;
	int error; /* that the call fails with */
	bool persistent; /* so do all later ones, until the library has reported it */
	int code; /* that the library may report; 0 if it has to carry on */
	const char *cause; /* that the message must then have */
	/* Or else a file changes just before the call, and is restored afterwards. */
	void (*change)(void), (*restore)(void);
	/* Or else the fault is injected elsewhere, as by the fake driver. */
	void (*arm)(size_t n);
	bool (*has_fired)(void);
};

/* Whether this thread's calls can fail, and its resources are counted. New threads inherit it. */
extern _Thread_local bool monitored;
/* Makes mincore() find nothing, so that every read is cold with no need to evict the file. */
extern _Atomic bool force_cold;

/* Whether the library would make direct reads in this folder. */
bool has_direct_io(void);

/* Has call number @n of the fault's kind fail, counting from 0. */
void arm(const struct fault *fault, size_t n);
void disarm(void);
/* Whether the fault has been injected since it was armed. */
bool has_fired(void);
/* Names the fault and the code whose call it failed, for a message. */
const char *fault_text(void);
/* Leaves the allocations of the dynamic linker and the fake driver alone, as both would abort. */
void exempt_linker_and_driver(void);

struct usage {
	long blocks, mapped_bytes, threads, descriptors;
};

/* What monitored threads have allocated and not freed. Descriptors are counted for all threads. */
struct usage usage_now(void);

/* The rest is for the interposed functions. */

/* Sanitizers allocate before they are ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define CALLER __builtin_return_address(0)

/* Named for the linker only, as the headers may rename or wrap the real ones. */
#define INTERPOSE(type, name, ...)                                                                \
	type sanitized_##name(__VA_ARGS__) __asm__("__interceptor_" #name) __attribute__((weak)); \
	type interposed_##name(__VA_ARGS__) __asm__(#name);                                       \
	UNCHECKED type interposed_##name(__VA_ARGS__)
#define ALSO_64(name)                                                           \
	__typeof__(interposed_##name) interposed_##name##64 __asm__(#name "64") \
		__attribute__((alias(#name)))
/* The function that would have been called. */
#define REAL(name)                             \
	(sanitized_##name ? sanitized_##name : \
			    (__typeof__(&sanitized_##name))dlsym(RTLD_NEXT, #name))

bool is_monitored(const void *caller);
/* The error for a call of these kinds, or 0. */
int inject(unsigned int calls, const void *caller);
int inject_read(int fd, const void *caller);
/* For SHORT_READS: 0 to interrupt a read, or else how many of @len bytes it gets. */
size_t short_length(int fd, size_t len);

#endif
