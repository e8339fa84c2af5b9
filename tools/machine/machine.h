/* SPDX-License-Identifier: MIT */
/* What the machine says of itself, and what it can do. Nothing here writes or evicts. */
#ifndef MACHINE_H
#define MACHINE_H

#include <lazytensor/lazytensor.h>

/* machine.c */
/* What follows @key on the first line that starts with it, from malloc(); or NULL. */
char *read_setting(const char *path, const char *key);

struct mount {
	char type[64], source[256];
};

/* The filesystem that has @path. False if that cannot be told. */
bool find_mount(struct mount *out, const char *path);

/* probe.c. Rates are in bytes a second, from a sample, and with no help from the library. */
/* Direct reads, many at once. Returns a negative errno value if there can be none. */
double probe_disk(const char *path);
/* The same for a mount, with one reader and with many, of @step bytes. Returns 0 or -errno. */
int probe_mount(struct lt_link_stats *out, const char *path, size_t step);
/* Copying into fresh huge pages on the CPUs allowed, which is the least that a load has to do. */
double probe_memory(void);

#endif
